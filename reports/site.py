"""A static site from many reports: targets by kind, with the history of each."""

from contextlib import suppress
from pathlib import Path

from ..contracts import InputError
from ..contracts.documents import read_text
from .files import read_report
from .history import History, histories
from .model import FORMAT
from .own_files import require_ours, why_not_ours, write_files
from .page import render_html, templates
from .publishing import Publisher

_HOME = "../../index.html"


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


def write_site(files: list[Path], out: Path, title: str, **keep: bool) -> int:
    """Write the site and return the number of runs. Nothing is written unless every file is a report.

    `keep` are the arguments of `Publisher`. Each report gets its own, so that no alias depends on another.
    """
    found = histories(Publisher(**keep).publish(read_report(file)) for file in files)
    pages = {run.page: render_html(run.report, home=_HOME) for history in found for run in history.runs}
    runs = len(pages)
    sections: dict[str, dict[str, list[History]]] = {}
    for history in found:
        pages |= {f"{history.folder}/{file}": svg for file, svg in history.badges.items()}
        sections.setdefault(history.section, {}).setdefault(history.name, []).append(history)
    pages["index.html"] = templates().get_template("site.html.j2").render(title=title, sections=sections)
    stale = _earlier_pages(out) - {out / name for name in pages}
    require_ours(sorted(stale))
    write_files(out, pages)
    _remove(stale)
    return runs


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
