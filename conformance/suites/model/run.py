"""The run of `hermes-testkit model`."""

import shlex
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ....contracts import pinned
from ....reports import Report, TargetInfo
from ...engine.check import Suite
from ...engine.options import RunOptions
from ...engine.results import Results
from ...engine.run import NOTHING_CHECKED, Description, Run, Runner
from ...engine.runner import INTERRUPTED
from ..open_target import tls_context
from .dialect import Dialect
from .endpoint import Endpoint
from .model_run import ModelRun

_REQUESTS_IN_A_CASE = 100  # each has a deadline of its own, so this is only a backstop
_DROPPED = {"temperature": "The server refuses temperature 0, so the run used its default and may vary."}


@dataclass(frozen=True)
class ModelOptions(RunOptions):
    """The options of `model`."""

    url: str
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 120
    ca_file: Path | None = None
    reasoning_echo: bool = False


class ModelRunner(Runner[ModelRun]):
    """Runs a suite from `model_suite` against an OpenAI-compatible endpoint."""

    def __init__(self, options: ModelOptions, suite: Suite) -> None:
        super().__init__(suite, pinned(), options)
        self.options, self.case_timeout = options, options.timeout * _REQUESTS_IN_A_CASE
        self.command += " " + shlex.join([options.url, "--model", options.model])

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Run[ModelRun]]:
        options, results = self.options, Results()
        endpoint = Endpoint(options.url, options.key, options.timeout, tls_context(options.ca_file))
        dialect = Dialect(options.url, options.model, options.reasoning_echo)
        async with aclosing(endpoint):
            yield Run(ModelRun(endpoint, dialect, self.suite, results), results, endpoint.redactor)

    def describe(self, run: Run[ModelRun]) -> Description:
        options, learned = self.options, run.context
        dropped = learned.dialect.dropped
        sampling = {} if "temperature" in dropped else {"temperature": 0}
        target = TargetInfo(
            name=f"{options.model} at {options.url}",
            url=options.url,
            environment="model",
            capabilities=learned.capabilities,
            components={"model": options.model} | learned.components,
            notes=[
                _DROPPED.get(name) or f"The server refuses `{name}`, so the run went without, as Hermes does."
                for name in dropped
            ],
        )
        return Description(target, {"model": options.model, "timeout": options.timeout, **sampling})

    def report(self, run: Run[ModelRun], started: datetime, *, is_part: bool = False) -> Report:
        report = super().report(run, started, is_part=is_part)
        if not report.shard:  # a merged report takes the notes of its first shard
            report.target.notes.insert(0, score(report))
        return report

    def why_not_made(self, report: Report) -> str:
        if report.stopped in (INTERRUPTED, NOTHING_CHECKED) or report.ids("passed") or report.failed:
            return ""
        return report.stopped and report.stopped + "".join(
            f" (try {c.unlock})" for c in report.checks if c.unlock
        )


def score(report: Report) -> str:
    """Return a line that counts the outcomes of the wire checks and of the cases."""
    parts = []
    for kind, name in (("wire", "Wire checks"), ("model", "Model cases")):
        counts = Counter(check.status for check in report.checks if check.kind == kind)
        rest = "".join(
            f", {count} {status}" for status, count in sorted(counts.items()) if status != "passed"
        )
        parts.append(f"{name}: {counts['passed']} of {counts.total()} passed{rest}.")
    return " ".join(parts)
