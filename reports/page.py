"""A report as one self-contained HTML page."""

import base64
import hashlib
import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from . import outline
from .model import Depth, Report
from .text import printable

_TEMPLATES = Path(__file__).parent / "templates"


def _as_text(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _with_code(title: str) -> Markup:
    parts = enumerate(printable(title).split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts
    )


@cache
def templates() -> jinja2.Environment:
    """Return the Jinja environment of the pages, which escapes all text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "filter.js"))
    # Should any text escape its quoting, the browser would still run and load nothing but these two.
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    environment.globals.update(style=Markup(style), script=Markup(script), policy=policy, outline=outline)
    environment.filters["json"] = lambda value, indent=1: json.dumps(value, indent=indent, ensure_ascii=False)
    environment.filters["with_code"] = _with_code
    return environment


def render_html(report: Report, home: str = "") -> str:
    """Return a report as an HTML page. `home` is the address of the site that it belongs to."""
    widest_first = sorted(outline.failures(report), key=lambda check: -len(check.subjects))
    failing = {subject: check.id for check in widest_first for subject in check.subjects}
    maps = {name: _by_family(table, report) for name, table in outline.depths(report).items()}
    return (
        templates()
        .get_template("report.html.j2")
        .render(report=report, failing=failing, maps=maps, home=home)
    )


def _by_family(table: dict[str, Depth], report: Report) -> dict[str, dict[str, Depth]]:
    families: dict[str, dict[str, Depth]] = defaultdict(dict)
    for name, depth in table.items():
        families[report.coverage.families.get(name) or name.partition(".")[0]][name] = depth
    return dict(sorted(families.items()))
