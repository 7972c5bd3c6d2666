"""A report as Markdown. Outside text stands in code spans, where nothing is markup, a link or a mention."""

import re
from collections.abc import Iterator

from .model import Report
from .outline import MEANINGS, causes, depth_line, depths, failures, gaps, some, totals
from .text import printable

MAX_CHARACTERS = 250_000  # within GitHub's 1 MiB for a step summary, at four bytes each
MAX_CAUSES = 5


def code(text: str) -> str:
    """Return the text as a one-line code span that it cannot break out of."""
    text = " ".join(printable(text).split()) or "-"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def render_markdown(report: Report) -> str:
    """Return a report as Markdown, cut off at `MAX_CHARACTERS`."""
    lines, size = [], 0
    for line in _lines(report):
        size += len(line) + 1
        if size > MAX_CHARACTERS:
            lines += ["", "The rest is left out here; the HTML page has it all."]
            break
        lines.append(line)
    return "\n".join(lines) + "\n"


def _lines(report: Report) -> Iterator[str]:
    target = report.target
    yield from (
        f"# {report.verdict.capitalize()}: {code(target.name or report.runner)}",
        "",
        MEANINGS[report.verdict],
        "",
    )
    yield "- Checks: " + ", ".join(f"{count} {status}" for status, count in totals(report).items())
    yield from (f"- {name}: {depth_line(table)}" for name, table in depths(report).items())
    yield from (f"- Component: {code(f'{name} {version}')}" for name, version in target.components.items())
    yield from (f"- Note: {code(note)}" for note in target.notes)
    run = f"hermes-testkit {report.tool_version} {report.runner}, seed {report.seed}, {report.started_at}"
    yield f"- Run: {code(run)}"
    missing = [f"- The run ended early: {code(report.stopped)}"] if report.stopped else []
    for gap in gaps(report):
        why = ([code(gap.reason)] if gap.reason else []) + (
            [f"needs {code(gap.unlock)}"] if gap.unlock else []
        )
        missing.append(f"- **{gap.status}**, {', '.join(why)}: {code(gap.what)}")
    if missing:
        yield from ("", "## Not verified", "", *missing)
    if report.leftovers:
        yield from ("", "## Left on the target", "")
        yield from (f"- {code(f'{item.kind} {item.id}: {item.reason}')}" for item in report.leftovers)
    yield from ("", "## Findings") if report.failed else ()
    for check in failures(report):
        yield from ("", f"### {code(check.id)} ({check.level})", "", code(check.title), "")
        groups = causes(check)
        for group in groups[:MAX_CAUSES]:
            first = group[0]
            known = f"known in {code(first.known)}" if first.known else "new"
            known += ", accepted" * first.accepted
            yield f"- {code(some([item.subject for item in group], 8) or check.id)}, {known}"
            for name in ("expected", "observed", "fix", "repeat"):
                if getattr(first, name):
                    yield f"  - {name}: {code(getattr(first, name))}"
        if len(groups) > MAX_CAUSES:
            yield f"- and {len(groups) - MAX_CAUSES} more"
