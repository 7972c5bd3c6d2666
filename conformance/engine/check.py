"""Declaring checks, and the ways in which a check can end.

    @check("leases.exclusive", source="docs/pools.md: Leases", subjects=["acquireInstanceLease"])
    async def leases_are_exclusive(target):
        '''An instance has at most one live lease.'''

A body that returns has passed. With `each`, it runs once for each subject, as `body(target, subject)`.
The decorator makes a `Check` and registers nothing: `checks_in` finds a module's checks for a `Suite`.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType, ModuleType
from typing import Any, ClassVar, Literal, TypedDict, Unpack

from ...reports.model import Impact, Level, Status

MUST: Level = "must"
SHOULD: Level = "should"

Body = Callable[..., Awaitable[Any]]
# A gateway's checks run on a control plane too, through its relay.
AppliesTo = Literal["control-plane", "gateway"]


class Failed(AssertionError):
    """The target broke a promise. Without a `subject`, the finding is for all those of the case."""

    def __init__(
        self,
        expected: str,
        observed: str,
        *,
        subject: str | None = None,
        exchange: Any = None,
        cause: str = "",
        fix: str = "",
    ) -> None:
        super().__init__(f"expected {expected}; observed {observed}")
        self.expected, self.observed, self.subject = expected, observed, subject
        self.exchange, self.cause, self.fix = exchange, cause, fix


class NotRun(Exception):
    """The check reached no verdict."""

    status: ClassVar[Status]

    def __init__(self, reason: str, unlock: str = "") -> None:
        super().__init__(reason)
        self.reason, self.unlock = reason, unlock


class Unsupported(NotRun):
    """The target does not offer this, and need not."""

    status = "unsupported"


class Blocked(NotRun):
    """A prerequisite is missing."""

    status = "blocked"


class Excluded(NotRun):
    """The safety model or the user's selection holds it back; `unlock` is the flag that would run it."""

    status = "excluded"


class Stopped(Blocked):
    """Nothing more can be learned, as when the target has died. Every case still to run is blocked."""


@dataclass(frozen=True, eq=False)
class Check:
    """One requirement, and the body that tests it. `check` and `invariant` make one."""

    id: str
    level: Level
    source: str
    title: str
    body: Body | None = None  # None for an invariant
    subjects: tuple[str, ...] = ()
    applies_to: AppliesTo = "control-plane"
    each: Callable[[Any], Iterable[str]] | None = None  # given the contracts, its subjects
    discover: Callable[[Any], Awaitable[Iterable[str]]] | None = None  # subjects that only a run can list
    needs: tuple[str, ...] = ()  # the ids of earlier checks, which are selected with it
    every_shard: bool = False  # it learns what the reports of all shards must agree on
    impact: Impact | None = None  # of a failure; by default, what reports/impacts.py gives its id
    kind: str = ""
    phase: int = 0  # phases run one after another: 0 is usual, LAST is for what may spoil the target
    alone: bool = False  # nothing else runs beside it
    # With `alone`: the wave of a subject. Cases of different subjects in one wave run side by side.
    wave: Callable[[str], int] | None = None
    timeout: float | None = None  # seconds for a case, if the run's own limit is too short

    @property
    def family(self) -> str:
        """The first part of its id."""
        return self.id.partition(".")[0]


class CheckFields(TypedDict, total=False):
    """The further fields of a `Check` that its declaration may set."""

    applies_to: AppliesTo
    each: Callable[[Any], Iterable[str]] | None
    discover: Callable[[Any], Awaitable[Iterable[str]]] | None
    needs: tuple[str, ...]
    every_shard: bool
    impact: Impact
    kind: str
    phase: int
    alone: bool
    wave: Callable[[str], int] | None
    timeout: float | None


def check(
    id: str, *, source: str, level: Level = MUST, subjects: Iterable[str] = (), **more: Unpack[CheckFields]
) -> Callable[[Body], Check]:
    """Make a check of an async function. The first paragraph of its docstring is the title."""

    def declare(body: Body) -> Check:
        title = " ".join((body.__doc__ or "").split("\n\n")[0].split())
        return Check(id, level, source, title, body, tuple(subjects), **more)

    return declare


def invariant(id: str, title: str, *, source: str, level: Level = MUST, kind: str = "") -> Check:
    """Make a check with no body, which a client judges on each exchange through `Results`."""
    return Check(id, level, source, title, kind=kind)


def checks_in(*modules: ModuleType) -> list[Check]:
    """Return the checks that the modules hold at their top level, singly or in a list, in their order."""
    return checks_among(value for module in modules for value in vars(module).values())


def checks_among(values: Iterable[Any]) -> list[Check]:
    """Return, once each, the checks that are among the values or in lists among them."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return list(dict.fromkeys(item for item in items if isinstance(item, Check)))


LAST = 9


@dataclass(frozen=True)
class Case:
    """One run of a check's body."""

    check: Check
    subject: str | None = None

    @property
    def subjects(self) -> tuple[str, ...]:
        return (self.subject,) if self.subject else self.check.subjects

    @property
    def name(self) -> str:
        return f"{self.check.id}[{self.subject}]" if self.subject else self.check.id


class Suite:
    """A fixed set of checks, by id. An id that is used twice raises `ValueError`."""

    def __init__(self, name: str, checks: Iterable[Check] = ()) -> None:
        by_id: dict[str, Check] = {}
        for check in checks:
            if by_id.setdefault(check.id, check) is not check:
                raise ValueError(f"the check {check.id} is declared twice")
        self.name = name
        self.checks: Mapping[str, Check] = MappingProxyType(by_id)

    def extended(self, checks: Iterable[Check]) -> "Suite":
        """Return a new suite that has these checks too."""
        return Suite(self.name, [*self.checks.values(), *checks])

    def cases(self, contracts: Any = None) -> list[Case]:
        """Return a case for each check with a body, or for each of its subjects if it has `each`."""
        return [
            Case(check, subject)
            for check in self.checks.values()
            if check.body
            for subject in (check.each(contracts) if check.each else [None])
        ]
