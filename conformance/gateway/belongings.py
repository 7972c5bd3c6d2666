"""What a run's native calls have made: into the ledger when the result comes, and out when it is gone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..registry import Blocked
from ..target.hazards import dig
from ..target.ledger import Entry
from .answer import Answer

if TYPE_CHECKING:
    from .core import Gateway

SESSION, OBJECT = "native-session", "native-object"
_UNKNOWN_SESSION = 4007
# Calls that make Hermes write a session to its store.
STORING = ("session.branch", "session.title", "prompt.submit", "message.react", "session.set_hidden")


@dataclass(frozen=True)
class Making:
    """A method that creates something: where its id is, and the call that removes it by that id."""

    id_at: tuple[str, ...]
    remover: str
    key: str = "id"


MAKINGS = {
    "projects.create": Making(("result", "project", "id"), "projects.delete"),
    "groups.create": Making(("params", "room_id"), "groups.disband", "room_id"),
    "groups.promote": Making(("params", "room_id"), "groups.disband", "room_id"),
    "vault.add": Making(("result", "id"), "vault.remove"),
    "mcp.servers.add": Making(("params", "name"), "mcp.servers.remove", "name"),
    "pet.hatch": Making(("result", "slug"), "pet.remove", "slug"),
    "profiles.create": Making(("params", "name"), "cli.exec", "argv"),
}
_REMOVERS = {making.remover: making.key for making in MAKINGS.values() if making.remover != "cli.exec"}


def made_by(answer: Answer) -> tuple[str, str] | None:
    """The id and kind of what a call has created."""
    id, kind = None, SESSION
    if making := MAKINGS.get(answer.method):
        id, kind = dig({"params": answer.params, "result": answer.result}, *making.id_at), OBJECT
    elif answer.method in ("session.create", "session.branch"):
        id = answer.get("stored_session_id")
    elif answer.method == "session.foreign.import":
        id = answer.get("session_id")
    return (id, kind) if answer.ok and isinstance(id, str) else None


class Belongings:
    def __init__(self, gateway: "Gateway") -> None:
        self.gateway = gateway
        self.ledger = gateway.target.ledger
        self._stored_ids: dict[Any, str] = {}  # by live id

    def note(self, answer: Answer) -> None:
        """Learn from a call that succeeded."""
        method, named = answer.method, str(dig(answer.params, "session_id"))
        if method in STORING and named in self._stored_ids:
            self.ledger.add(SESSION, self._stored_ids[named], stored=True)
        if method in ("session.create", "session.branch"):
            stored = method == "session.branch" or bool(dig(answer.params, "messages"))
            self.add_session(answer.get("stored_session_id"), answer.get("session_id"), stored=stored)
        elif method == "session.resume" and self.ledger.owns(named, SESSION):
            self.add_session(named, answer.get("session_id"), stored=True)
        elif method == "session.foreign.import":
            self.add_session(answer.get("session_id"), None, stored=True)
        elif method in MAKINGS and (made := made_by(answer)):
            self.ledger.add(OBJECT, made[0], self.gateway.path, made_by=method)
        elif method in _REMOVERS:
            self.ledger.remove(str(dig(answer.params, _REMOVERS[method])), OBJECT)

    def add_session(self, stored_id: Any, live_id: Any, *, stored: bool) -> Entry | None:
        """A session is in the ledger under its stored id, with each live id that it has had."""
        id = stored_id if isinstance(stored_id, str) else live_id
        if not isinstance(id, str):
            return None
        entry = self.ledger.add(SESSION, id, self.gateway.path)
        live = entry.facts.get("live", [])
        if isinstance(live_id, str):
            self._stored_ids[live_id] = id
            self.gateway.rules.own.add(live_id)
            live = list(dict.fromkeys([*live, live_id]))
        return self.ledger.add(SESSION, id, live=live, stored=stored or entry.facts.get("stored", False))

    async def remove(self, entry: Entry) -> None:
        """Raises `NotRun` if the object stays."""
        if not entry.gone:
            await (self._remove_session(entry) if entry.kind == SESSION else self._remove_object(entry))
            self.ledger.remove(entry.id, entry.kind)

    async def _remove_session(self, entry: Entry) -> None:
        gateway = self.gateway
        gateway.rules.own.update(live := entry.facts.get("live", []))
        for live_id in live:
            await gateway.call("session.close", {"session_id": live_id})
        if entry.facts.get("stored") or await gateway.may_store():
            answer = await gateway.call("session.delete", {"session_id": entry.id})
            if answer.code != _UNKNOWN_SESSION and entry.facts.get("stored"):
                answer.need()

    async def _remove_object(self, entry: Entry) -> None:
        making = MAKINGS.get(entry.facts.get("made_by", ""))
        if making is None:
            raise Blocked("this version does not know how to remove it")
        if making.remover == "cli.exec":  # the catalog has no method that deletes a profile
            argv = self.gateway.target.safe(["profile", "delete", entry.id, "--yes"])
            answer = (await self.gateway.call("cli.exec", {"argv": argv})).need()
            listed = (await self.gateway.call("profiles.list")).rows("profiles")
            if any(profile.get("name") == entry.id for profile in listed):
                raise Blocked(f"`hermes profile delete` exited with {answer.get('code')}")
        else:
            (await self.gateway.call(making.remover, {making.key: entry.id})).need()
