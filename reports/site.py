"""A static site from many reports: targets by environment, with the history of each."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..contracts import InputError, write_atomically
from ..contracts.documents import read_text
from .badges import render_badges
from .files import read_report
from .model import FORMAT, Report
from .page import render_html, templates
from .publishing import Publisher


@dataclass(frozen=True)
class Run:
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
    """Returns the number of runs. Nothing is written unless every file is a report."""
    reports = sorted(map(read_report, files), key=lambda report: report.started_at)
    matrix: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    folders: dict[tuple[str, str], str] = {}
    for report in map(publisher.publish, reports):
        name, environment = cell = (
            report.target.name or report.runner,
            report.target.environment or report.runner,
        )
        if cell not in folders:
            slug = f"{_slug(name)}/{_slug(environment)}"
            folders[cell] = slug if slug not in folders.values() else f"{slug}-{len(folders)}"
        runs = matrix[name][environment]
        runs.insert(0, Run(report, f"{folders[cell]}/{_slug(report.started_at[:19])}-{len(runs) + 1}.html"))
        write_atomically(out / runs[0].page, render_html(report, home="../../index.html"))
    for (name, environment), folder in folders.items():
        for file, svg in render_badges(matrix[name][environment][0].report).items():
            write_atomically(out / folder / file, svg)
    environments = sorted({environment for _, environment in folders})
    index = templates().get_template("site.html.j2")
    write_atomically(
        out / "index.html",
        index.render(title=title, matrix=dict(sorted(matrix.items())), environments=environments),
    )
    return len(reports)


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "unnamed"
