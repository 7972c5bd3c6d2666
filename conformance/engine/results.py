"""What a run has learned so far: an outcome for each check and subject."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from ...reports import CheckResult, Finding
from ...reports.causes import cause_of
from ...reports.impacts import impact_of
from ...reports.model import WORST_LAST, Status
from .check import Check, Failed

MAX_FINDINGS = 64  # for one check and subject; room enough that known causes crowd out no new one


@dataclass
class _Outcome:
    status: Status
    reason: str = ""
    unlock: str = ""
    findings: dict[str, Finding] = field(default_factory=dict)


class Results:
    """A subject keeps the worst outcome that it has had."""

    def __init__(self, scrub: Callable[[str], str] = str) -> None:
        """`scrub` is applied to what a check says, as it is recorded."""
        self._scrub = scrub
        self._outcomes: dict[Check, dict[str, _Outcome]] = {}
        self._evidence: dict[Check, list[str]] = {}
        self._seconds: dict[Check, float] = defaultdict(float)
        self.stopped = ""
        self.repeat: Callable[[Check, str], str] = lambda check, subject: ""  # the command for a finding

    def passed(self, check: Check, *subjects: str) -> None:
        self.record(check, subjects, "passed")

    def failed(self, check: Check, failure: Failed, *subjects: str) -> None:
        """Findings with the same cause collapse into the first."""
        subjects = (failure.subject,) if failure.subject else subjects or ("",)
        self.record(check, subjects, "failed")
        for subject in subjects:
            findings = self._outcomes[check][subject].findings
            key = cause_of(
                Finding(subject, failure.expected, failure.observed, failure.cause, failure.exchange)
            )
            if key not in findings and len(findings) < MAX_FINDINGS:
                findings[key] = Finding(
                    subject,
                    self._scrub(failure.expected),
                    self._scrub(failure.observed),
                    self._scrub(failure.cause),
                    failure.exchange,
                    self.repeat(check, subject),
                    failure.fix,
                )

    def record(
        self, check: Check, subjects: Iterable[str], status: Status, reason: str = "", unlock: str = ""
    ) -> None:
        outcomes = self._outcomes.setdefault(check, {})
        for subject in tuple(subjects) or ("",):
            before = outcomes.get(subject)
            if before is None or WORST_LAST.index(status) > WORST_LAST.index(before.status):
                outcomes[subject] = _Outcome(status, reason and self._scrub(reason), unlock)

    def move_to(self, other: "Results") -> None:
        """Add everything to other results, and start afresh."""
        for check, outcomes in self._outcomes.items():
            for subject, outcome in outcomes.items():
                other.record(check, [subject], outcome.status, outcome.reason, outcome.unlock)
                kept = other._outcomes[check][subject]
                kept.findings = dict(islice((outcome.findings | kept.findings).items(), MAX_FINDINGS))
        for check, notes in self._evidence.items():
            other._evidence.setdefault(check, []).extend(notes)
        for check, seconds in self._seconds.items():
            other.add_time(check, seconds)
        self._outcomes, self._evidence, self._seconds = {}, {}, defaultdict(float)

    def add_time(self, check: Check, seconds: float) -> None:
        """Count the time of one case towards its check."""
        self._seconds[check] += seconds

    @property
    def checks(self) -> list[Check]:
        """The checks that have an outcome so far."""
        return list(self._outcomes)

    def forget(self, check: Check) -> None:
        self._outcomes.pop(check, None)

    def note(self, check: Check, evidence: str) -> None:
        notes = self._evidence.setdefault(check, [])
        if (text := self._scrub(evidence)) not in notes:
            notes.append(text)

    def records(self) -> list[CheckResult]:
        """One record for each check and outcome, in order of id, a check's worst outcome last."""
        records: dict[tuple[str, int, str, str], CheckResult] = {}
        for check, outcomes in self._outcomes.items():
            for subject, outcome in sorted(outcomes.items()):
                record = records.setdefault(
                    (check.id, WORST_LAST.index(outcome.status), outcome.reason, outcome.unlock),
                    CheckResult(
                        check.id, check.level, outcome.status, [], check.title, check.source, check.kind
                    ),
                )
                record.reason, record.unlock = outcome.reason, outcome.unlock
                record.impact = check.impact or impact_of(check.id)
                record.seconds = round(self._seconds[check], 3)
                record.evidence = self._evidence.get(check, [])
                record.subjects += [subject] if subject else []
                record.findings += outcome.findings.values()
        return [records[key] for key in sorted(records)]
