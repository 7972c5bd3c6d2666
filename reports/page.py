"""A report as one self-contained HTML page."""

import base64
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from . import impacts, outline
from .index import ReportIndex
from .model import Report
from .problems import MAX_WORST, problems
from .text import counted, printable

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
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    # Should any text escape its quoting, the browser would still run and load nothing but these two.
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    environment.globals.update(style=Markup(style), script=Markup(script), policy=policy)
    environment.globals.update(outline=outline, impacts=impacts.MEANINGS, most=MAX_WORST, counted=counted)
    environment.filters["json"] = lambda value, indent=1: json.dumps(value, indent=indent, ensure_ascii=False)
    environment.filters["when"] = lambda time: f"{time[:16].replace('T', ' ')} UTC"
    environment.filters["with_code"] = _with_code
    return environment


def render_html(report: Report, home: str = "") -> str:
    """Return a report as an HTML page. `home` is the address of the site that it belongs to."""
    found = problems(report)
    template = templates().get_template("report.html.j2")
    return template.render(report=report, problems=found, index=ReportIndex(report, found), home=home)
