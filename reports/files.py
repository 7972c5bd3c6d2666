"""Reading and writing `report.json`."""

from pathlib import Path

import msgspec

from ..contracts import InputError, parse_json, write_atomically
from ..contracts.documents import read_text
from .model import FORMAT, VERSION, Report

MAX_REPORT_DEPTH = 128


def write_report(report: Report, out: Path) -> list[Path]:
    """Write the report into a folder, and return the files."""
    path = out / "report.json"
    write_atomically(path, msgspec.json.format(msgspec.json.encode(report), indent=1) + b"\n")
    return [path]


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
        raise InputError(f"{path}: report version {data.get('version')!r} needs a newer hermes-testkit")
    try:
        return msgspec.convert(data, Report)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
