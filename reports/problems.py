"""Grouping a report's findings into problems, and ranking those. Every rendering goes by this."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from .causes import cause_of
from .impacts import MEANINGS, SENTENCES, SERVER_ERROR, failure_of
from .model import CheckResult, Finding, Impact, Level, Report
from .text import digest

MAX_WORST = 5  # the problems that lead a rendering
_CRASHED = re.compile(r"^(server error|500$)|crashes|; got (500|error -32603)$")


@dataclass(frozen=True)
class Cause:
    """The findings of one check that have one cause."""

    check: CheckResult
    text: str
    findings: list[Finding]

    @property
    def subjects(self) -> list[str]:
        return [finding.subject for finding in self.findings if finding.subject]


@dataclass(frozen=True)
class RankedProblem:
    """One thing that is wrong with a target, over all the checks and subjects that show it."""

    sentence: str
    impact: Impact
    known: str
    accepted: bool
    causes: list[Cause]

    @cached_property
    def level(self) -> Level:
        return "must" if any(cause.check.level == "must" for cause in self.causes) else "should"

    @property
    def standing(self) -> str:
        """One word: accepted, known or new."""
        return "accepted" if self.accepted else "known" if self.known else "new"

    @property
    def label(self) -> str:
        """Its standing in full."""
        return ", ".join([f"known in {self.known}" if self.known else "new"] + ["accepted"] * self.accepted)

    @cached_property
    def checks(self) -> list[str]:
        return list(dict.fromkeys(cause.check.id for cause in self.causes))

    @cached_property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(subject for cause in self.causes for subject in cause.subjects))

    @cached_property
    def address(self) -> str:
        """Its anchor on the page, which is the same in every run."""
        return f"problem-{digest(f'{self.sentence} {self.impact} {self.label}')}"


def problems(report: Report) -> list[RankedProblem]:
    """Return a report's problems, the worst first. New findings are never grouped with known ones."""
    groups: dict[tuple[str, Impact, str, bool], list[Cause]] = defaultdict(list)
    for check in report.checks:
        by_cause: dict[tuple[str, str, bool], list[Finding]] = defaultdict(list)
        for finding in check.findings:
            by_cause[cause_of(finding), finding.known, finding.accepted].append(finding)
        for (text, known, accepted), findings in by_cause.items():
            groups[*_describe(check, text), known, accepted].append(Cause(check, text, findings))
    found = [
        RankedProblem(*key, sorted(causes, key=lambda cause: (cause.check.level, -len(cause.findings))))
        for key, causes in groups.items()
    ]
    return sorted(found, key=_rank)


def _describe(check: CheckResult, cause: str) -> tuple[str, Impact]:
    """A server error is one, whichever check met it. A check without a sentence speaks by its title."""
    if _CRASHED.search(cause):
        return SERVER_ERROR, "crash"
    impact, sentence = failure_of(check.id)
    return sentence or f"Broken promise: {check.title or check.id}", check.impact or impact


def _rank(problem: RankedProblem) -> tuple[bool, Level, int, bool, int]:
    """Within an impact, new problems come first, and then the order is that of the table of failures."""
    impact = list(MEANINGS).index(problem.impact)
    place = SENTENCES.get(problem.sentence, len(SENTENCES))
    return problem.accepted, problem.level, impact, bool(problem.known), place
