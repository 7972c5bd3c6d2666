"""What `check`, `verify`, `model` and `plugin` do alike: list their checks, or run them and report."""

import asyncio
import gc
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from ...contracts import InputError
from ...mocks.adapters.server import new_loop
from ...reports import Report, printable
from ..engine import known_failures
from ..engine.run import Runner
from ..engine.runner import OnDone
from ..engine.selection import Selection
from .hangup import surviving_hangup
from .interrupts import handling_interrupts
from .output import make_folder, make_out
from .summary import finish, progress

T = TypeVar("T")


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on a new, fast event loop."""
    gc.set_threshold(20_000)  # by default, a tenth of a run goes to collections that find little
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(work)


def list_checks(selection: Selection, *, in_run_order: bool = False) -> None:
    """Print what `--list` shows."""
    checks = dict.fromkeys([*(case.check for case in selection.cases), *selection.invariants])
    width = max(len(check.id) for check in checks)
    for check in sorted(checks, key=lambda check: check.phase if in_run_order else check.id):
        click.echo(printable(f"{check.id:{width}}  {check.level:6}  {check.title} ({check.source})"))


def run_and_exit(runner: Runner[Any], values: dict[str, Any], *, has_ledger: bool = False) -> NoReturn:
    """Run with the values of `run_options`, write the report, print the summary, and exit."""
    # Whatever is wrong with these files and folders is better heard before the run than after it.
    out: Path = values["out"]
    rewrite: Path | None = values["write_known_failures"]
    files = {values["known_failures"], rewrite if rewrite and rewrite.exists() else None} - {None}
    known = known_failures.KnownFailures(
        entry for file in files for entry in known_failures.read_known(file).entries
    )
    make_out(out)
    if rewrite:
        make_folder(rewrite.parent)

    click.get_current_context().with_resource(surviving_hangup())
    report = run_with_interrupts(runner, out if has_ledger else None)
    if reason := runner.why_not_made(report):
        raise InputError(reason)
    if rewrite:
        known = known_failures.renewed(known, report, runner.suite)
    known_failures.mark_accepted(report, known, runner.suite)
    code = finish(report, out, values["accept_partial"])
    if rewrite:
        click.echo(known_failures.save(rewrite, known, report))
    if has_ledger and any(out.glob("ledger-*.jsonl")):
        whose = "this run" if report.leftovers else "another run"
        click.echo(f"To remove what {whose} left: hermes-testkit cleanup {out}")
    raise click.exceptions.Exit(code)


def run_with_interrupts(runner: Runner[Any], ledgers: Path | None) -> Report:
    """Make a run that a signal ends early. `ledgers` is the folder that `cleanup` would need, if any."""
    with handling_interrupts(ledgers) as interrupts:

        @contextmanager
        def while_checking(total: int) -> Iterator[OnDone]:
            interrupts.loop = asyncio.get_running_loop()
            with progress(total) as on_done:
                yield on_done

        try:
            return run_async(runner.run(interrupts.event, while_checking))
        except KeyboardInterrupt:
            when = "during cleanup" if interrupts.loop else "before any check ran"
            raise InputError(f"interrupted {when}") from None
