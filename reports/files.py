"""Reading `report.json`, and writing it with its renderings."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from ..contracts import InputError, parse_json
from ..contracts.documents import json_by_lines, read_text
from .badges import render_badges
from .junit import render_junit
from .markdown import render_markdown
from .model import FORMAT, VERSION, Report
from .own_files import write_files
from .publishing import Publisher

MAX_REPORT_DEPTH = 64
RUN_FILES = ("report.json", "report.html", "junit.xml")
FORMATS = ("html", "markdown", "junit", "badges", "json")


def render(public: Report, formats: Iterable[str]) -> dict[str, str]:
    """Renderings by file name, of a report that a `Publisher` has made public."""
    files: dict[str, str] = {}
    if "html" in formats:
        from .page import render_html

        files["report.html"] = render_html(public)
    if "markdown" in formats:
        files["report.md"] = render_markdown(public)
    if "junit" in formats:
        files["junit.xml"] = render_junit(public)
    if "json" in formats:
        files["public.json"] = json_by_lines(msgspec.to_builtins(public), 2).decode()
    return files | (render_badges(public) if "badges" in formats else {})


def write_report(report: Report, out: Path) -> list[Path]:
    """Write `report.json` into a folder, with the HTML page and JUnit XML beside it. Returns the files."""
    whole = msgspec.json.format(msgspec.json.encode(report), indent=1).decode()
    return write_files(out, {"report.json": whole} | render(Publisher().publish(report), ("html", "junit")))


def read_report(path: Path) -> Report:
    """Read a report, or the one in a folder. A cut-off or foreign file is refused by name."""
    path = path / "report.json" if path.is_dir() else path
    text = read_text(path)
    try:
        data = parse_json(text, MAX_REPORT_DEPTH)
    except ValueError as error:
        raise InputError(f"{path}: cut off, or not JSON ({error})") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{path}: not a hermes-testkit report")
    if data.get("version") != VERSION:
        raise InputError(f"{path}: this release reads report version {VERSION}, not {data.get('version')!r}")
    try:
        report = msgspec.convert(data, Report)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
    if not report.checks:
        raise InputError(f"{path}: the report has no checks")
    return report


def report_schema() -> dict[str, Any]:
    """Return the JSON Schema of `report.json`."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(Report)
