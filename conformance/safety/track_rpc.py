"""What a run's native calls have made: into the ledger when the result comes, and out when it is gone."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..clients.rpc_response import Frame, RpcResponse
from ..engine.check import Blocked, Failed
from .fields import dig
from .ledger import Entry

if TYPE_CHECKING:
    from ..clients.gateway import GatewayClient

SESSION, OBJECT = "native-session", "native-object"
_UNKNOWN_SESSION = 4007
_GRACE_SECONDS = 3
# Calls that make Hermes write a session to its store.
STORING = ("session.branch", "session.title", "prompt.submit", "message.react", "session.set_hidden")
# Calls that add a stored session and no live one, and where their result has its id.
_STORED_AT = {"session.foreign.import": "session_id", "prompt.background": "task_id"}


@dataclass(frozen=True)
class Sort:
    """A sort of object other than a session: the method that lists it, and the one that removes it."""

    lister: str
    rows: str  # the list in the lister's result
    label: str  # the field of a row that has the run id
    key: str  # the field of a row, and the remover's param, that has the id
    remover: str


_ROOM = Sort("groups.list", "rooms", "room_id", "room_id", "groups.disband")
# By the method that creates one: its sort, and where the call has its id.
MAKINGS = {
    "projects.create": (
        Sort("projects.list", "projects", "name", "id", "projects.delete"),
        "result.project.id",
    ),
    "groups.create": (_ROOM, "params.room_id"),
    "groups.replicate": (_ROOM, "params.room_id"),
    "vault.add": (Sort("vault.list", "items", "label", "id", "vault.remove"), "result.id"),
    "mcp.servers.add": (
        Sort("mcp.servers.list", "servers", "name", "name", "mcp.servers.remove"),
        "params.name",
    ),
    "pet.hatch": (Sort("", "", "", "slug", "pet.remove"), "result.slug"),
    "profiles.create": (Sort("profiles.list", "profiles", "name", "name", "cli.exec"), "params.name"),
}
_REMOVERS = {sort.remover: sort.key for sort, _ in MAKINGS.values()}


def removal(entry: Entry) -> list[tuple[str, dict[str, Any]]]:
    """The calls that remove an object. They are allowed whatever their effect label."""
    maker = entry.facts.get("made_by")
    if maker == "profiles.create":  # the catalog has no method for it
        return [("cli.exec", {"argv": ["profile", "delete", entry.id, "--yes"]})]
    if maker not in MAKINGS:
        return []
    sort = MAKINGS[maker][0]
    calls: list[tuple[str, dict[str, Any]]] = [(sort.remover, {sort.key: entry.id})]
    if maker == "groups.replicate":  # only a room's authority can disband it
        calls.insert(0, ("groups.promote", {"room_id": entry.id, "confirm": True}))
    return calls


def made_by(answer: RpcResponse) -> tuple[str, str] | None:
    """The id and kind of what a call has created."""
    id, kind = None, SESSION
    if making := MAKINGS.get(answer.method):
        id, kind = dig({"params": answer.params, "result": answer.result}, *making[1].split(".")), OBJECT
    elif answer.method in ("session.create", "session.branch"):
        id = answer.get("stored_session_id")
    elif answer.method in _STORED_AT:
        id = answer.get(_STORED_AT[answer.method])
    return (id, kind) if answer.ok and isinstance(id, str) else None


class RpcTracker:
    def __init__(self, gateway: "GatewayClient") -> None:
        self.gateway = gateway
        self.ledger = gateway.target.ledger
        self._stored_ids: dict[Any, str] = {}  # by live id

    def note(self, answer: RpcResponse) -> None:
        """Learn from a call that succeeded."""
        method, named = answer.method, str(dig(answer.params, "session_id"))
        if method in STORING and named in self._stored_ids:
            self.ledger.add(SESSION, self._stored_ids[named], stored=True)
        if method == "prompt.submit" and named in self._stored_ids:
            self.ledger.add(SESSION, self._stored_ids[named], prompted=True)
        if method in ("session.create", "session.branch"):
            stored = method == "session.branch" or bool(dig(answer.params, "messages"))
            self.add_session(answer.get("stored_session_id"), answer.get("session_id"), stored=stored)
        elif method == "session.resume" and self.ledger.owns(named, SESSION):
            self.add_session(named, answer.get("session_id"), stored=True)
        elif method in _STORED_AT:
            self.add_session(answer.get(_STORED_AT[method]), None, stored=True)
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
        if entry.facts.get("prompted"):
            await self._stop_turn(live[-1])
        for live_id in live:
            await gateway.call("session.close", {"session_id": live_id})
        if entry.facts.get("stored") or await gateway.may_store():
            answer = await gateway.call("session.delete", {"session_id": entry.id})
            if answer.code != _UNKNOWN_SESSION and entry.facts.get("stored"):
                answer.need()

    async def _stop_turn(self, live_id: str) -> None:
        """A turn that ended after its session was deleted would store the session again.

        It gets time to end by itself. Hermes still says `working` after a turn's last event, and an
        interrupt at that moment stays on the thread's id, where it stops a later tool of any session.
        """
        target = self.gateway.target

        async def status() -> Any:
            rows = (await self.gateway.call("session.active_list")).rows("sessions")
            return next((row.get("status") for row in rows if row.get("id") == live_id), "idle")

        with suppress(Failed):
            grace = min(_GRACE_SECONDS, target.timeout)
            if await target.poll(status, lambda now: now in ("idle", "waiting"), seconds=grace) == "idle":
                return
        await self.gateway.call("session.interrupt", {"session_id": live_id})
        with suppress(Failed):
            await target.poll(status, lambda now: now == "idle")

    async def listed(self, sort: Sort) -> list[Frame]:
        rows = (await self.gateway.call(sort.lister)).rows(sort.rows) if sort.lister else []
        return [row for row in rows if not row.get("disbanded_at")]

    async def _remove_object(self, entry: Entry) -> None:
        """What counts is that it is no longer listed: `hermes profile delete` can fail and still delete."""
        answers = [await self.gateway.call(*call) for call in removal(entry)]
        if not answers:
            raise Blocked("this version does not know how to remove it")
        sort, last = MAKINGS[entry.facts["made_by"]][0], answers[-1]
        if not sort.lister:
            last.need()
        if any(row.get(sort.key) == entry.id for row in await self.listed(sort)):
            raise Blocked(f"still listed after {last.method}, which gave {last.summary}")
