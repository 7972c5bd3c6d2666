"""What a run's native calls have made: into the ledger when the result comes, and out when it is gone."""

from dataclasses import dataclass
from typing import Any

from .fields import dig
from .ledger import Entry, Ledger

SESSION, OBJECT = "native-session", "native-object"
_BRANCHING = ("session.branch", "session.branch_whole", "session.branch_stored")
# Calls that make Hermes write a session to its store.
STORING = (*_BRANCHING, "session.title", "prompt.submit", "message.react")
STORING += ("session.set_hidden", "session.archive")
# Calls that add a stored session and no live one, and where their result has its id.
_STORED_AT = {"session.foreign.import": "session_id", "prompt.background": "task_id"}


@dataclass(frozen=True)
class ObjectType:
    """A type of object other than a session: the method that lists it, and the one that removes it."""

    lister: str
    rows: str  # the list in the lister's result
    label: str  # the field of a row that has the run id
    key: str  # the field of a row, and the remover's param, that has the id
    remover: str


_ROOM = ObjectType("groups.list", "rooms", "room_id", "room_id", "groups.disband")
# By the method that creates one: its type, and where the call has its id.
CREATORS = {
    "projects.create": (
        ObjectType("projects.list", "projects", "name", "id", "projects.delete"),
        "result.project.id",
    ),
    "groups.create": (_ROOM, "params.room_id"),
    "groups.replicate": (_ROOM, "params.room_id"),
    "vault.add": (ObjectType("vault.list", "items", "label", "id", "vault.remove"), "result.id"),
    "mcp.servers.add": (
        ObjectType("mcp.servers.list", "servers", "name", "name", "mcp.servers.remove"),
        "params.name",
    ),
    "pet.hatch": (ObjectType("", "", "", "slug", "pet.remove"), "result.slug"),
    "profiles.create": (ObjectType("profiles.list", "profiles", "name", "name", "cli.exec"), "params.name"),
}
_REMOVERS = {sort.remover: sort.key for sort, _ in CREATORS.values()}


def removal(entry: Entry) -> list[tuple[str, dict[str, Any]]]:
    """The calls that remove an object. They are allowed whatever their effect label."""
    maker = entry.facts.get("made_by")
    if maker == "profiles.create":  # the catalog has no method for it
        return [("cli.exec", {"argv": ["profile", "delete", entry.id, "--yes"]})]
    if maker not in CREATORS:
        return []
    sort = CREATORS[maker][0]
    calls: list[tuple[str, dict[str, Any]]] = [(sort.remover, {sort.key: entry.id})]
    if maker == "groups.replicate":  # only a room's authority can disband it
        calls.insert(0, ("groups.promote", {"room_id": entry.id, "confirm": True}))
    return calls


def created_by(method: str, params: Any, result: Any) -> tuple[str, str] | None:
    """Return the id and kind of what a successful call has created."""
    id, kind = None, SESSION
    if creator := CREATORS.get(method):
        id, kind = dig({"params": params, "result": result}, *creator[1].split(".")), OBJECT
    elif method in ("session.create", *_BRANCHING):
        id = dig(result, "stored_session_id")
    elif method in _STORED_AT:
        id = dig(result, _STORED_AT[method])
    return (id, kind) if isinstance(id, str) else None


class RpcTracker:
    """Enters and strikes out the objects of the gateway at `path`, and adds their live ids to `own`."""

    def __init__(self, ledger: Ledger, path: dict[str, str], own: set[str]) -> None:
        self.ledger = ledger
        self.path = path
        self.own = own
        self._stored_ids: dict[Any, str] = {}  # by live id

    def note(self, method: str, params: Any, result: Any) -> None:
        """Learn from a call that succeeded."""
        named = str(dig(params, "session_id"))
        if method in STORING and named in self._stored_ids:
            self.ledger.add(SESSION, self._stored_ids[named], stored=True)
        if method == "prompt.submit" and named in self._stored_ids:
            self.ledger.add(SESSION, self._stored_ids[named], prompted=True)
        if method in ("session.create", *_BRANCHING):
            stored = method in _BRANCHING or bool(dig(params, "messages"))
            self.add_session(dig(result, "stored_session_id"), dig(result, "session_id"), stored=stored)
        elif method == "session.resume" and self.ledger.owns(named, SESSION):
            self.add_session(named, dig(result, "session_id"), stored=True)
        elif method in _STORED_AT:
            self.add_session(dig(result, _STORED_AT[method]), None, stored=True)
        elif method in CREATORS and (made := created_by(method, params, result)):
            self.ledger.add(OBJECT, made[0], self.path, made_by=method)
        elif method in _REMOVERS:
            self.ledger.remove(str(dig(params, _REMOVERS[method])), OBJECT)

    def add_session(self, stored_id: Any, live_id: Any, *, stored: bool) -> Entry | None:
        """A session is in the ledger under its stored id, with each live id that it has had."""
        id = stored_id if isinstance(stored_id, str) else live_id
        if not isinstance(id, str):
            return None
        entry = self.ledger.add(SESSION, id, self.path)
        live = entry.facts.get("live", [])
        if isinstance(live_id, str):
            self._stored_ids[live_id] = id
            self.own.add(live_id)
            live = list(dict.fromkeys([*live, live_id]))
        return self.ledger.add(SESSION, id, live=live, stored=stored or entry.facts.get("stored", False))
