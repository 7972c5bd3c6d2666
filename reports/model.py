"""The shape of `report.json`."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct, field

from ..contracts import Contracts

FORMAT = "hermes-testkit-report"
VERSION = 1

Level = Literal["must", "should"]
Status = Literal["passed", "failed", "unsupported", "blocked", "excluded", "error"]
Verdict = Literal["conformant", "partial", "nonconformant"]
Depth = Literal["untried", "probed", "succeeded"]
Impact = Literal["security", "lost-data", "wrong-result", "crash", "format"]  # the worst first

WORST_LAST: tuple[Status, ...] = ("passed", "unsupported", "excluded", "blocked", "error", "failed")
DEEPEST_LAST: tuple[Depth, ...] = ("untried", "probed", "succeeded")


class Finding(Struct, omit_defaults=True):
    """One way in which one subject failed a check."""

    subject: str
    expected: str
    observed: str
    cause: str = ""  # findings with the same cause are one fault
    exchange: Any = None
    repeat: str = ""  # a command that repeats it
    fix: str = ""  # the likely remedy
    known: str = ""  # the real release on which this cause was seen; empty if it is new
    accepted: bool = False  # listed in the known-failures file


class CheckResult(Struct, omit_defaults=True):
    """A check has one of these for each outcome that it had; `subjects` are exactly those with it."""

    id: str
    level: Level
    status: Status
    subjects: list[str]
    title: str = ""
    source: str = ""
    kind: str = ""  # the kind of evidence, where a runner keeps several apart
    reason: str = ""  # why it did not run
    unlock: str = ""  # the flag that would let it run
    evidence: list[str] = []
    findings: list[Finding] = []
    impact: Impact | None = None  # of a failure; without one, `impact_of` goes by the id
    seconds: float = 0  # of the whole check, the same in each of its records


class Coverage(Struct):
    """How far a run got with each operation and method."""

    operations: dict[str, Depth] = {}
    methods: dict[str, Depth] = {}
    families: dict[str, str] = {}  # of each operation; a method's is the first part of its name

    @classmethod
    def of(cls, contracts: Contracts, depths: Mapping[str, Depth]) -> "Coverage":
        """Every operation and method of the contracts; those not in `depths` are untried."""
        return cls(
            {name: depths.get(name, "untried") for name in contracts.operations},
            {name: depths.get(name, "untried") for name in contracts.methods},
            {name: operation.family for name, operation in contracts.operations.items()},
        )


class TargetInfo(Struct, omit_defaults=True):
    """What a run was aimed at."""

    name: str = ""  # what a list of reports calls it
    url: str = ""
    environment: str = ""  # such as control-plane, gateway, docker, postgres, model or plugin
    owners: list[str] = []  # each TENANT/SUBJECT that the run acted as
    capabilities: dict[str, Any] = {}
    components: dict[str, str] = {}  # versions of what was really there
    notes: list[str] = []  # what a reader must know, such as which parts were mocks
    key: str = ""  # tells apart public copies whose names became the same alias


class Leftover(Struct):
    """Something that the run created and did not remove."""

    kind: str
    id: str
    reason: str


class Report(Struct, kw_only=True):
    """The whole result of one run."""

    format: Literal["hermes-testkit-report"] = FORMAT
    version: int = VERSION
    verdict: Verdict
    runner: str  # check, verify, model, plugin or client
    tool_version: str
    started_at: str
    seconds: float = 0
    run_id: str = ""
    directory: str = ""  # where the repeat commands work
    seed: int = 0
    shard: tuple[int, int] | None = None  # I of N, from 1
    options: dict[str, Any] = {}
    contracts: dict[str, str] = {}  # SHA-256 of each document
    target: TargetInfo = field(default_factory=TargetInfo)
    checks: list[CheckResult]
    coverage: Coverage
    leftovers: list[Leftover] = []
    stale_failures: list[str] = []  # known-failures entries that now pass
    stopped: str = ""  # why the run ended early
    accept_partial: bool = False  # a blocked `must` check does not fail the run
    command_code: int | None = None  # the exit code of `-- COMMAND`, if the run had one
    covers_too_little: bool = False  # the client's coverage is below `--fail-under`
    public: bool = False  # a copy whose text holds only what is known to be safe to publish

    def ids(self, status: Status) -> set[str]:
        """The checks that had this status for at least one subject."""
        return {check.id for check in self.checks if check.status == status}

    @property
    def is_narrowed(self) -> bool:
        """Whether the run had only a part of its suite, or ended early."""
        return bool(self.stopped or self.shard or {"only", "skip"} & self.options.keys())

    @property
    def failed(self) -> set[str]:
        return self.ids("failed")

    @property
    def statuses(self) -> dict[str, Status]:
        """Each check's worst status."""
        ranked = sorted(self.checks, key=lambda check: WORST_LAST.index(check.status))
        return {check.id: check.status for check in ranked}


def verdict_of(checks: Iterable[CheckResult]) -> Verdict:
    """Return the verdict that these results add up to."""
    seen = {(check.status, check.level) for check in checks}
    statuses = {status for status, _ in seen}
    if ("failed", "must") in seen:
        return "nonconformant"
    return (
        "partial" if statuses & {"blocked", "excluded", "error"} or "passed" not in statuses else "conformant"
    )
