"""One whole run against a model endpoint: settings in, report out."""

import asyncio
import shlex
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ....contracts import pinned
from ....reports import Report, TargetInfo
from ...engine.check import Case
from ...engine.outcome import build_report
from ...engine.results import Results
from ...engine.runner import run_cases
from ..open_target import tls_context
from .endpoint import Endpoint
from .model_run import ModelRun
from .suite import Plan

_REQUESTS_IN_A_CASE = 100  # each has a deadline of its own, so this is only a backstop


@dataclass(frozen=True)
class ModelOptions:
    url: str
    model: str
    key: str | None = field(default=None, repr=False)
    timeout: float = 120
    ca_file: Path | None = None
    command: str = ""  # the command line without its selection


async def run_model(
    settings: ModelOptions, plan: Plan, on_done: Callable[[Case], None] | None = None
) -> Report:
    """Cancelling it ends the checks early, with a report."""
    started = datetime.now(UTC)
    endpoint = Endpoint(settings.url, settings.key, settings.timeout, tls_context(settings.ca_file))
    results = Results()
    command = settings.command or shlex.join(
        ["hermes-testkit", "model", settings.url, "--model", settings.model]
    )
    results.repeat = lambda check, _: f"{command} --only {check.id}"
    bench = ModelRun(endpoint, settings.model, plan.suite, results)
    async with aclosing(endpoint):
        with suppress(asyncio.CancelledError):
            limit = settings.timeout * _REQUESTS_IN_A_CASE
            await run_cases(plan.chosen, bench, results, timeout=limit, on_done=on_done)
    for check in plan.muted:
        results.forget(check)
    for check in (*plan.left_out, *plan.muted):
        results.record(check, (), "excluded", "left out by --only or --skip")
    target = TargetInfo(
        name=f"{settings.model} at {settings.url}",
        url=settings.url,
        environment="model",
        capabilities=bench.capabilities,
        components={"model": settings.model} | bench.components,
        notes=bench.notes,
    )
    options = {"model": settings.model, "timeout": settings.timeout, **bench.sampling}
    report = build_report(
        "model",
        results,
        endpoint.redactor,
        started=started,
        contracts=pinned(),
        target=target,
        options=options,
    )
    report.target.notes.insert(0, score(report))
    return report


def score(report: Report) -> str:
    parts = []
    for kind, name in (("wire", "Wire checks"), ("model", "Model cases")):
        counts = Counter(check.status for check in report.checks if check.kind == kind)
        rest = "".join(
            f", {count} {status}" for status, count in sorted(counts.items()) if status != "passed"
        )
        parts.append(f"{name}: {counts['passed']} of {counts.total()} passed{rest}.")
    return " ".join(parts)
