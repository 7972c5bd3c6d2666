"""Answering a client from a recording. What the recording lacks is left to the mock, and counted."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any, TypeVar

import orjson

from ..core.messages import EVENT_STREAM, JSON, Request, Response, server_sent_event
from ..gateway import Connection, MethodCall, RpcError, Session
from .client_conduct import OPENERS, as_object, remember
from .journal import parsed
from .recording import Masker, recorded
from .replay_script import (
    Answered,
    Frame,
    ReplayScript,
    ScriptedCall,
    ScriptedExchange,
    answer_in,
    call_key,
    request_key,
)

T = TypeVar("T")

MAX_COUNTED = 1000  # names among the misses
_MAKERS = ("session.create", "session.branch")  # a second call must not get the same session
_ALSO_RUN = ("client.capabilities", "session.close", "session.interrupt")  # the mock's own state needs them
# The most that a recorded pause after a reply lasts: if the client made a call in it, and if it did not.
_REACTION_SECONDS, _PAUSE_SECONDS = 2, 0.05
_BURST = 100  # frames, between two chances for the socket to send


class Replayer:
    """One mock's progress through a recording."""

    def __init__(self, script: ReplayScript) -> None:
        self.script = script
        self.answered = 0
        self.missed: Counter[str] = Counter()
        self._masker = Masker()
        self._queues: dict[Hashable, list[Any]] = {}  # what is still to be used, last first
        self._played: set[ScriptedCall] = set()
        self._recorded_as: dict[str, str] = {}  # the recorded session that a session of the mock stands for
        self._requests: dict[str, Frame] = {}  # that are open
        self._answers: dict[str, asyncio.Future[Any]] = {}
        self._reactions: dict[str, asyncio.Event] = {}  # by the method that is waited for
        self._playing: dict[str, asyncio.Task[None]] = {}  # by session

    def miss(self, name: str) -> None:
        self.missed[name[:100] if name in self.missed or len(self.missed) < MAX_COUNTED else "others"] += 1

    def _next(self, key: Hashable, recorded: Callable[[], Iterable[T]]) -> T | None:
        """Return the recorded replies in their order, and then the last one again."""
        if (queue := self._queues.get(key)) is None:
            if not (queue := [*recorded()][::-1]):
                return None
            self._queues[key] = queue
        return queue.pop() if len(queue) > 1 else queue[0]

    def response(self, name: str, request: Request) -> Response | None:
        """Return the recorded response to an HTTP request, if there is one."""
        sent = parsed(request.body)
        key = request_key(recorded(request, sent, self._masker))
        if (found := self._next(key, lambda: self.script.exchanges.get(key, ()))) is None:
            return self.miss(name)
        self.answered += 1
        headers, body = dict(found.response.headers), found.response.body
        response = Response(found.response.status, None, headers.pop("content-type", JSON), headers)
        if response.media_type.startswith(EVENT_STREAM):
            response.stream = _events(found)
        elif "jsonrpc" in as_object(body):
            response.data = body | {"id": as_object(sent).get("id")}
        elif isinstance(body, str) and "json" not in response.media_type:
            response.raw = body.encode()
        else:
            response.data = body
        return response

    def _find(self, call: MethodCall) -> ScriptedCall | None:
        params = self._masker.masked({"method": call.method, "params": call.params})["params"]
        key, given = call_key(call.method, params), call.optional_text("session_id")
        session, alike = self._recorded_as.get(given, given), self.script.calls.get(key, ())
        found = self._next((key, session), lambda: (item for item in alike if item.session == session))
        is_prompt = call.method == "prompt.submit" and call.optional_session()
        if is_prompt and not found and (found := self._next(key, lambda: alike)):  # in another session
            remember(self._recorded_as, given, found.session)
        return None if found in self._played and call.method in _MAKERS else found

    async def answer(self, inner: Callable[[MethodCall], Awaitable[Any]], call: MethodCall) -> Any:
        """Answer a native call as it was answered, and play the frames that it set off."""
        if reacted := self._reactions.pop(call.method, None):
            reacted.set()
        if call.method == "gateway.ping":
            return await inner(call)
        if (found := self._find(call)) is None:
            self.miss(call.method)
            return await inner(call)
        self.answered += 1
        if call.method in _ALSO_RUN:
            with suppress(RpcError):
                await inner(call)
        ids = {found.session: call.optional_text("session_id")}
        if found in self._played:
            requests = (
                step for step in (*found.before, *found.after) if isinstance(step, dict) and "id" in step
            )
            ids |= {str(step["id"]): f"srq-{call.env.ids.hex(12)}" for step in requests}
        ids = {old: new for old, new in ids.items() if old != new}
        self._played.add(found)
        reply = _mapped(found.reply, ids)
        result = as_object(reply.get("result"))
        if "epoch" in result:
            reply = reply | {"result": result | {"epoch": call.gateway.epoch}}
        session = _open(call, result) if call.method in OPENERS and result else call.optional_session()
        if session and call.method == "prompt.submit":
            session.attach(call.connection)
        self._start(
            call,
            session,
            [_mapped(step, ids) for step in found.before],
            [found] * bool(found.after) + [_mapped(step, ids) for step in found.after],
        )
        if "error" in reply:
            error = as_object(reply["error"])
            raise RpcError(error.get("code", -32603), error.get("message", ""), error.get("data"))
        return reply.get("result")

    def _start(self, call: MethodCall, session: Session | None, before: list[Any], after: list[Any]) -> None:
        name = session.id if session else ""
        earlier = self._playing.get(name)
        if earlier and call.method in ("session.interrupt", "session.close"):
            earlier.cancel()
        early = [] if earlier else list(takewhile(lambda step: isinstance(step, dict), before))
        for frame in early:
            self._send(call.connection, frame)
        if steps := before[len(early) :] + after:
            task = call.env.spawn(self._play(call.connection, steps, earlier))
            if session:
                self._playing[name] = task
                task.add_done_callback(lambda _: self._playing.get(name) is task and self._playing.pop(name))

    async def _play(
        self, connection: Connection, steps: list[Any], earlier: asyncio.Task[None] | None
    ) -> None:
        if earlier:
            try:
                await asyncio.wait([earlier])
            finally:
                earlier.cancel()
        for count, step in enumerate(steps, 1):
            if isinstance(step, dict):
                self._send(connection, step)
            elif isinstance(step, ScriptedCall):
                await self._pause_after(step)
            elif waited := self._answers.get(step.id):
                given = await waited
                if None not in (given, step.result) and _differ(given, step.result):
                    self.miss("another answer to a server request")
            if count % _BURST == 0:
                await asyncio.sleep(0.001)

    async def _pause_after(self, call: ScriptedCall) -> None:
        """Let the client take in a reply before the events, or it would meet a race that was not recorded."""
        if not call.reaction:
            return await asyncio.sleep(min(call.pause, _PAUSE_SECONDS))
        reacted = self._reactions.setdefault(call.reaction, asyncio.Event())
        with suppress(TimeoutError):
            await asyncio.wait_for(reacted.wait(), min(call.pause, _REACTION_SECONDS))

    def _send(self, connection: Connection, frame: Frame) -> None:
        params = as_object(frame.get("params"))
        session = connection.gateway.sessions.get(str(params.get("session_id")))
        if "id" in frame:
            remember(self._requests, str(frame["id"]), frame)
            remember(self._answers, str(frame["id"]), asyncio.get_running_loop().create_future())
        if session and "seq" in params:  # numbered anew, so that session.events.since agrees
            session.emit(str(params.get("type")), params.get("payload"))
        else:
            (session or connection).send(frame)

    def hear(self, frame: Any) -> None:
        """Take note of a frame of the client, which may answer a recorded server request."""
        if self._requests and isinstance(frame, dict) and (answer := answer_in(frame, self._requests)):
            del self._requests[answer.id]
            if (waited := self._answers.get(answer.id)) and not waited.done():
                waited.set_result(answer.result)


def _differ(given: Any, recorded: Any) -> bool:
    """Compare the answers of an approval or a question. Others may be masked."""
    return any(
        as_object(given).get(key) != as_object(recorded).get(key) for key in ("choice", "answer", "answers")
    )


def _mapped(value: Any, ids: dict[str, str]) -> Any:
    """Return a frame, or a part of one, with other ids."""
    if not ids:
        return value
    if isinstance(value, Answered):
        return Answered(ids.get(value.id, value.id), value.result)
    if isinstance(value, dict):
        return {key: _mapped(child, ids) for key, child in value.items()}
    if isinstance(value, list):
        return [_mapped(child, ids) for child in value]
    return ids.get(value, value) if isinstance(value, str) else value


def _open(call: MethodCall, result: Frame) -> Session:
    """Give the mock a session under the recorded ids, to take the calls that were not recorded."""
    gateway, live = call.gateway, str(result.get("session_id"))
    if session := gateway.sessions.get(live):
        session.attach(call.connection)
        return session
    stored = gateway.new_stored(gateway.home.default)
    stored.id = str(result.get("stored_session_id") or result.get("session_key") or stored.id)
    if before := gateway.session_of(stored.id):
        before.close()
    session = gateway.open_session(stored, call.connection)
    gateway.sessions[live] = gateway.sessions.pop(session.id)
    session.id = live
    return session


async def _events(exchange: ScriptedExchange) -> AsyncGenerator[bytes, None]:
    for item in exchange.events:
        chunk = server_sent_event(
            item.data, id=item.id, event=None if item.event == "message" else item.event
        )
        if isinstance(item.data, str):  # such as [DONE], which is not JSON
            chunk = chunk.replace(orjson.dumps(item.data), item.data.replace("\n", "\ndata: ").encode())
        yield chunk
    if not exchange.ended:
        await asyncio.Event().wait()


def replay_summary(replayers: Iterable[Replayer]) -> str:
    """Return a line that says how much of the client's traffic a recording answered."""
    answered, missed = 0, Counter[str]()
    for replayer in replayers:
        answered += replayer.answered
        missed += replayer.missed
    names = ", ".join(f"{name} ({count})" for name, count in missed.most_common(10))
    return (
        f"replay: {answered} answered from the recording, {missed.total()} not recorded"
        + f": {names}" * bool(names)
    )
