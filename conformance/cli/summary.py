"""What a person sees of a run in the terminal: progress, then what to act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from ...reports import Report, printable, write_report
from ...reports.exit_code import exit_code
from ...reports.terminal import summary_lines
from ..engine.check import Case
from ..engine.runner import OnDone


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
    for text, style in summary_lines(report):
        console.print(Text(printable(text), style))
    console.print(Text(f"Report: {', '.join(map(str, files))}"))
