"""The rules of conduct: mistakes of a client that show only over several well-formed messages."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import orjson

from ...contracts import Contracts

MAX_REMEMBERED = 1000  # of each kind; the oldest is forgotten
OPENERS = ("session.create", "session.resume", "session.activate", "session.branch")
_LOADERS = ("session.resume", "session.activate", "session.history")
_PROMPTS = ("prompt.submit", "session.steer", "session.redirect")
_SINCE = "session.events.since"
_TRUNCATED = "a truncated replay"
_WATCHED = {*OPENERS, _SINCE, "session.list", "session.most_recent"}  # their results tell something


def remember(table: dict[Any, Any], key: Hashable, value: Any = None) -> None:
    """Put an entry last in a table that forgets its oldest."""
    table.pop(key, None)
    table[key] = value
    if len(table) > MAX_REMEMBERED:
        del table[next(iter(table))]


def as_object(value: Any) -> dict[str, Any]:
    """Return a JSON object as it is, and an empty one for any other value."""
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


@dataclass(slots=True)
class AskedRequest:
    """A server request that the client was sent."""

    method: str
    session: str
    approval_id: Any
    choices: Any
    asked_on: "ConnectionConduct"
    is_open: bool = True
    acknowledged: bool = False  # the client has said that its user sees it
    answered_on: "ConnectionConduct | None" = None


class Conduct:
    """What a client's connections to one server share. `flag` takes a rule, a subject and a detail."""

    def __init__(self, contracts: Contracts, flag: Callable[[str, str, str], None]) -> None:
        self.contracts, self.flag = contracts, flag
        self.asked: dict[str, AskedRequest] = {}  # by frame id
        self.opted_in: set[ConnectionConduct] = set()
        self.id_kinds: dict[str, str] = {}  # whether each session id is live or stored
        self.epochs: dict[str, Any] = {}  # the epoch in which each live id was given out
        self.has_fetched = False  # whether the client fetched messages after the latest truncated replay
        self.in_doubt: dict[Hashable, str] = {}  # the key of each request that may have had its effect

    def abandoned(self) -> list[str]:
        """Return the methods of the server requests that a client has hung up on."""
        asked = self.asked.values()
        return [
            item.method for item in asked if item.is_open and item.asked_on.has_left and not item.acknowledged
        ]

    def keyed(self, name: str, request: Hashable, key: str, *, settled: bool) -> None:
        """Judge an ended request that had an idempotency key. It is `settled` if its outcome is certain."""
        if self.in_doubt.pop((name, request), key) != key:
            self.flag("idempotency-key", name, "was sent again under a new key, after a failure or no reply")
        if not settled:
            remember(self.in_doubt, (name, request), key)

    def fetched(self, path: str) -> None:
        """Take note of a request outside the contracts: fetching a session's messages loads it too."""
        if path.endswith("/messages") and "/api/sessions/" in path:
            self.has_fetched = True

    def open_requests(self, session: str | None = None) -> list[AskedRequest]:
        return [item for item in self.asked.values() if item.is_open and session in (None, item.session)]


class ConnectionConduct:
    """Judges one WebSocket. If it is `relayed`, the ids and the opt-in are the control plane's affair."""

    def __init__(self, shared: Conduct, relayed: bool) -> None:
        self.shared, self.relayed, self._flag = shared, relayed, shared.flag
        self.has_left: bool | None = None  # once it is closed, whether the client did that
        self.awaited: dict[str, tuple[str, dict[str, Any]]] = {}  # by id, the calls whose reply matters
        self._declared = relayed or "client.capabilities" not in shared.contracts.methods
        self._epoch: Any = None
        self._attached: dict[str, None] = {}
        self._loaded: dict[str, None] = {}
        self._gaps: dict[str, str] = {}  # why the client's copy of a session has a gap

    def called(self, id: Any, name: str, params: dict[str, Any]) -> None:
        if name in _WATCHED or params.get("idempotency_key"):
            remember(self.awaited, str(id), (name, params))
        if name == "client.capabilities":
            self._declared = True
            if params.get("server_requests"):
                self.shared.opted_in.add(self)
        elif name == "clarify.lock" and (asked := self.shared.asked.get(str(params.get("request_id")))):
            asked.is_open = False
        if isinstance(session := params.get("session_id"), str):
            self._in_session(name, session, params)

    def _in_session(self, name: str, session: str, params: dict[str, Any]) -> None:
        shared, method = self.shared, self.shared.contracts.methods.get(name)
        due, given = method and method.session_id_kind, shared.id_kinds.get(session)
        if given and due in ("live", "stored") and given != due:
            self._flag("session-id", name, f"was given a {given} session id, and takes the {due} one")
        if name in _LOADERS:
            self._gaps.pop(session, None)
            remember(self._loaded, session)
        elif name in _PROMPTS or name == _SINCE:
            restarted = (
                name != _SINCE and self._epoch and shared.epochs.get(session, self._epoch) != self._epoch
            )
            if shared.has_fetched and self._gaps.get(session) == _TRUNCATED:
                del self._gaps[session]
            if gap := self._gaps.get(session) or (restarted and "a new epoch"):
                self._flag("reload", name, f"went on after {gap} without loading the session again")
        if name == "prompt.submit" and not self._declared:
            if not any(session in other._attached for other in shared.opted_in):
                self._flag(
                    "capabilities", name, "was sent on a connection that had not sent client.capabilities"
                )
        elif name in ("session.interrupt", "session.close"):
            for asked in shared.open_requests(session):
                asked.is_open = False
        elif name in ("approval.received", "approval.respond"):
            self._about_approval(name, session, params)

    def _about_approval(self, name: str, session: str, params: dict[str, Any]) -> None:
        wanted = params.get("request_id")
        found = [
            asked
            for asked in self.shared.open_requests(None if wanted else session)
            if asked.method == "approval" and wanted in (None, "", asked.approval_id)
        ]
        for asked in found if params.get("all") else found[:1]:
            asked.acknowledged = True
            if name == "approval.respond":
                asked.is_open = False
                self._check_choice(name, asked, params)

    def answered(self, id: Any, result: Any) -> str | None:
        """Judge an answer, a response or `request.answer`. Return its request's method, if known."""
        if (asked := self.shared.asked.get(str(id))) is None:
            return None
        if asked.answered_on is self:
            self._flag("answered-twice", asked.method, "was answered twice on one connection")
        asked.is_open, asked.answered_on = False, self
        if asked.method == "approval":
            self._check_choice(asked.method, asked, as_object(result))
        return asked.method

    def _check_choice(self, subject: str, asked: AskedRequest, answer: dict[str, Any]) -> None:
        offered = asked.choices if isinstance(asked.choices, list) else None
        if offered and answer.get("choice") not in (None, *offered):
            self._flag("choice", subject, "chose what the approval did not list in its choices")

    def received(self, frame: dict[str, Any]) -> None:
        """Learn from a frame of the server."""
        params = as_object(frame.get("params"))
        if "method" not in frame:
            if call := self.awaited.pop(str(frame.get("id")), None):
                self._replied(*call, as_object(frame.get("result")))
        elif "id" in frame:
            self._asked(frame)
        elif params.get("type") == "gateway.ready":
            self._epoch = as_object(params.get("payload")).get("replay_epoch")
            self._declared = self._declared or not self._epoch  # Hermes 0.19 has neither
        elif params.get("type") == "request.cancel":
            payload = as_object(params.get("payload"))
            if (asked := self.shared.asked.get(str(payload.get("id")))) and asked.is_open:
                asked.is_open = False
                if payload.get("reason") == "timeout" and not asked.acknowledged:
                    self._flag("unanswered", asked.method, "got no answer before it timed out")

    def _asked(self, request: dict[str, Any]) -> None:
        method, params = str(request.get("method")), as_object(request.get("params"))
        if method in self.shared.contracts.server_requests:
            facts = str(params.get("session_id")), params.get("request_id"), params.get("choices")
            remember(self.shared.asked, str(request.get("id")), AskedRequest(method, *facts, self))

    def _replied(self, name: str, params: dict[str, Any], result: dict[str, Any]) -> None:
        self._keyed(name, params, settled=True)
        for request in _objects(result.get("open_requests")):
            if known := self.shared.asked.get(str(request.get("id"))):
                known.asked_on = self
            else:
                self._asked(request)
        if self.relayed:
            return
        shared, live = self.shared, result.get("session_id")
        stored = [result.get("stored_session_id"), result.get("session_key")]
        if name == _SINCE:
            self._caught_up(str(params.get("session_id")), params.get("last_seen"), result)
        elif name in OPENERS and isinstance(live, str):
            remember(shared.id_kinds, live, "live")
            remember(shared.epochs, live, self._epoch)
            remember(self._attached, live)
            if name in _LOADERS:
                self._gaps.pop(live, None)
                remember(self._loaded, live)
        else:
            stored += [live, *(row.get("id") for row in _objects(result.get("sessions")))]
        for id in stored:
            if isinstance(id, str) and shared.id_kinds.get(id) != "live":
                remember(shared.id_kinds, id, "stored")

    def _caught_up(self, session: str, last_seen: Any, result: dict[str, Any]) -> None:
        epoch, before = result.get("epoch"), self.shared.epochs.get(session)
        if epoch and before and epoch != before:
            remember(self._gaps, session, "a new epoch")
        elif result.get("truncated") and (last_seen or session not in self._loaded):
            self.shared.has_fetched = False
            remember(self._gaps, session, _TRUNCATED)

    def _keyed(self, name: str, params: dict[str, Any], *, settled: bool) -> None:
        if key := params.get("idempotency_key"):
            request = orjson.dumps(params | {"idempotency_key": None}, option=orjson.OPT_SORT_KEYS)
            self.shared.keyed(name, hash(request), str(key), settled=settled)

    def closed(self, *, by_client: bool) -> None:
        if self.has_left is None:
            self.has_left = by_client
        self.shared.opted_in.discard(self)
        for name, params in self.awaited.values():
            self._keyed(name, params, settled=False)
        for table in (self.awaited, self._attached, self._loaded, self._gaps):
            table.clear()
