"""Joining the shards of one run, and comparing two runs."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from ..contracts import InputError
from .causes import cause_of
from .model import DEEPEST_LAST, WORST_LAST, CheckResult, Coverage, Depth, Report, verdict_of

_OWN_TO_A_SHARD = ("shard", "listen", "advertise")


def _worst(reports: list[Report]) -> dict[tuple[str, str], CheckResult]:
    """The record with the worst status of each check and subject."""
    records = sorted(
        (check for report in reports for check in report.checks),
        key=lambda check: WORST_LAST.index(check.status),
    )
    return {(check.id, subject): check for check in records for subject in check.subjects or [""]}


def _identity(report: Report) -> dict[str, Any]:
    target = report.target
    return {
        "runner": report.runner,
        "target": (target.name, target.url, target.environment, target.capabilities),
        "contracts": report.contracts,
        "version of hermes-testkit": report.tool_version,
        "seed": report.seed,
        "number of shards": report.shard and report.shard[1],
        "options": {name: value for name, value in report.options.items() if name not in _OWN_TO_A_SHARD},
    }


def merge(shards: dict[str, Report]) -> Report:
    """One report from all the shards of a run, given by file name."""
    (first_name, first), seen = next(iter(shards.items())), {}
    for name, report in shards.items():
        if report.shard is None:
            raise InputError(f"{name} is a whole run, not a shard")
        if differs := [what for what, value in _identity(report).items() if value != _identity(first)[what]]:
            raise InputError(f"{name} does not belong with {first_name}: they differ in {differs[0]}")
        if seen.setdefault(report.shard[0], name) != name:
            raise InputError(f"{name} and {seen[report.shard[0]]} are both shard {report.shard[0]}")
    count = first.shard[1] if first.shard else 0
    if len(seen) < count:
        missing = next(index for index in range(1, count + 1) if index not in seen)
        raise InputError(f"shard {missing}/{count} is missing")
    reports = list(shards.values())
    checks = _merged_checks(reports)
    return msgspec.structs.replace(
        first,
        verdict=verdict_of(checks),
        shard=None,
        options=_identity(first)["options"],
        run_id=" ".join(report.run_id for report in reports),
        started_at=min(report.started_at for report in reports),
        seconds=max(report.seconds for report in reports),
        checks=checks,
        coverage=Coverage(
            _deepest(reports, "operations"), _deepest(reports, "methods"), first.coverage.families
        ),
        leftovers=[item for report in reports for item in report.leftovers],
        stale_failures=sorted({entry for report in reports for entry in report.stale_failures}),
        stopped="; ".join(report.stopped for report in reports if report.stopped),
    )


def _merged_checks(reports: list[Report]) -> list[CheckResult]:
    merged: dict[tuple[str, int, str, str], CheckResult] = {}

    def record_like(check: CheckResult) -> CheckResult:
        key = (check.id, WORST_LAST.index(check.status), check.reason, check.unlock)
        return merged.setdefault(key, msgspec.structs.replace(check, subjects=[], findings=[]))

    for (_, subject), check in sorted(_worst(reports).items()):
        record_like(check).subjects.extend([subject] if subject else [])
    findings = {
        (check.id, finding.subject, cause_of(finding)): (check, finding)
        for report in reports
        for check in report.checks
        for finding in check.findings
    }
    for check, finding in findings.values():
        record_like(check).findings.append(finding)
    times = [{check.id: check.seconds for check in report.checks} for report in reports]
    for check in merged.values():
        check.seconds = round(sum(its.get(check.id, 0) for its in times), 3)
    return [merged[key] for key in sorted(merged)]


def _deepest(reports: list[Report], kind: str) -> dict[str, Depth]:
    tables = [getattr(report.coverage, kind) for report in reports]
    return {
        name: max((table.get(name, "untried") for table in tables), key=DEEPEST_LAST.index)
        for name in tables[0]
    }


@dataclass(frozen=True)
class Shift:
    """A subject whose status or coverage differs between two runs."""

    check: str  # or "coverage"
    subject: str
    was: str
    now: str


@dataclass
class Comparison:
    """The shifts between two runs, sorted into worse, better and neither."""

    regressions: list[Shift] = field(default_factory=list)
    fixes: list[Shift] = field(default_factory=list)
    other: list[Shift] = field(default_factory=list)


def _causes(check: CheckResult, subject: str) -> set[str]:
    return {cause_of(finding) for finding in check.findings if finding.subject == subject}


def compare(old: Report, new: Report) -> Comparison:
    """Compare two runs.

    Whatever passed and no longer does is a regression, as is a new cause. Only a pass is a fix.
    """
    if old.runner != new.runner:
        raise InputError(f"a report of `{old.runner}` cannot be compared with one of `{new.runner}`")
    before, after, found = _worst([old]), _worst([new]), Comparison()
    still_there = new.statuses
    for key in sorted(before.keys() | after.keys()):
        was, now = (table[key].status if key in table else "absent" for table in (before, after))
        if now == "absent" and (was == "passed" or was == "excluded") and key[0] in still_there:
            # The subjects of an invariant come and go with the traffic; coverage shows a real loss.
            now = after[key[0], ""].status if (key[0], "") in after else was
        if was == now == "failed":
            causes = sorted(_causes(after[key], key[1]) - _causes(before[key], key[1]))
            found.regressions += [Shift(*key, was, f"failed for a new cause: {cause}") for cause in causes]
        if was == now or (was == "absent" and now in ("passed", "excluded")):
            continue
        if was == "passed" or (was != "failed" and now in ("failed", "error")):
            found.regressions.append(Shift(*key, was, now))
        else:
            (found.fixes if now == "passed" else found.other).append(Shift(*key, was, now))
    reached = new.coverage.operations | new.coverage.methods
    for name, depth in (old.coverage.operations | old.coverage.methods).items():
        if depth == "succeeded" and reached.get(name, depth) != depth:
            found.regressions.append(Shift("coverage", name, depth, reached[name]))
    return found
