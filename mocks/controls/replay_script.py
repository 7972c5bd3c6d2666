"""A recording, sorted into what each call and request of the client brought about."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import orjson

from ...contracts import Contracts
from .client_conduct import OPENERS, as_object
from .recording import RecordedEvent, RecordedLine, RecordedRequest, RecordedResponse, read_recording

Frame = dict[str, Any]

# What differs from run to run, and does not make a call another one.
_INCIDENTAL = {"session_id", "cols", "idempotency_key"}
_STEERING = ("prompt.submit", "session.interrupt", "session.steer", "session.redirect")
# A client sends these on its own, so the events that follow are not theirs.
_BYSTANDERS = (
    "terminal.resize",
    "approval.received",
    "client.capabilities",
    "complete.path",
    "input.detect_drop",
)


@dataclass(slots=True)
class Answered:
    """The point at which the client answered a server request. `result` is None if it did so indirectly."""

    id: str
    result: Any


@dataclass(slots=True, eq=False)
class ScriptedCall:
    """A native call, its reply, and the frames that it set off before and after the reply."""

    method: str
    params: Frame
    reply: Frame | None = None
    before: list[Frame | Answered] = field(default_factory=list)
    after: list[Frame | Answered] = field(default_factory=list)
    replied_at: float = 0
    pause: float = 0  # seconds between the reply and the first frame after it
    reaction: str = ""  # the first method that the client called in that pause

    @property
    def session(self) -> str:
        return str(self.params.get("session_id") or "")


@dataclass(slots=True, eq=False)
class ScriptedExchange:
    """An HTTP response, with its events if it is a stream."""

    response: RecordedResponse
    events: list[RecordedEvent] = field(default_factory=list)
    ended: bool = False


def call_key(method: str, params: Frame) -> Hashable:
    """Return what two calls have in common if they ask the same of whichever session."""
    kept = {key: value for key, value in params.items() if key not in _INCIDENTAL and value is not None}
    return method, orjson.dumps(kept, option=orjson.OPT_SORT_KEYS)


def request_key(request: RecordedRequest) -> Hashable:
    """Return what two HTTP requests have in common if they ask the same."""
    body = request.body | {"id": None} if "jsonrpc" in as_object(request.body) else request.body
    query = tuple(sorted(parse_qsl(request.query, keep_blank_values=True)))
    return request.method, request.path, query, orjson.dumps(body, option=orjson.OPT_SORT_KEYS)


def answer_in(frame: Frame, requests: dict[str, Frame]) -> Answered | None:
    """Return the answer that a client's frame gives to one of the open server `requests`, by any means."""
    method, params = frame.get("method"), as_object(frame.get("params"))
    if method in (None, "request.answer"):
        answer = params if method else frame
        return (
            Answered(str(answer["id"]), answer.get("result")) if str(answer.get("id")) in requests else None
        )
    for id, request in requests.items():
        asked = as_object(request.get("params"))
        if method == "approval.respond" and request.get("method") == "approval":
            named = params.get("request_id")
            if (
                named == asked.get("request_id")
                if named
                else params.get("session_id") == asked.get("session_id")
            ):
                return Answered(id, {"choice": params.get("choice")})
        elif method == "clarify.lock" and params.get("request_id") == id:
            last = as_object((asked.get("questions") or [{}])[-1])
            return Answered(id, None) if params.get("question_id") == last.get("qid") else None
    return None


class ReplayScript:
    """A recording, read once for any number of mocks."""

    def __init__(self, path: Path, contracts: Contracts) -> None:
        self.calls: dict[Hashable, list[ScriptedCall]] = {}
        self.exchanges: dict[Hashable, list[ScriptedExchange]] = {}
        self.ready: Frame = {}  # the payload of the first gateway.ready
        self._contracts = contracts
        self._streams: dict[int, ScriptedExchange] = {}
        self._unanswered: dict[tuple[int, str], deque[ScriptedCall]] = {}
        self._causes: dict[str | int, ScriptedCall] = {}  # of what comes next, by session and by socket
        self._in_turn: set[str] = set()
        self._requests: dict[str, Frame] = {}
        self._heard_on: dict[tuple[str, Any], int] = {}  # by session and seq, for those that two sockets got
        self._now = 0.0
        self._replied: dict[int, list[ScriptedCall]] = {}  # by socket, since the client's latest call
        for line in read_recording(path):
            self._now = line.at
            self._add(line)
        self.calls = {
            key: kept for key, calls in self.calls.items() if (kept := [c for c in calls if c.reply])
        }

    def _add(self, line: RecordedLine) -> None:
        if line.request and line.response:
            self._streams[line.http] = exchange = ScriptedExchange(line.response)
            self.exchanges.setdefault(request_key(line.request), []).append(exchange)
        elif stream := self._streams.get(line.http):
            stream.events += [line.event] if line.event else []
            stream.ended = line.ended
        elif line.client:
            self._sent(line.socket, line.client)
        elif line.server and "method" in line.server:
            self._pushed(line.socket, line.server)
        elif line.server and (calls := self._unanswered.get((line.socket, str(line.server.get("id"))))):
            call = calls.popleft()
            call.reply, call.replied_at = line.server, line.at
            self._replied.setdefault(line.socket, []).append(call)
            opened = as_object(call.reply.get("result")).get("session_id")
            if call.method in OPENERS and isinstance(opened, str) and opened not in self._in_turn:
                self._causes[opened] = call
            if call.method == "prompt.submit" and "error" in call.reply:
                self._in_turn.discard(call.session)

    def _sent(self, socket: int, frame: Frame) -> None:
        if answer := answer_in(frame, self._requests):
            session = as_object(self._requests.pop(answer.id).get("params")).get("session_id")
            self._follow(socket, str(session), answer)
        if not isinstance(name := frame.get("method"), str):
            return
        call, method = ScriptedCall(name, as_object(frame.get("params"))), self._contracts.methods.get(name)
        for earlier in self._replied.pop(socket, ()):
            earlier.reaction = "" if earlier.after else name
        self.calls.setdefault(call_key(name, call.params), []).append(call)
        self._unanswered.setdefault((socket, str(frame.get("id"))), deque()).append(call)
        if name == "gateway.ping" or name in _BYSTANDERS or (method and method.effect == "read"):
            return
        if name in _STEERING or call.session not in self._in_turn:
            self._causes[socket] = self._causes[call.session or socket] = call
        if name == "prompt.submit":
            self._in_turn.add(call.session)

    def _pushed(self, socket: int, frame: Frame) -> None:
        params = as_object(frame.get("params"))
        session, kind = str(params.get("session_id") or ""), params.get("type")
        if kind == "gateway.ready":
            self.ready = self.ready or as_object(params.get("payload"))
            return
        mark = frame.get("id", params.get("seq"))
        if mark is not None and self._heard_on.setdefault((session, str(mark)), socket) != socket:
            return
        if "id" in frame:
            self._requests[str(frame["id"])] = frame
        elif kind == "message.start":
            self._in_turn.add(session)
        elif kind == "message.complete":
            self._in_turn.discard(session)
        self._follow(socket, session, frame)

    def _follow(self, socket: int, session: str, step: Frame | Answered) -> None:
        if cause := self._causes.get(session) or self._causes.get(socket):
            if cause.reply and not cause.after:
                cause.pause = self._now - cause.replied_at
            (cause.after if cause.reply else cause.before).append(step)
