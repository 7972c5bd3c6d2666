"""A report as Markdown. Outside text stands in code spans, where nothing is markup, a link or a mention."""

import re
from collections.abc import Iterator

from . import outline
from .impacts import SENTENCES
from .model import Report
from .problems import MAX_WORST, RankedProblem, problems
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
    target, found = report.target, problems(report)
    yield from (f"# {report.verdict.capitalize()}: {code(target.name or report.runner)}", "")
    yield from (f"{outline.MEANINGS[report.verdict]} {outline.outcome(report)}".rstrip(), "")
    for place, problem in enumerate(found[:MAX_WORST], 1):
        yield f"{place}. **{problem.impact}**: {_sentence(problem)} ({_labels(problem)})"
    yield from ("", f"- Problems: {outline.problem_counts(found)}") if found else ()
    yield "- Checks: " + ", ".join(f"{count} {status}" for status, count in outline.totals(report).items())
    yield from (f"- {name}: {outline.depth_line(table)}" for name, table in outline.depths(report).items())
    yield from (f"- Component: {code(f'{name} {version}')}" for name, version in target.components.items())
    yield from (f"- Note: {code(note)}" for note in target.notes)
    run = f"hermes-testkit {report.tool_version} {report.runner}, seed {report.seed}, {report.started_at}"
    yield f"- Run: {code(run)}"
    if report.stale_failures:
        yield f"- Remove from the known-failures file: {code(outline.some(report.stale_failures, 20))}"
    if report.leftovers:
        yield f"- Left on the target: {code(outline.leftovers(report))}; run `hermes-testkit cleanup`"
    if missing := list(_not_verified(report)):
        yield from ("", "## Not verified", "", *missing)
    yield from ("", "## Problems") if found else ()
    for problem in found:
        yield from _problem(problem)


def _sentence(problem: RankedProblem) -> str:
    """A sentence that is made of a check's title is outside text."""
    return problem.sentence if problem.sentence in SENTENCES else code(problem.sentence.replace("`", ""))


def _labels(problem: RankedProblem) -> str:
    return f"{problem.level}, {code(problem.label) if problem.known else problem.label}"


def _not_verified(report: Report) -> Iterator[str]:
    if report.stopped:
        yield f"- The run ended early: {code(report.stopped)}"
    for gap in outline.gaps(report):
        why = [code(gap.reason)] * bool(gap.reason) + [f"needs {code(gap.unlock)}"] * bool(gap.unlock)
        yield f"- **{gap.status}**, {', '.join(why)}: {code(gap.what)}"


def _problem(problem: RankedProblem) -> Iterator[str]:
    yield from ("", f"### {_sentence(problem)}", "", f"{problem.impact}, {_labels(problem)}", "")
    for cause in problem.causes[:MAX_CAUSES]:
        subjects = outline.some(cause.subjects, 8)
        yield f"- {code(cause.check.id)}" + (f" on {code(subjects)}" if subjects else "")
        for name in ("expected", "observed", "fix", "repeat"):
            if text := getattr(cause.findings[0], name):
                yield f"  - {name}: {code(text)}"
    if len(problem.causes) > MAX_CAUSES:
        yield f"- and {len(problem.causes) - MAX_CAUSES} more"
