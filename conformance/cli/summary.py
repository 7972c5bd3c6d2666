"""What a person sees of a run in the terminal: progress, then what to act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from ...reports import CheckResult, Finding, Report, outline, printable, write_report
from ...reports.exit_code import exit_code
from ..engine.check import Case
from ..engine.runner import OnDone

MAX_CAUSES = 3  # shown for one check; the report has them all
MAX_REASONS = 6
_COLOURS = {"conformant": "green", "partial": "yellow", "nonconformant": "red"}


@contextmanager
def progress(total: int) -> Iterator[OnDone]:
    """Yield the runner's `on_done`: a bar on a terminal, a line for each tenth in a log."""
    console = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def on_done(case: Case) -> None:
            bar.update(task, advance=1, description=case.check.id)
            done = int(bar.tasks[0].completed)
            if not console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
                left = (bar.tasks[0].elapsed or 0) * (total - done) / done
                console.print(
                    f"{done} of {total} cases" + f", about {left:.0f} s left" * (done < total),
                    highlight=False,
                )

        yield on_done


def finish(report: Report, out: Path, accept_partial: bool = False) -> int:
    """Write the report's files, print the summary, and return the exit code."""
    report.accept_partial = accept_partial
    files: list[Path] = []
    try:
        files = write_report(report, out)
    finally:  # on a full disk the summary is all that there is
        _print_summary(report, files)
    return exit_code(report)


def _print_summary(report: Report, files: list[Path]) -> None:
    console = Console(highlight=False, soft_wrap=True)
    for text, style in (*_failures(report), *_not_run(report), *_totals(report)):
        console.print(Text(printable(text), style))
    console.print(Text(f"Report: {', '.join(map(str, files))}"))


def _line(text: str, limit: int = 240) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[:limit] + "…"


def _failures(report: Report) -> Iterator[tuple[str, str]]:
    """What is already known comes first and in brief, so that the worst news ends up on screen."""
    failed = sorted(outline.failures(report), key=lambda check: check.level == "must")
    old = [check for check in failed if all(any(_standing(finding)) for finding in check.findings)]
    if old:
        yield "\nFailed as already known (the report has each exchange and its command):", "bold yellow"
    for check in old:
        yield from _in_brief(check)
    if old and (repeat := old[-1].findings[0].repeat):
        yield f"  To repeat the last: {repeat}", "dim"
    for check in failed:
        if check not in old:
            yield from _in_full(check)
    for entry in report.stale_failures:
        yield f"\nNOW PASSES, or is no check: {entry}; remove it from the known-failures file", "bold red"


def _in_brief(check: CheckResult) -> Iterator[tuple[str, str]]:
    subjects = outline.some([finding.subject for finding in check.findings], 3)
    labels = "".join(dict.fromkeys(map(_label, check.findings)))
    yield f"  {check.id} ({check.level}): {subjects}".removesuffix(": ") + labels, "yellow"
    causes = outline.causes(check)
    for first, *_ in causes[:MAX_CAUSES]:
        yield f"    expected {_line(first.expected, 90)}; observed {_line(first.observed, 90)}", ""
    if len(causes) > MAX_CAUSES:
        yield f"    and {len(causes) - MAX_CAUSES} more in the report", "dim"


def _in_full(check: CheckResult) -> Iterator[tuple[str, str]]:
    style = "bold red" if check.level == "must" else "yellow"
    yield f"\nFAILED {check.id} ({check.level}): {check.title}", style
    groups = outline.causes(check)
    for findings in groups[:MAX_CAUSES]:
        yield from _cause(findings)
    if len(groups) > MAX_CAUSES:
        yield f"  and {len(groups) - MAX_CAUSES} more in the report", "dim"


def _label(finding: Finding) -> str:
    return f" (known in {finding.known})" * bool(finding.known) + " (accepted)" * finding.accepted


def _standing(finding: Finding) -> tuple[bool, str]:
    return finding.accepted, finding.known


def _cause(findings: list[Finding]) -> Iterator[tuple[str, str]]:
    first = findings[0]
    heading = outline.some([finding.subject for finding in findings]) + _label(first)
    if heading:
        yield f"  {heading.strip()}", "bold"
    for name in ("expected", "observed", "fix"):
        if getattr(first, name):
            yield f"    {name + ':':9} {_line(getattr(first, name))}", ""
    if first.repeat:
        yield f"    repeat:   {first.repeat}", "dim"


def _not_run(report: Report) -> Iterator[tuple[str, str]]:
    all_gaps = outline.gaps(report)
    for status in ("unsupported", "excluded", "blocked", "error"):
        gaps = [gap for gap in all_gaps if gap.status == status]
        if gaps:
            yield f"\n{status.capitalize()}:", "bold red" if status == "error" else "bold yellow"
        # Every group that a flag would unlock is shown, however many there are.
        shown = [gap for place, gap in enumerate(gaps) if place < MAX_REASONS or not gap.reason]
        for gap in shown:
            hint = f" (try {gap.unlock})" if gap.unlock else ""
            why = _line(gap.reason) + hint if gap.reason else f"needs {gap.unlock}"
            yield f"  {why}: {outline.some(gap.ids)}", ""
        if len(gaps) > len(shown):
            yield f"  and {len(gaps) - len(shown)} more in the report", "dim"
    if report.leftovers:
        yield f"\nLeft on the target ({len(report.leftovers)}):", "bold yellow"
    for item in report.leftovers[:MAX_REASONS]:
        yield f"  {item.kind} {item.id}: {_line(item.reason)}", ""
    if report.stopped:
        yield f"\nThe run ended early: {_line(report.stopped)}", "bold red"


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    yield from ((f"\nNote: {note}", "dim") for note in report.target.notes)
    counts = ", ".join(f"{count} {status}" for status, count in outline.totals(report).items())
    yield f"\nTarget: {report.target.name}", ""
    yield f"Checks: {counts}", ""
    findings = [finding for check in report.checks for finding in check.findings]
    if known := sum(any(_standing(finding)) for finding in findings):
        yield f"Findings: {len(findings) - known} new, {known} already known", ""
    for name, depths in outline.depths(report).items():
        if any(depth != "untried" for depth in depths.values()):
            yield f"{name}: {outline.depth_line(depths)}", ""
    style = f"bold {_COLOURS[report.verdict]}"
    yield f"Verdict: {report.verdict} ({report.seconds:g} s, seed {report.seed})", style
