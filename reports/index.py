"""A report turned round for look-up: an entry for each check, and for each operation and method."""

from collections import defaultdict
from dataclasses import dataclass, field

from . import outline
from .impacts import impact_of
from .model import WORST_LAST, CheckResult, Depth, Impact, Report, Status
from .problems import RankedProblem

# A problem is widespread if it touches this many subjects, and this share of those that succeeded.
_MANY, _SHARE = 10, 0.25


@dataclass
class CheckEntry:
    """A check's records, the worst first, and the problems that it shows."""

    records: list[CheckResult] = field(default_factory=list)
    problems: list[RankedProblem] = field(default_factory=list)

    @property
    def worst(self) -> CheckResult:
        return self.records[0]

    @property
    def impact(self) -> Impact:
        return self.worst.impact or impact_of(self.worst.id)


@dataclass
class SubjectEntry:
    """An operation or a method: how far the run got with it, its checks and its problems."""

    name: str
    address: str
    depth: Depth
    checks: dict[Status, list[str]] = field(default_factory=dict)  # the worst status first
    problems: list[RankedProblem] = field(default_factory=list)
    is_marked: bool = False  # it has a problem that is not widespread


@dataclass
class SubjectTable:
    """All operations, or all methods, by family."""

    summary: str
    families: dict[str, list[SubjectEntry]]
    widespread: list[RankedProblem]


class ReportIndex:
    """`checks` goes by id, `subjects` by name, and `tables` by their heading."""

    def __init__(self, report: Report, problems: list[RankedProblem]) -> None:
        self.checks: dict[str, CheckEntry] = {check.id: CheckEntry() for check in report.checks}
        self.subjects: dict[str, SubjectEntry] = {}
        self.tables = {
            heading: self._table(heading, depths, report, problems)
            for heading, depths in outline.depths(report).items()
        }
        for check in sorted(report.checks, key=lambda check: -WORST_LAST.index(check.status)):
            self.checks[check.id].records.append(check)
            for entry in filter(None, map(self.subjects.get, check.subjects)):
                entry.checks.setdefault(check.status, []).append(check.id)
        for problem in problems:
            for id in problem.checks:
                self.checks[id].problems.append(problem)

    def _table(
        self, heading: str, depths: dict[str, Depth], report: Report, problems: list[RankedProblem]
    ) -> SubjectTable:
        kind = heading.lower().removesuffix("s")
        entries = {name: SubjectEntry(name, f"{kind}-{name}", depth) for name, depth in depths.items()}
        self.subjects |= entries
        limit, widespread = max(_MANY, _SHARE * list(depths.values()).count("succeeded")), []
        for problem in problems:
            touched = [entries[name] for name in problem.subjects if name in entries]
            widespread += [problem] * (len(touched) >= limit)
            for entry in touched:
                entry.problems.append(problem)
                entry.is_marked |= len(touched) < limit
        families: dict[str, list[SubjectEntry]] = defaultdict(list)
        for name, entry in entries.items():
            families[report.coverage.families.get(name) or name.partition(".")[0]].append(entry)
        return SubjectTable(outline.depth_line(depths), dict(sorted(families.items())), widespread)
