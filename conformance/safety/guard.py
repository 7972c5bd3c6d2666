"""What a run may do on a target: the effects that it was allowed, and what is its own to act on."""

from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ...contracts import UNLABELLED
from ..engine.check import Excluded
from ..engine.options import Options
from .fields import keys, leaves
from .ledger import Ledger

T = TypeVar("T")


class Unsafe(Excluded):
    """A request that no flag unlocks."""

    def __init__(self, why: str) -> None:
        super().__init__(f"never sent: {why}")


@dataclass(frozen=True, slots=True)
class RuntimeTrust:
    """What stands behind an instance or a gateway."""

    started: bool = False  # the run started this runtime, and will delete it
    scripted: bool = False  # its model is our scripted one
    double: bool = False  # the far end is one of the suite's own doubles

    @property
    def private(self) -> bool:
        """Whether everything in it is the run's own."""
        return self.started or self.double


ELSEWHERE = RuntimeTrust()
DOUBLE = RuntimeTrust(started=True, scripted=True, double=True)


def origin(url: object) -> str | None:
    """Host and port of a URL, the same for HTTP and for WebSocket; None for anything else."""
    try:
        parts = urlsplit(url) if isinstance(url, str) else None
        if parts and parts.hostname and parts.scheme in ("http", "https", "ws", "wss"):
            return f"{parts.hostname}:{parts.port or (443 if parts.scheme in ('https', 'wss') else 80)}"
    except ValueError:
        pass
    return None


class Guard:
    """Knows which effects are allowed where, and which ids and literals are the run's own."""

    def __init__(self, options: Options, ledger: Ledger, *, embedded: bool = False) -> None:
        self.options = options
        self.ledger = ledger
        self.embedded = embedded
        self.scripted: set[str] = set()  # instances whose model is proven to be ours
        self.foreign: set[str] = set()  # ids seen on objects that are not the run's
        self.existing: set[tuple[str, str]] = set()  # kind and id of what was there before the run
        if options.instance:
            self.existing.add(("instance", options.instance))
        self.absent_runtimes: set[str] = set()  # kinds for which the target says it has no provider
        self.unlisted: set[str] = set()  # the lists that could not be read even then
        self.owns_nothing_else = {"owner": False, "other": False}
        self.doubles = {entry.id for entry in ledger.entries("double")}  # their origins
        self._literals: set[Any] = {*options.runtimes.values(), options.base_image, options.image_repository}
        self._literal_keys: set[str] = set()

    def add_double(self, url: str) -> None:
        """Declare the origin of one of the suite's own doubles."""
        if address := origin(url):
            self.doubles.add(address)
            self.ledger.add("double", address)  # a later cleanup must know that it ended with the run
            self.ledger.remove(address)

    def allow_literal(self, value: T) -> T:
        """Declare a value as written by a check's author, and so fit for a dangerous field."""
        self._literals.update(leaves(value))
        self._literal_keys.update(keys(value))
        return value

    def is_allowed_literal(self, leaf: Any) -> bool:
        return leaf == "" or leaf in self._literals or origin(leaf) in self.doubles

    def has_allowed_keys(self, value: Any) -> bool:
        return self._literal_keys.issuperset(keys(value))

    def is_invented(self, id: str) -> bool:
        """Whether an id was made up by this run, and so names nothing."""
        return self.ledger.run_id in id and not self.ledger.owns(id)

    def may_name(self, id: str, kind: str) -> bool:
        """Whether acting on an id can touch only the run's own objects.

        Our id of another kind will do unless a foreign object has it too, as with ids that count up.
        """
        if self.ledger.owns(id, kind) or self.ledger.run_id in id:
            return True
        return self.ledger.owns(id) and id not in self.foreign

    def trust_in(self, instance_id: object) -> RuntimeTrust:
        entry = self.ledger.get(instance_id, "instance")
        trust = self.trust_from(entry.facts) if entry else DOUBLE if self.embedded else ELSEWHERE
        return RuntimeTrust(trust.started, True, trust.double) if str(instance_id) in self.scripted else trust

    def trust_from(self, facts: dict[str, Any]) -> RuntimeTrust:
        """The trust in a runtime, from the facts that the ledger keeps about an instance, job or pool."""
        if self.embedded or (facts.get("runtime") == "external" and facts.get("origin") in self.doubles):
            return DOUBLE
        return RuntimeTrust(started=facts.get("runtime") not in (None, "external"))

    def allows(self, effect: str, trust: RuntimeTrust | None = None, who: str = "owner") -> bool:
        if effect == UNLABELLED:
            return self.allows("exec", trust) and self.allows("external", trust)
        if effect in ("read", "session") or effect in self.options.allow:
            return True
        trust = trust or ELSEWHERE
        return {
            "write": trust.private,
            "junk": self.owns_nothing_else[who],
            "model": trust.scripted,
            "external": trust.double,
        }.get(effect, False)

    def require(self, effect: str, what: str, trust: RuntimeTrust | None = None, who: str = "owner") -> None:
        """Raise `Excluded`, naming the flag that unlocks it, unless the effect is allowed."""
        if self.allows(effect, trust, who):
            return
        if effect == UNLABELLED:
            raise Excluded(f"{what} has no effect label", unlock="--allow exec,external")
        raise Excluded(f"{what} has the effect {effect!r}", unlock=f"--allow {effect}")
