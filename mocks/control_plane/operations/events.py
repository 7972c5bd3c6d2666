"""A session's events as a resumable stream of RuntimeEvents.

An event's id is `<live session id>:<seq>`. A bare number as the cursor counts in the live session,
so `after=0` replays all that Hermes has kept. Each reader has a gateway connection of its own, and
is cut off if it falls far behind.
"""

import re
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from ...core.messages import Response, event_stream, server_sent_event
from ...core.registry import operation, rule
from ..call import OperationCall
from ..conversation import Conversation
from ..link import Channel, Frame, request_frame, result_of
from ..problems import Problem, unavailable

KEEPALIVE_SECONDS = 15
KEEPALIVE = b": keepalive\n\n"
ANSWER_SECONDS = 60
_CURSOR = re.compile(r"(?:(?P<live>[^/]+):)?(?P<seq>[0-9]{1,15})(?:/.*)?")


@operation("streamSessionEvents")
async def stream_events(call: OperationCall) -> Response:
    conversation = Conversation.of(call)
    conversation.runtime.ready()
    chunks = read_events(conversation, call.query.get("after") or call.header("last-event-id"))
    await anext(chunks)
    return event_stream(chunks)


@rule
async def read_events(conversation: Conversation, cursor: str | None) -> AsyncGenerator[bytes, None]:
    """The stream's chunks. The first is not sent: it says that nothing can be refused any more."""
    position = _CURSOR.fullmatch(cursor) if cursor else None
    if cursor and not position:
        raise Problem(400, "Invalid cursor", "after must be the id of an event of this stream")
    reader = Reader(conversation, await conversation.runtime.link.open())
    try:
        opening = await reader.attach((position["live"], int(position["seq"])) if position else None)
        yield b""
        yield opening or KEEPALIVE
        with suppress(Problem):  # the session is gone
            while chunk := await reader.next_chunk():
                yield chunk
    finally:
        await reader.channel.close()


class Reader:
    """Turns one channel's frames into the events of one stream."""

    def __init__(self, conversation: Conversation, channel: Channel) -> None:
        self.conversation, self.env, self.channel = conversation, conversation.env, channel
        self.live_id = ""
        self.seq = 0
        self._early: deque[Frame] = deque()

    async def attach(self, cursor: tuple[str | None, int] | None) -> bytes:
        """Join the live session. Returns its state, or with a cursor the events that were missed."""
        self.live_id = self._current_live_id()
        state = await self._ask("session.activate", omit_messages=cursor is not None)
        live_id, seen = cursor or (None, 0)
        moved = live_id not in (None, self.live_id)
        self.seq = 0 if moved else seen
        replay = await self._ask("session.events.since", last_seen=self.seq)
        latest = replay.get("latest_seq", 0)
        if cursor is None:
            self.seq = latest
            chunks = [self.event("session.activated", state, "session.activate", "activated")]
        else:
            gap = moved or replay.get("truncated") or self.seq > latest
            self.seq = min(self.seq, latest)
            chunks = [self.event("stream.gap", {}, "session.events.since", "gap")] if gap else []
            chunks += [
                self.translate({"method": "event", "params": item}) for item in replay.get("events", ())
            ]
        return b"".join(chunks + [self.translate(request) for request in replay.get("open_requests", ())])

    async def next_chunk(self) -> bytes | None:
        """The next event, a keepalive after a silence, or None at the end."""
        with suppress(TimeoutError):
            async with self.env.clock.timeout(KEEPALIVE_SECONDS):
                while (frame := await self._receive()) is not None:
                    if chunk := self.translate(frame):
                        return chunk
                return None
        resumed = self._current_live_id() != self.live_id
        return await self.attach((self.live_id, self.seq)) if resumed else KEEPALIVE

    async def _receive(self) -> Frame | None:
        return self._early.popleft() if self._early else await self.channel.receive()

    @rule
    def translate(self, frame: Frame) -> bytes:
        """The event for a frame: nothing for a reply, a repeat or another session's frame."""
        method, params = frame.get("method"), frame.get("params")
        if not isinstance(method, str) or not isinstance(params, dict):
            return b""
        if params.get("session_id", self.live_id) != self.live_id:
            return b""
        if "id" in frame:
            return self.event(f"{method}.request", params, method, frame["id"])
        seq = params.get("seq")
        if not isinstance(seq, int) or seq <= self.seq:
            return b""
        self.seq = seq
        return self.event(str(params.get("type")), params.get("payload", {}), method)

    @rule
    def event(self, type: str, data: Any, native_method: str, aside: object = None) -> bytes:
        """An `aside` has no place of its own in the replay, so its id leads to the event before it."""
        id = f"{self.live_id}:{self.seq}" + (f"/{aside}" if aside else "")
        id = "".join(id.splitlines())
        shown = {"id": id, "type": type, "occurredAt": self.env.clock.iso(), "nativeMethod": native_method}
        return server_sent_event(shown | {"data": data}, id=id)

    def _current_live_id(self) -> str:
        return self.conversation.scope.get("session", self.conversation.id)["nativeSessionId"]

    async def _ask(self, method: str, **params: Any) -> Frame:
        params = self.conversation.runtime.with_profile(method, params | {"session_id": self.live_id})
        with suppress(TimeoutError):
            async with self.env.clock.timeout(ANSWER_SECONDS):
                await self.channel.send(request_frame(method, method, params))
                while (frame := await self.channel.receive()) is not None:
                    if frame.get("id") == method and "method" not in frame:
                        return result_of(frame, method)
                    self._early.append(frame)
        raise unavailable(f"{method} was not answered")
