"""The report of a run on a target, whoever drove the cases: the runner or pytest."""

import shlex
from dataclasses import fields
from datetime import datetime
from typing import Any

from ...reports import Report, TargetInfo
from ..clients.target import Target
from ..engine.check import Check, Suite
from ..engine.known_failures import label_departures
from ..engine.options import Options
from ..engine.outcome import build_report
from ..engine.runner import current_case
from ..engine.selection import Selection

_UNRECORDED = {"url", "token", "other_token", "token_command", "other_token_command", "headers", "out"}
_LEFT_OUT = "left out by --only or --skip"


def set_repeat(target: Target, command: str) -> None:
    """Give each finding a command that repeats it. `command` is the run's, without its selection."""

    def repeat(check: Check, subject: str) -> str:
        case = current_case()  # a watch has no traffic of its own
        return f"{command} --only {shlex.quote(case.name if case else subject or check.id)}"

    target.results.repeat = repeat


def report_of(
    target: Target, suite: Suite, selection: Selection, options: Options, started: datetime, info: TargetInfo
) -> Report:
    """`options` are those that were asked for, which an embedded mock's target has widened."""
    for case in selection.left_out:
        target.results.record(case.check, case.subjects, "excluded", _LEFT_OUT)
    for watch in selection.muted:
        target.results.forget(watch)
        target.results.record(watch, (), "excluded", _LEFT_OUT)
    report = build_report(
        suite.name,
        target.results,
        target.redactor,
        started=started,
        contracts=target.contracts,
        operations=target.coverage.operations,
        methods=target.coverage.methods,
        run_id=target.run_id,
        seed=options.seed,
        shard=options.shard,
        options=_recorded(options),
        target=info,
        leftovers=target.leftovers,
    )
    label_departures(report)
    if options.shard and options.shard[1] > 1 and report.verdict == "conformant":
        report.verdict = "partial"
    return report


def info_of(target: Target) -> TargetInfo:
    options = target.options
    url = "" if target.embedded else str(options.url).partition("?")[0]
    return TargetInfo(
        name=url or f"embedded mock, like {options.like}",
        url=url,
        environment="gateway" if options.is_gateway else "control-plane",
        owners=[f"{owner['tenantId']}/{owner['subjectId']}" for owner in target.owners.values()],
        capabilities=target.capabilities,
        components=target.components,
        notes=["The target was the mock of hermes-testkit itself."] if target.embedded else target.notes,
    )


def _recorded(options: Options) -> dict[str, Any]:
    """The options that differ from their defaults, without those that hold secrets."""
    defaults, recorded = Options(), {}
    for name in (field.name for field in fields(options) if field.name not in _UNRECORDED):
        if (value := getattr(options, name)) != getattr(defaults, name):
            plain = sorted(value) if isinstance(value, frozenset) else value
            recorded[name] = str(value) if name in ("ca_file", "contracts") else plain
    return recorded
