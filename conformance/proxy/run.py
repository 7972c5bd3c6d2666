"""A run of the proxy: listen, judge until it is time to stop, and report."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from ...contracts import Contracts, InputError
from ...mocks.adapters.server import address, allow_many_files, bind
from ...mocks.controls.client_report import NO_CALL, depths_of
from ...mocks.controls.client_rules import RULES, read_waivers
from ...mocks.controls.recording import RecordingWriter
from ...reports import TargetInfo
from ...reports.text import counted
from ..clients import http_invariants, rpc_invariants
from ..engine.check import Case, Check, Failed, Suite, checks_in, invariant
from ..engine.options import RunOptions
from ..engine.results import Results
from ..engine.run import Description, Run, Runner
from ..engine.runner import OnDone
from .addresses import TargetOrigin
from .judge import ALL_JUDGED, Judge
from .relay import Relay

MAX_LINES = 200  # so that a pipe which nobody reads cannot fill up and stop the traffic
CLIENT_CHECKS = {
    name: invariant(f"client.{name}", rule.title, source="the rules for clients", level=rule.level)
    for name, rule in RULES.items()
}
SUITE = Suite("proxy", [*checks_in(http_invariants, rpc_invariants), *CLIENT_CHECKS.values(), ALL_JUDGED])


@dataclass(frozen=True, kw_only=True)
class ProxyOptions(RunOptions):
    """The options of `proxy`."""

    url: str
    port: int = 0
    record: Path | None = None
    waive: tuple[str, ...] = ()
    ca_file: Path | None = None


class _ToldResults(Results):
    """Results that tell of the target's failures as they come."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._tell = tell

    def failed(self, check: Check, failure: Failed, *subjects: str) -> None:
        super().failed(check, failure, *subjects)
        if check.family != "client":
            subject = failure.subject or ", ".join(subjects)
            self._tell(
                f"target at fault: [{check.id}] {subject}".strip() + f": {failure.cause or failure.observed}"
            )


class ProxyRunner(Runner[Judge]):
    """Relays until the run is interrupted, or until `meanwhile`, which is given the address, has returned."""

    def __init__(
        self,
        options: ProxyOptions,
        contracts: Contracts,
        say: Callable[[str], None],
        meanwhile: Callable[[str], Awaitable[object]] | None = None,
    ) -> None:
        super().__init__(SUITE, contracts, options)
        self.options, self.target = options, TargetOrigin.parse(options.url)
        self.url = ""
        self._say, self._meanwhile = say, meanwhile
        self._waived = read_waivers(options.waive)
        self._told: set[str] = set()
        try:
            self._tls = ssl.create_default_context(cafile=options.ca_file) if self.target.uses_tls else None
        except OSError:
            raise InputError(f"{options.ca_file} is not usable as CA certificates") from None

    def _tell(self, line: str) -> None:
        if line not in self._told and len(self._told) < MAX_LINES:
            self._told.add(line)
            self._say(line[:300] + "\nFurther findings are in the report." * (len(self._told) == MAX_LINES))

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Run[Judge]]:
        allow_many_files()
        results, record = _ToldResults(self._tell), self.options.record
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(bind("127.0.0.1", self.options.port))
            self.url = address(listener)
            recorder = stack.enter_context(closing(RecordingWriter(record))) if record else None
            judge = Judge(self.contracts, results, recorder)
            judge.client.waived = self._waived
            judge.client.on_found = lambda found: self._tell(
                f"client {'at fault' if RULES[found.rule].level == 'must' else 'advised'}: "
                + judge.redactor.text(str(found))
            )
            await stack.enter_async_context(
                Relay(self.target, self._tls, judge, self._tell).listening(listener)
            )
            yield Run(judge, results, judge.redactor)
        _conclude(judge)

    async def drive(self, run: Run[Judge], cases: Iterable[Case], on_done: OnDone | None) -> None:
        self._say(self.url)
        await (self._meanwhile(self.url) if self._meanwhile else asyncio.Event().wait())

    def _repeat(self, check: Check, subject: str) -> str:
        return ""  # the traffic was not ours

    def describe(self, run: Run[Judge]) -> Description:
        judge, url = run.context, self.target.url
        judged = f"{counted(judge.exchanges, 'exchange')} and {counted(judge.frames, 'frame')}"
        note = f"The proxy judged {judged}, and sent none."
        sides = "The checks named client.* judge the client, and all others the target."
        return Description(
            TargetInfo(url, url, "proxy", notes=[note, sides]),
            {"waived": list(self.options.waive)},
            depths_of(judge.client.exercised),
        )


def _conclude(judge: Judge) -> None:
    """Put into the results the client's findings, and what could not be judged or recorded."""
    results, findings = judge.results, judge.client.findings
    for found in findings:
        check = CLIENT_CHECKS[found.rule]
        results.failed(check, Failed(check.title, found.detail, cause=found.detail), found.subject)
    for name in CLIENT_CHECKS.keys() - {found.rule for found in findings}:
        if judge.client.exercised:
            results.passed(CLIENT_CHECKS[name])
        else:
            results.record(CLIENT_CHECKS[name], (), "blocked", NO_CALL)
    if not judge.has_heard_target:
        results.record(http_invariants.ANSWERS, (), "blocked", "the target answered no call")
    if judge.recorder and judge.recorder.failure:
        results.record(ALL_JUDGED, (), "error", judge.recorder.failure)
    elif judge.exchanges or judge.frames:
        results.passed(ALL_JUDGED)
