"""Declaring checks, and the ways in which a check can end.

    @suite.check("leases.exclusive", source="EDITH 0.4.0 docs: leases", subjects=["acquireInstanceLease"])
    async def leases_are_exclusive(target):
        '''An instance has at most one live lease.'''

A body that returns has passed. With `each`, it runs once for each subject, as `body(target, subject)`.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from ...reports.model import Level, Status

MUST: Level = "must"
SHOULD: Level = "should"

Body = Callable[..., Awaitable[Any]]
B = TypeVar("B", bound=Body)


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
    id: str
    level: Level
    source: str
    title: str
    body: Body | None = None  # None for a watch
    subjects: tuple[str, ...] = ()
    each: Callable[[Any], Iterable[str]] | None = None  # given the contracts, its subjects
    kind: str = ""
    phase: int = 0  # phases run one after another: 0 is usual, LAST is for what may spoil the target
    alone: bool = False  # nothing else runs beside it
    timeout: float | None = None  # seconds for a case, if the run's own limit is too short

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]

    @property
    def is_native(self) -> bool:
        """Whether it is about the gateway, and so applies to a target that is only a gateway."""
        return ".suites.gateway" in getattr(self.body, "__module__", "")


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
    def __init__(self, name: str) -> None:
        self.name = name
        self.checks: dict[str, Check] = {}

    def add(self, check: Check) -> Check:
        if self.checks.setdefault(check.id, check) is not check:
            raise ValueError(f"the check {check.id} is declared twice")
        return check

    def check(
        self, id: str, *, source: str, level: Level = MUST, subjects: Iterable[str] = (), **more: Any
    ) -> Callable[[B], B]:
        """Declare a check. The first paragraph of its docstring is its title; `more` are fields of Check."""

        def declare(body: B) -> B:
            title = " ".join((body.__doc__ or "").split("\n\n")[0].split())
            self.add(Check(id, level, source, title, body, tuple(subjects), **more))
            return body

        return declare

    def watch(self, id: str, title: str, *, source: str, level: Level = MUST, **more: Any) -> Check:
        """Declare a check with no body, which a client judges on each exchange through `Results`."""
        return self.add(Check(id, level, source, title, **more))

    def cases(self, contracts: Any = None) -> list[Case]:
        return [
            Case(check, subject)
            for check in self.checks.values()
            if check.body
            for subject in (check.each(contracts) if check.each else [None])
        ]
