"""The run of `hermes-testkit check`, on a control plane, a gateway or the embedded mock."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import fields
from functools import partial
from typing import Any

from ...contracts import load
from ...reports import Report, TargetInfo
from ..clients.target import Target
from ..doubles.embedded import embedded_contracts
from ..engine.check import Case, Suite
from ..engine.options import Options
from ..engine.run import Description, Run, Runner
from ..engine.runner import OnDone, run_cases
from . import contract_suite
from .gateway_version import catalog_note, release_nearest, with_gateway_version
from .open_target import open_target
from .schedule import tracks_of

_UNRECORDED = {"url", "token", "other_token", "token_command", "other_token_command", "headers", "out"}
_UNRECORDED |= {"login", "password", "stdio_command", "gateway_version"}


class TargetRunner(Runner[Target]):
    """Runs checks that take a `Target`."""

    def __init__(self, options: Options, suite: Suite) -> None:
        if options.gateway_version and not options.contracts:
            contracts = load(release_nearest(options.gateway_version))
        elif options.url or options.contracts:
            contracts = load(options.contracts)
        else:
            contracts = embedded_contracts(options.like)
        super().__init__(contract_suite.suite_for(contracts, suite), contracts, options)
        self.options = options  # as they were asked for; the embedded mock's target has wider ones
        self.case_timeout = options.case_timeout
        self.command += f" --seed {options.seed}"

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Run[Target]]:
        async with open_target(self.options, self.contracts) as target:
            state = target.state
            if (version := self.options.gateway_version) is not None:
                target.notes.append(catalog_note(version))
                target.components |= {"Hermes": version} if version else {}
            yield Run(target, state.results, state.redactor)
            # A target that dies only during cleanup has had a whole run.
            state.results.stopped = state.results.stopped or state.stopped or ""

    async def drive(self, run: Run[Target], cases: Iterable[Case], on_done: OnDone | None) -> None:
        start = partial(run_cases, context=run.context, results=run.results, timeout=self.case_timeout)
        async with asyncio.TaskGroup() as tracks:
            for track, width in tracks_of(run.context, cases):
                tracks.create_task(start(track, concurrency=width, on_done=on_done))

    def describe(self, run: Run[Target]) -> Description:
        target, state = run.context, run.context.state
        url = "" if state.embedded else str(target.options.url).partition("?")[0]
        info = TargetInfo(
            name=url or f"embedded mock, like {self.options.like}",
            url=url,
            environment="gateway" if self.options.is_gateway else "control-plane",
            owners=[f"{owner['tenantId']}/{owner['subjectId']}" for owner in state.owners.values()],
            capabilities=target.capabilities,
            components=target.components,
            notes=["The target was the mock of hermes-testkit itself."] if state.embedded else target.notes,
        )
        depths = state.coverage.operations | state.coverage.methods
        return Description(info, _recorded(self.options), depths, state.leftovers, target.run_id, target.seed)


async def run_check(options: Options, suite: Suite | None = None) -> Report:
    """Check a target, clean up, and return the report. Raises `InputError` if the run cannot be made.

    Without a `suite`, the checks are those that `hermes-testkit check` would run.
    """
    options = await with_gateway_version(options)
    return await TargetRunner(options, suite or contract_suite.load_suite()).run()


def _recorded(options: Options) -> dict[str, Any]:
    """Return the options that differ from their defaults, without those that hold secrets."""
    defaults, recorded = Options(), {}
    for name in (field.name for field in fields(options) if field.name not in _UNRECORDED):
        if (value := getattr(options, name)) != getattr(defaults, name):
            plain = sorted(value) if isinstance(value, frozenset) else value
            recorded[name] = str(value) if name in ("ca_file", "contracts") else plain
    return recorded
