"""What the three runtime observers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from ....engine.check import Blocked

Json = dict[str, Any]


@dataclass(frozen=True)
class Unit:
    """A running process, container or pod."""

    name: str  # differs each time that the program is started
    variables: Mapping[str, str] | None = field(repr=False)  # None if the process has wiped them
    # The true values of each RuntimeIdentity field. The first field must be reported.
    identity: Mapping[str, tuple[object, ...]]
    address: str  # host and port, as the control plane reaches it
    raw: Any = field(repr=False)

    @property
    def environment(self) -> Mapping[str, str]:
        """Its variables. A check that needs them is blocked if they cannot be seen."""
        if self.variables is None:
            unlock = "SPT_NOENV=1 in the control plane's environment"
            raise Blocked("the runtime's variables were overwritten when it set its title", unlock)
        return self.variables


@dataclass(frozen=True)
class Sighting:
    """Everything of one instance that exists at one moment."""

    running: tuple[Unit, ...] = ()
    data: str | None = None  # its home, volume or claim
    others: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the rest, by a name to show
    scratch: tuple[str, ...] = ()  # volumes that outlive a container though they hold nothing to keep
    raw_data: Any = field(default=None, repr=False)

    @property
    def names(self) -> set[str]:
        return {unit.name for unit in self.running}

    def without(self, names: Collection[str]) -> "Sighting":
        return replace(self, running=tuple(unit for unit in self.running if unit.name not in names))

    def __bool__(self) -> bool:
        return bool(self.running or self.data or self.others or self.scratch)

    def __str__(self) -> str:
        running = (f"running {unit.name}" for unit in self.running)
        return ", ".join(filter(None, [*running, *self.others, self.data, *self.scratch])) or "nothing"


@dataclass(frozen=True)
class RuntimeAccess:
    """Where this machine can dial a runtime, and the credential that the observer found in it."""

    origin: str
    path: str = "/api/ws"
    token: str | None = field(default=None, repr=False)  # for the query
    bearer: str | None = field(default=None, repr=False)  # for the Authorization header
    login: tuple[str, str] | None = field(default=None, repr=False)


class Observer(ABC):
    """Looks at runtimes directly. Every method blocks, and gets only the ids of the run's instances."""

    where: str  # what it looks at, and how the user chooses that
    chosen = ""  # which one it took, where the user's files decide that
    errors: tuple[type[Exception], ...]  # those that mean it has no access

    def expect(self, identity: Json) -> None:
        """Take from a reported identity where to look. Nothing in it is believed."""
        return

    @abstractmethod
    def components(self) -> dict[str, str]:
        """The versions of what it observes."""

    @abstractmethod
    def look(self, id: str) -> Sighting: ...

    @abstractmethod
    def access(self, sighting: Sighting) -> AbstractContextManager[RuntimeAccess]: ...

    @abstractmethod
    def kill(self, id: str) -> None:
        """End the instance's runtime as a crash would."""

    @abstractmethod
    def sweep(self, id: str) -> None:
        """Remove whatever is left of the instance."""
