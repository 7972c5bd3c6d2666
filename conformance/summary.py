"""What a person sees of a run in the terminal: progress, then what to act on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ..reports import CheckResult, Finding, Report, printable
from ..reports.model import WORST_LAST
from .registry import Case

MAX_CAUSES = 3  # shown for one check; the report has them all
MAX_REASONS = 6
_COLOURS = {"conformant": "green", "partial": "yellow", "nonconformant": "red"}


@contextmanager
def progress(total: int) -> Iterator[Callable[[Case], None]]:
    """Yields the runner's `on_done`: a bar on a terminal, a line for each tenth in a log."""
    console = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def on_done(case: Case) -> None:
            bar.update(task, advance=1, description=case.check.id)
            done = int(bar.tasks[0].completed)
            if not console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
                console.print(f"{done} of {total} cases", highlight=False)

        yield on_done


def print_summary(report: Report, files: list[Path]) -> None:
    console = Console(highlight=False, soft_wrap=True)
    for text, style in (*_failures(report), *_not_run(report), *_totals(report)):
        console.print(Text(printable(text), style))
    console.print(Text(f"Report: {', '.join(map(str, files))}"))


def _line(text: str, limit: int = 240) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[:limit] + "…"


def _some(names: list[str], most: int = 4) -> str:
    names = list(dict.fromkeys(filter(None, names)))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _failures(report: Report) -> Iterator[tuple[str, str]]:
    failed = [check for check in report.checks if check.status == "failed"]
    for check in sorted(failed, key=lambda check: check.level == "must"):  # the worst end up on screen
        yield (
            f"\nFAILED {check.id} ({check.level}): {check.title}",
            "bold red" if check.level == "must" else "yellow",
        )
        causes: dict[str, list[Finding]] = defaultdict(list)
        for finding in check.findings:
            causes[finding.cause or finding.expected].append(finding)
        for findings in list(causes.values())[:MAX_CAUSES]:
            first = findings[0]
            labels = [f"known in {first.known}"] * bool(first.known) + ["accepted"] * first.accepted
            if heading := _some([item.subject for item in findings]) + "".join(
                f" ({label})" for label in labels
            ):
                yield f"  {heading.strip()}", "bold"
            for name in ("expected", "observed", "fix"):
                if getattr(first, name):
                    yield f"    {name + ':':9} {_line(getattr(first, name))}", ""
            if first.repeat:
                yield f"    repeat:   {first.repeat}", "dim"
        if len(causes) > MAX_CAUSES:
            yield f"  and {len(causes) - MAX_CAUSES} more in the report", "dim"
    for entry in report.stale_failures:
        yield f"\nNOW PASSES {entry}: remove it from the known-failures file", "bold red"


def _not_run(report: Report) -> Iterator[tuple[str, str]]:
    for status in ("unsupported", "excluded", "blocked", "error"):
        groups: dict[str, list[CheckResult]] = defaultdict(list)
        for check in report.checks:
            if check.status == status:
                groups[check.unlock if status == "excluded" and check.unlock else check.reason].append(check)
        if groups:
            yield f"\n{status.capitalize()}:", "bold red" if status == "error" else "bold yellow"
        # Every group that a flag would unlock is shown, however many there are.
        ranked = sorted(groups.items(), key=lambda group: (not group[1][0].unlock, -len(group[1])))
        shown = max(MAX_REASONS, sum(why == checks[0].unlock for why, checks in ranked))
        for why, checks in ranked[:shown]:
            unlock = checks[0].unlock
            cause = f"needs {why}" if why == unlock else _line(why) + (f" (try {unlock})" if unlock else "")
            yield f"  {cause}: {_some([check.id for check in checks])}", ""
        if len(groups) > shown:
            yield f"  and {len(groups) - shown} more in the report", "dim"
    if report.leftovers:
        yield f"\nLeft on the target ({len(report.leftovers)}):", "bold yellow"
    for item in report.leftovers[:MAX_REASONS]:
        yield f"  {item.kind} {item.id}: {_line(item.reason)}", ""
    if report.stopped:
        yield f"\nThe run ended early: {_line(report.stopped)}", "bold red"


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    counts = Counter(report.statuses.values())
    yield (
        "\nChecks: " + ", ".join(f"{counts[status]} {status}" for status in WORST_LAST if counts[status]),
        "",
    )
    for name, depths in (("Operations", report.coverage.operations), ("Methods", report.coverage.methods)):
        seen = Counter(depths.values())
        if seen["untried"] < len(depths):
            rest = "".join(f", {seen[depth]} {depth}" for depth in ("probed", "untried") if seen[depth])
            yield f"{name}: {seen['succeeded']} of {len(depths)} succeeded{rest}", ""
    yield (
        f"Verdict: {report.verdict} ({report.seconds:g} s, seed {report.seed})",
        f"bold {_COLOURS[report.verdict]}",
    )
