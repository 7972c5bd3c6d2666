"""What `mock` does for the client under test: `--replay`, `--waive`, and the report on `-- COMMAND`."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import click

from ...mocks.controls.client_report import ClientTally, coverage_lines, read_least
from ...mocks.controls.client_rules import ClientViolations, read_waivers
from ...mocks.controls.controlled_mock import ControlledMock
from ...mocks.controls.replay import Replayer, replay_summary
from ...mocks.controls.replay_script import ReplayScript
from ...mocks.core.settings import Settings
from ...mocks.personalities import find_personality
from ...reports import Redactor, printable, write_report
from ...reports.exit_code import exit_code
from ...reports.outline import outcome
from .output import make_out, remove_report
from .wrapping import WrappedCommand


@dataclass(frozen=True)
class ClientOptions:
    """The options of `mock` that are about its client."""

    wrapped: tuple[str, ...]
    out: Path
    waive: tuple[str, ...]
    fail_under: str | None
    replay: Path | None


class ClientUnderTest:
    """Follows one client through every mock of a server: each workspace, before and after each reset."""

    def __init__(self, options: ClientOptions, settings: Settings) -> None:
        self.options, self._settings = options, settings
        self._contracts = contracts = settings.contracts or find_personality(settings.like).contracts
        if options.wrapped:
            remove_report(options.out)
        self._least = read_least(options.fail_under, "--fail-under")
        self._waived = read_waivers(options.waive)
        self._script = ReplayScript(options.replay, contracts) if options.replay else None
        self._command = WrappedCommand(options.wrapped) if options.wrapped else None
        if self._command:
            make_out(options.out)
        self._tally = ClientTally()
        self._clients: list[tuple[ClientViolations, Redactor]] = []
        self._replayers: list[Replayer] = []

    def prepare(self, mock: ControlledMock) -> None:
        """Set up a new mock."""
        mock.client.waived |= self._waived
        if self._command:
            self._clients.append((mock.client, mock.journal.redactor()))
        if self._script:
            mock.replayer = Replayer(self._script)
            self._replayers.append(mock.replayer)

    async def run(self, url: str, stop: asyncio.Event) -> None:
        """Return when the command, if there is one, has ended. Setting `stop` ends it early."""
        token = next(iter(self._settings.tokens), None)
        tasks = [asyncio.create_task(stop.wait())]
        tasks += [asyncio.create_task(self._command.run(url, token))] if self._command else []
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if not tasks[-1].cancelled():
            tasks[-1].result()

    def finish(self) -> int:
        """Print how the client did, write the report on a command, and return the exit code."""
        notes = [replay_summary(self._replayers)] if self._script else []
        if not self._command:
            for note in notes:
                click.echo(printable(note), err=True)
            return 0
        for client, redactor in self._clients:
            self._tally.add(client, redactor)
        report = self._tally.report(
            self._contracts, Path.cwd().name, {"like": self._settings.like, "waived": self.options.waive}
        )
        report.target.notes += notes
        lines, enough = coverage_lines(report.coverage, self._least)
        report.command_code, report.covers_too_little = self._command.code, not enough
        # A client may have use only for the dashboard or the model, which the rules do not cover.
        report.accept_partial = not self._tally.exercised and any(item.heard for item, _ in self._clients)
        lines += filter(None, [*self._tally.lines(), *notes, outcome(report)])
        click.echo(printable("\n".join(lines)))
        click.echo(printable(f"report: {write_report(report, self.options.out)[0]}"))
        return exit_code(report)
