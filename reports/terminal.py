"""A report as the lines of a terminal summary. What is already known takes a line, so it fits a screen."""

from collections import Counter
from collections.abc import Iterator

from . import outline
from .model import Report
from .problems import MAX_WORST, Cause, RankedProblem, problems
from .text import counted

Line = tuple[str, str]  # the text, and its style as rich spells it

WIDTH = 120
MAX_CAUSES = 3  # shown of one new problem
MAX_REASONS = 6
_COLOURS = {"conformant": "green", "partial": "yellow", "nonconformant": "red"}


def summary_lines(report: Report) -> Iterator[Line]:
    """Yield the summary. It ends with what matters most, since that stays on the screen."""
    found = problems(report)
    yield from _new([problem for problem in found if problem.standing == "new"])
    yield from _not_run(report)
    yield from _worst(found)
    yield from _totals(report, found)


def _cut(text: str, limit: int = 2 * WIDTH) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _style(problem: RankedProblem) -> str:
    return "red" if problem.level == "must" and not problem.accepted else "yellow"


def _new(new: list[RankedProblem]) -> Iterator[Line]:
    for problem in new[:MAX_WORST]:
        shown = problem.causes[:MAX_CAUSES]
        for check in {cause.check.id: cause.check for cause in shown}.values():
            yield f"\nFAILED {check.id} ({check.level}): {check.title}", f"bold {_style(problem)}"
            yield from (line for cause in shown if cause.check.id == check.id for line in _cause(cause))
        if more := len(problem.causes) - len(shown):
            yield f"  and {more} more in the report, of {outline.some(problem.checks)}", "dim"
    if rest := [check for problem in new[MAX_WORST:] for check in problem.checks]:
        yield f"\nAlso new, and in the report: {outline.some(rest, 12)}", "bold"


def _cause(cause: Cause) -> Iterator[Line]:
    first = cause.findings[0]
    if cause.subjects:
        yield f"  {outline.some(cause.subjects)}", "bold"
    for name in ("expected", "observed", "fix"):
        if text := getattr(first, name):
            yield f"    {name + ':':9} {_cut(text)}", ""
    if first.repeat:
        yield f"    repeat:   {first.repeat}", "dim"


def _not_run(report: Report) -> Iterator[Line]:
    all_gaps = outline.gaps(report)
    for status in ("unsupported", "excluded", "blocked", "error"):
        gaps = [gap for gap in all_gaps if gap.status == status]
        if not gaps:
            continue
        if status == "unsupported" and len(gaps) > 1:  # nothing to act on
            yield f"\nUnsupported: {outline.some([id for gap in gaps for id in gap.ids])}", "dim"
            continue
        yield f"\n{status.capitalize()}:", "bold red" if status == "error" else "bold yellow"
        # Every group that a flag would unlock is shown, however many there are.
        shown = [gap for place, gap in enumerate(gaps) if place < MAX_REASONS or not gap.reason]
        for gap in shown:
            hint = f" (try {gap.unlock})" if gap.unlock else ""
            why = _cut(gap.reason) + hint if gap.reason else f"needs {gap.unlock}"
            yield f"  {why}: {outline.some(gap.ids)}", ""
        if len(gaps) > len(shown):
            yield f"  and {len(gaps) - len(shown)} more in the report", "dim"


def _worst(found: list[RankedProblem]) -> Iterator[Line]:
    if found:
        heading = f"The worst {MAX_WORST} of " * (len(found) > MAX_WORST) + counted(len(found), "problem")
        yield f"\n{heading}:", "bold"
    sentences = Counter(problem.sentence for problem in found[:MAX_WORST])
    for problem in found[:MAX_WORST]:
        where = outline.some(problem.checks, 1)
        if sentences[problem.sentence] > 1 and problem.subjects:  # nothing else tells them apart
            where += f", on {outline.some(problem.subjects, 1)}"
        yield f"  {problem.impact:12} {_cut(problem.sentence, WIDTH - 15)}", _style(problem)
        yield f"  {'':12} {where} ({problem.level}, {problem.label})", "dim"


def _totals(report: Report, found: list[RankedProblem]) -> Iterator[Line]:
    for entry in report.stale_failures:
        yield f"\nNOW PASSES, or is no check: {entry}; remove it from the known-failures file", "bold red"
    if report.leftovers:
        yield f"\nLeft on the target: {outline.leftovers(report)}", "bold yellow"
    for item in report.leftovers[:MAX_CAUSES]:
        yield f"  {item.kind} {item.id}: {_cut(item.reason)}", ""
    if report.stopped:
        yield f"\nThe run ended early: {_cut(report.stopped)}", "bold red"
    yield f"\nTarget: {report.target.name}", ""
    yield from ((f"Note: {note}", "dim") for note in report.target.notes)
    yield "Checks: " + ", ".join(f"{count} {status}" for status, count in outline.totals(report).items()), ""
    if found:
        yield f"Problems: {outline.problem_counts(found)}", ""
    for name, depths in outline.depths(report).items():
        if any(depth != "untried" for depth in depths.values()):
            yield f"{name}: {outline.depth_line(depths)}", ""
    verdict = f"Verdict: {report.verdict} ({report.seconds:g} s, seed {report.seed})"
    yield ". ".join(filter(None, [verdict, outline.outcome(report)])), f"bold {_COLOURS[report.verdict]}"
