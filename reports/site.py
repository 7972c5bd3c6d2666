"""A static site from many reports: targets by environment, with the history of each."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..contracts import InputError
from ..contracts.documents import read_text
from .badges import render_badges
from .files import read_report
from .model import FORMAT, Report
from .own_files import require_ours, why_not_ours, write_files
from .page import render_html, templates
from .publishing import Publisher

_HOME = "../../index.html"


@dataclass(frozen=True)
class PublishedRun:
    """A public report and the address of its page."""

    report: Report
    page: str


def report_files(folder: Path) -> list[Path]:
    """Every JSON file under a folder, but for what a run keeps beside its `report.json`."""

    def is_by_product(file: Path) -> bool:
        if file.name == "report.json" or not file.with_name("report.json").exists():
            return False
        return file.name == "public.json" or f'"{FORMAT}"' not in read_text(file)

    files = [file for file in sorted(folder.rglob("*.json")) if not is_by_product(file)]
    if not files:
        raise InputError(f"no report under {folder}")
    return files


def write_site(files: list[Path], out: Path, publisher: Publisher, title: str) -> int:
    """Write the site and return the number of runs. Nothing is written unless every file is a report."""
    reports = sorted(map(read_report, files), key=lambda report: report.started_at)
    matrix: dict[str, dict[str, list[PublishedRun]]] = defaultdict(lambda: defaultdict(list))
    folders: dict[tuple[str, str], str] = {}
    pages: dict[str, str] = {}
    for report in map(publisher.publish, reports):
        target = report.target
        name, environment = cell = target.name or report.runner, target.environment or report.runner
        if cell not in folders:
            slug = f"{_slug(name)}/{_slug(environment)}"
            folders[cell] = slug if slug not in folders.values() else f"{slug}-{len(folders)}"
        runs = matrix[name][environment]
        page = f"{folders[cell]}/{_slug(report.started_at[:19])}-{len(runs) + 1}.html"
        runs.insert(0, PublishedRun(report, page))
        pages[page] = render_html(report, home=_HOME)
    for (name, environment), folder in folders.items():
        for file, svg in render_badges(matrix[name][environment][0].report).items():
            pages[f"{folder}/{file}"] = svg
    environments = sorted({environment for _, environment in folders})
    index = templates().get_template("site.html.j2")
    pages["index.html"] = index.render(
        title=title, matrix=dict(sorted(matrix.items())), environments=environments
    )
    stale = _earlier_pages(out) - {out / name for name in pages}
    require_ours(sorted(stale))
    write_files(out, pages)
    _remove(stale)
    return len(reports)


def _earlier_pages(out: Path) -> set[Path]:
    """The run pages and badges of an earlier build, which may show what this build hides."""
    link = f'<a href="{_HOME}">All reports</a>'.encode()
    pages = {file for file in out.glob("*/*/*-*.html") if file.is_file() and link in file.read_bytes()}
    badges = {file for folder in {page.parent for page in pages} for file in folder.glob("badge-*.svg")}
    return pages | {file for file in badges if not why_not_ours(file)}


def _remove(files: set[Path]) -> None:
    """Delete the files, and the folders that this empties: their names can be those of hosts."""
    for file in files:
        try:
            file.unlink()
        except OSError as error:
            raise InputError(f"cannot remove {file}: {error.strerror}") from None
        with suppress(OSError):
            file.parent.rmdir()
            file.parent.parent.rmdir()


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "unnamed"
