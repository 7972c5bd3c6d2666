"""A mock with a test's hands on it: each client call is journalled, judged, and met by stubs and faults."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from random import Random
from typing import Any, cast
from weakref import WeakKeyDictionary

import orjson

from ...contracts import Operation
from .. import gateway
from ..control_plane.providers import Simulated
from ..core.messages import (
    EVENT_STREAM,
    Dropped,
    Problem,
    Request,
    Response,
    Socket,
    event_stream,
    server_sent_event,
)
from ..core.registry import SOCKET, Override
from ..core.settings import Settings
from ..gateway import RESTARTING, Connection, Gateway, RpcError, answer_call, send_frame
from ..mock import Mock
from .client_rules import ClientViolations
from .journal import Journal, RecordedCall, arguments_of, kept, parsed
from .stubs import EVERY_CALL, Fault, Moment, Stub, take

# Which native calls are the client's own, not the control plane's: all on a socket, one through /rpc.
_clients_method: ContextVar[str | None] = ContextVar("clients_method", default=None)


async def _tap_call(inner: Callable[[gateway.MethodCall], Awaitable[Any]], call: gateway.MethodCall) -> Any:
    mock = cast(ControlledMock, call.env)
    planned = mock.stubs or mock.faults
    if _clients_method.get() not in (EVERY_CALL, call.method):
        return await (mock.answer(inner, call, (call.method,)) if planned else inner(call))
    entry = mock.journal.add(RecordedCall(mock.journal, call.method[:200], kept(orjson.dumps(call.params))))
    try:
        result = await (mock.answer(inner, call, (call.method, EVERY_CALL)) if planned else inner(call))
        entry.status, entry.answer = 0, kept(orjson.dumps(result))
        return result
    except RpcError as error:
        entry.status, entry.answer = error.code, kept(orjson.dumps(error.frame(None)["error"]))
        raise
    finally:
        if call.method in mock.env.contracts.methods:
            mock.judge.saw(call.method, entry.status == 0)


def _tap_frame(inner: Callable[[Connection, Any], None], connection: Connection, frame: Any) -> None:
    inner(connection, frame)
    closing = cast(ControlledMock, connection.env).closing
    if closing and connection in closing and isinstance(frame, dict) and frame.get("method") == "event":
        closing[connection] -= 1
        if closing[connection] <= 0:
            connection.close(RESTARTING)


class ControlledMock(Mock):
    taps = (Override("taps", "tap", "", (), "", [(answer_call, _tap_call), (send_frame, _tap_frame)]),)

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__(settings)
        self.journal = Journal((*self.env.settings.tokens, *self.env.settings.secrets.values()))
        self.judge = ClientViolations(self.env.contracts)
        self.stubs: list[Stub] = []
        self.faults: list[Fault] = []
        self.closing: WeakKeyDictionary[Connection, int] = WeakKeyDictionary()  # events until it is closed
        self.arranged: dict[str, Any] = {}  # the owner and ids of the latest instance and profile
        self._random = Random(self.env.settings.seed)
        self._strict = all(item.kind == "tap" for item in self.env.behaviour.active)

    @property
    def gateways(self) -> dict[str | None, Gateway]:
        """The mock's own gateway, under None, and that of each simulated instance, under its id."""
        simulated = {item for item in self.plane.providers.values() if isinstance(item, Simulated)}
        return {None: self.gateway} | {id: item.gateway(id) for item in simulated for id in item.tokens}

    async def handle(self, request: Request) -> Response:
        found = target, path_params, _ = self.router.find(request.method, request.path)
        operation = target if isinstance(target, Operation) else None
        name = operation.id if operation else f"{request.method} {request.path[:200]}"
        sent = kept(request.body)
        remembered = request if sent is request.body else replace(request, body=b"")
        entry = self.journal.add(RecordedCall(self.journal, name, sent, remembered, operation, path_params))
        if target is None:
            self.judge.flag("unknown-route", name, "is in none of the contracts")
        _clients_method.set(self._judge_relayed(request) if name == "invokeHermesRpc" else None)
        planned = bool(self.stubs or self.faults)
        try:
            answer = partial(self.respond, request, *found)
            arguments = partial(arguments_of, operation, request, path_params) if operation else dict
            response = await (self._meet(answer, name, arguments) if planned and operation else answer())
            if response.stream is None:
                response.raw = response.content
                entry.answer = kept(response.raw)
            entry.status = response.status
            return response
        finally:
            if operation:
                succeeded = entry.status is not None and entry.status < 400
                for seen in (name, *operation.twins):
                    self.judge.saw(seen, succeeded)
                if request.body:
                    self.judge.media_type(operation, request)
                if planned or not (succeeded and self._strict):  # else the mock has just validated it
                    self.judge.request(operation, request, path_params)

    async def open_socket(self, request: Request, socket: Socket) -> None:
        _clients_method.set(EVERY_CALL)
        relayed = "profileId" in self.router.find(SOCKET, request.path)[1]
        await super().open_socket(request, _Watched(self, socket, relayed))

    def _judge_relayed(self, request: Request) -> str | None:
        body = parsed(request.body)
        if not isinstance(body, dict) or not isinstance(body.get("method"), str):
            return None
        self.judge.call(body["method"], body.get("params"), relayed=True)
        return body["method"]

    async def _meet(
        self, answer: Callable[[], Awaitable[Response]], name: str, arguments: Callable[[], Any]
    ) -> Response:
        fault = take(self.faults, (name, EVERY_CALL), arguments, self._random) or Fault(target=name)
        if await self._strike(fault, "before"):
            raise Dropped
        if fault.status:
            headers = {} if fault.retry_after is None else {"retry-after": str(fault.retry_after)}
            title = next((item.phrase for item in HTTPStatus if item == fault.status), "Error")
            retryable = fault.status in (429, 502, 503, 504)
            return Problem(
                fault.status, title, fault.message, headers=headers, retryable=retryable
            ).response()
        stub = take(self.stubs, (name,), arguments, self._random)
        response = _stubbed(stub) if stub else await answer()
        if await self._strike(fault, "after"):
            raise Dropped
        if response.stream and (fault.cut_after, fault.stall_after) != (None, None):
            response.stream = _broken(response.stream, fault)
        return response

    async def answer(
        self,
        inner: Callable[[gateway.MethodCall], Awaitable[Any]],
        call: gateway.MethodCall,
        names: tuple[str, ...],
    ) -> Any:
        """A native call, as the stubs and faults have it."""
        fault = take(self.faults, names, lambda: call.params, self._random) or Fault(target=call.method)
        if await self._strike(fault, "before"):
            raise _hung_up(call)
        if fault.error is not None:
            raise RpcError(fault.error, fault.message)
        if fault.close_after:
            self.closing[call.connection] = fault.close_after
        stub = take(self.stubs, names, lambda: call.params, self._random)
        result = orjson.loads(stub.reply) if stub else await inner(call)
        if await self._strike(fault, "after"):
            raise _hung_up(call)
        return result

    async def _strike(self, fault: Fault, moment: Moment) -> bool:
        """Do what a fault does at this moment, and say whether the connection drops."""
        if fault.delay and moment == "before":
            await self.env.clock.sleep(fault.delay)
        if moment in (fault.overflow_replay, fault.restart_gateway):
            for each in self.gateways.values():
                for session_id in list(each.sessions) if fault.overflow_replay == moment else ():
                    each.overflow_replay(session_id)
                if fault.restart_gateway == moment:
                    each.restart()
        return fault.drop == moment


def _hung_up(call: gateway.MethodCall) -> RpcError:
    call.connection.close(RESTARTING)
    return RpcError(-32603, "the connection was dropped")


def _stubbed(stub: Stub) -> Response:
    async def events() -> AsyncGenerator[bytes, None]:
        for item in orjson.loads(stub.reply):
            yield server_sent_event(item)

    if stub.media_type == EVENT_STREAM:
        return event_stream(events())
    return Response(stub.status, None, stub.media_type, dict(stub.headers), stub.reply)


async def _broken(chunks: AsyncGenerator[bytes, None], fault: Fault) -> AsyncGenerator[bytes, None]:
    """A stream that is cut, or stalls, after some events."""
    left = fault.stall_after if fault.cut_after is None else fault.cut_after
    async with aclosing(chunks):
        while left and (chunk := await anext(chunks, None)) is not None:
            for event in chunk.split(b"\n\n")[:-1]:
                if left:
                    left -= b"data:" in event
                    yield event + b"\n\n"
    if fault.cut_after is None:
        await asyncio.Event().wait()
    raise Dropped


class _Watched:
    """A socket whose frames go past the journal and the judge."""

    def __init__(self, mock: ControlledMock, socket: Socket, relayed: bool) -> None:
        self._relayed = relayed
        self._frames, self._judge, self._socket = mock.journal.frames, mock.judge, socket

    async def accept(self) -> None:
        await self._socket.accept()

    async def receive(self) -> str | bytes | None:
        text = await self._socket.receive()
        if text is not None:
            self._frames.append(("client", kept(text)))
            self._judge.client_frame(text, self._relayed)
        return text

    async def send(self, text: str) -> None:
        self._frames.append(("server", kept(text)))
        self._judge.server_frame(text)
        await self._socket.send(text)

    async def close(self, code: int = 1000) -> None:
        await self._socket.close(code)
