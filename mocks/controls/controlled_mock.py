"""A mock that records and checks each client call, and applies stubs and faults to it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from random import Random
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary

import orjson

from ...contracts import InputError, Operation
from ..control_plane.auth import authenticate
from ..control_plane.providers import Simulated
from ..core.environment import Environment, log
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
from ..core.registry import Override
from ..core.routing import SOCKET
from ..core.settings import Settings
from ..gateway import (
    RESTARTING,
    Connection,
    Dashboard,
    Gateway,
    MethodCall,
    RpcError,
    answer_call,
    send_frame,
)
from ..gateway.dashboard.cors import cors_headers
from ..gateway.rpc.connection import ready_payload
from ..mock import Mock
from .client_conduct import ConnectionConduct, as_object
from .client_rules import ClientViolations
from .journal import MAX_ENTRIES, Journal, RecordedCall, arguments_of, kept, parsed, route_arguments
from .socket_trouble import SocketTrouble
from .stubs import EVERY_CALL, Fault, Moment, Stub, routes_of, take

if TYPE_CHECKING:
    from .replay import Replayer

# Which native calls are the client's own, not the control plane's: all on a socket, one through /rpc.
# It is "" during a client's other requests, and None when no client is being served.
_clients_method: ContextVar[str | None] = ContextVar("clients_method", default=None)


def serve_no_client() -> None:
    """Keep what the current task does next out of the journals, whatever request it served before."""
    _clients_method.set(None)


class _TappedEnvironment(Environment):
    mock: "ControlledMock"  # for the taps alone

    def explain(self, reason: str) -> None:
        self.mock.reasons.append(reason)
        log.warning("%s", self.mock.journal.redactor().text(reason))


async def _tap_call(inner: Callable[[MethodCall], Awaitable[Any]], call: MethodCall) -> Any:
    mock = cast(_TappedEnvironment, call.env).mock
    intercepted = mock.stubs or mock.faults
    if (clients_method := _clients_method.get()) is None:
        return await (mock.intercept_call(inner, call, (call.method,)) if intercepted else inner(call))
    by_client = clients_method in (EVERY_CALL, call.method)
    journal = mock.journal if by_client else mock.native_journal
    names = (call.method, EVERY_CALL) if by_client else (call.method,)
    if mock.replayer and clients_method == EVERY_CALL:
        inner = partial(mock.replayer.answer, inner)
    entry = journal.add(RecordedCall(journal, call.method[:200], kept(orjson.dumps(call.params))))
    try:
        result = await (mock.intercept_call(inner, call, names) if intercepted else inner(call))
        entry.status, entry.answer = 0, kept(orjson.dumps(result))
        return result
    except RpcError as error:
        entry.status, entry.answer = error.code, kept(orjson.dumps(error.frame(None)["error"]))
        raise
    finally:
        if by_client and call.method in mock.env.contracts.methods:
            mock.client.saw(call.method, entry.status == 0)


def _tap_frame(inner: Callable[[Connection, Any], None], connection: Connection, frame: Any) -> None:
    inner(connection, frame)
    if isinstance(frame, dict) and frame.get("method") == "event":
        closing = cast(_TappedEnvironment, connection.env).mock.closing
        if closing and connection in closing:
            closing[connection] -= 1
            if closing[connection] <= 0:
                connection.close(RESTARTING)


def _tap_ready(inner: Callable[[Connection], Any], connection: Connection) -> Any:
    replayer = cast(_TappedEnvironment, connection.env).mock.replayer
    if replayer and replayer.script.ready and _clients_method.get() == EVERY_CALL:
        return replayer.script.ready | {"replay_epoch": connection.gateway.epoch}
    return inner(connection)


def _tap_dashboard(
    inner: Callable[..., Response], dashboard: Dashboard, request: Request, path: str
) -> Response:
    response, outcomes = (
        inner(dashboard, request, path),
        cast(_TappedEnvironment, dashboard.env).mock.next_logins,
    )
    if outcomes and path.endswith("/start") and response.status == 200:
        getattr(dashboard, outcomes.pop(0))()
    return response


_TAPS = [
    (answer_call, _tap_call),
    (send_frame, _tap_frame),
    (ready_payload, _tap_ready),
    (Dashboard.answer, _tap_dashboard),
]


class ControlledMock(Mock):
    """A mock with a journal, client rules, stubs and faults."""

    environment_type = _TappedEnvironment
    taps = (Override("taps", "tap", "", (), "", _TAPS),)

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__(settings)
        cast(_TappedEnvironment, self.env).mock = self
        secrets = (*self.env.settings.tokens, *self.env.settings.secrets.values())
        self.journal = Journal(secrets)
        self.native_journal = Journal(secrets)  # apart, so that its many polls push out no call of the client
        self.reasons: deque[str] = deque(maxlen=MAX_ENTRIES)
        self.client = ClientViolations(self.env.contracts)
        self.replayer: Replayer | None = None
        self.stubs: list[Stub] = []
        self.stub_error: Exception | None = None  # the first that the function of a stub raised
        self.faults: list[Fault] = []
        self.added_methods: set[str] = set()  # outside the catalog, but stubbed
        self.added_routes: set[str] = set()  # each that was ever stubbed
        self.next_logins: list[str] = []  # the outcome of each
        self.closing: WeakKeyDictionary[Connection, int] = WeakKeyDictionary()  # events until it is closed
        self.arranged: dict[str, Any] = {}  # the owner and ids of the latest instance and profile
        self._random = Random(self.env.settings.seed)
        self.trouble = SocketTrouble(self._random)
        self._strict = all(item.kind == "tap" for item in self.env.behaviour.active)

    @property
    def gateways(self) -> dict[str | None, Gateway]:
        """The mock's own gateway, under None, and that of each simulated instance, under its id."""
        simulated = {item for item in self.plane.providers.values() if isinstance(item, Simulated)}
        return {None: self.gateway} | {id: item.gateway(id) for item in simulated for id in item.tokens}

    def gateway_of(self, instance_id: str | None) -> Gateway:
        """Return a simulated instance's gateway, or the mock's own for None."""
        if (gateway := self.gateways.get(instance_id)) is None:
            raise InputError(f"no simulated instance has the id {instance_id!r}")
        return gateway

    def unused_scripts(self) -> list[str]:
        """Say of each script that still waits for its one turn why it does."""
        return [
            "a script is unused: no turn took it"
            + (f"; it needs a prompt that contains {script.match!r}" if script.match else "")
            for script in self.model.scripts.waiting
            if not script.repeat
        ]

    def unmet(self) -> list[str]:
        """Name each stub and fault that no call or event has fitted."""
        return [
            f"a {'stub' if isinstance(item, Stub) else 'fault'} of {item.target} was never met"
            + (f"; it needs {self.journal.redactor().value(item.match)}" if item.match else "")
            for item in (*self.stubs, *self.faults, *self.trouble.waiting)
            if not item.met
        ]

    async def __aexit__(self, *_: object) -> None:
        for reason in dict.fromkeys(self.unused_scripts()):
            self.env.explain(reason)
        await super().__aexit__()

    async def handle(self, request: Request) -> Response:
        found = target, path_params, allowed = self.router.find(request.method, request.path)
        operation = target if isinstance(target, Operation) else None
        name = operation.id if operation else f"{request.method} {request.path[:200]}"
        self.client.heard = True
        sent = kept(request.body)
        remembered = request if sent is request.body else replace(request, body=b"")
        entry = self.journal.add(RecordedCall(self.journal, name, sent, remembered, operation, path_params))
        intercepted = bool(self.stubs or self.faults or self.replayer)
        routes = routes_of(request, (*self.stubs, *self.faults)) if intercepted else {}
        for route, named in routes.items():
            path_params = named | path_params
            entry.route, entry.path_params = route, path_params
        if target is None and not routes_of(request, self.stubs):
            self.client.flag("unknown-route", name, "is in none of the contracts")
        elif operation is None:
            self.client.conduct.fetched(request.path)
        _clients_method.set((name == "invokeHermesRpc" and self.client.relayed_call(request)) or "")
        try:
            if operation and intercepted:
                answer = partial(self.respond, request, *found)
                if self.replayer:
                    answer = partial(self._replayed, self.replayer, name, request, answer)
                arguments = partial(arguments_of, operation, request, path_params)
                response = await self._intercept_request(answer, (name, *routes, EVERY_CALL), arguments)
            elif routes:
                answer = partial(self.respond, request, *found)
                arguments = partial(route_arguments, request, path_params)
                response = await self._intercept_request(answer, (*routes,), arguments)
                response.headers |= cors_headers(self.env, request)
            else:
                response = await self.respond(request, target, path_params, allowed)
            if response.stream is None:
                response.raw = response.content
                entry.answer = kept(response.raw)
            entry.status = response.status
            return response
        finally:
            if operation:
                # A strict mock has just validated what it accepts.
                valid = self._strict and not intercepted and entry.status is not None and entry.status < 400
                self.client.exchange(operation, request, path_params, entry.status, valid=valid)

    def recorded(self, socket: Socket, relayed: bool = False) -> Socket:
        _clients_method.set(EVERY_CALL)
        return self.trouble.wrap(
            _RecordedSocket(self, socket, ConnectionConduct(self.client.conduct, relayed))
        )

    async def open_socket(self, request: Request, socket: Socket) -> None:
        relayed = "profileId" in self.router.find(SOCKET, request.path)[1]
        await super().open_socket(request, self.recorded(socket, relayed))

    async def _replayed(
        self, replayer: "Replayer", name: str, request: Request, answer: Callable[[], Awaitable[Response]]
    ) -> Response:
        try:
            authenticate(self.plane, request)
        except Problem:
            return await answer()
        return replayer.response(name, request) or await answer()

    async def _intercept_request(
        self, answer: Callable[[], Awaitable[Response]], names: tuple[str, ...], arguments: Callable[[], Any]
    ) -> Response:
        fault = take(self.faults, names, arguments, self._random) or Fault(target=names[0])
        if await self._apply_fault(fault, "before"):
            raise Dropped
        if fault.status:
            headers = {} if fault.retry_after is None else {"retry-after": str(fault.retry_after)}
            title = next((item.phrase for item in HTTPStatus if item == fault.status), "Error")
            retryable = fault.status in (429, 502, 503, 504)
            return Problem(
                fault.status, title, fault.message, headers=headers, retryable=retryable
            ).response()
        stub = take(self.stubs, names, arguments, self._random)
        try:
            response = _stubbed(stub, await self._reply_of(stub, arguments)) if stub else await answer()
        except _StubFailed as failure:
            return Problem(500, "Internal server error", str(failure)).response()
        if await self._apply_fault(fault, "after"):
            raise Dropped
        if response.stream and (fault.cut_after, fault.stall_after) != (None, None):
            response.stream = _broken(response.stream, fault)
        return response

    async def intercept_call(
        self,
        inner: Callable[[MethodCall], Awaitable[Any]],
        call: MethodCall,
        names: tuple[str, ...],
    ) -> Any:
        """Answer a native call, applying the stubs and faults."""
        fault = take(self.faults, names, lambda: call.params, self._random) or Fault(target=call.method)
        if await self._apply_fault(fault, "before"):
            raise _hung_up(call)
        if fault.error is not None:
            raise RpcError(fault.error, fault.message)
        if fault.close_after:
            self.closing[call.connection] = fault.close_after
        stub = take(self.stubs, names, lambda: call.params, self._random)
        try:
            result = (
                orjson.loads(await self._reply_of(stub, lambda: call.params)) if stub else await inner(call)
            )
        except _StubFailed as failure:
            raise RpcError(-32603, str(failure)) from None
        if await self._apply_fault(fault, "after"):
            raise _hung_up(call)
        return result

    async def _reply_of(self, stub: Stub, arguments: Callable[[], Any]) -> bytes:
        try:
            return stub.reply if isinstance(stub.reply, bytes) else await stub.reply(arguments())
        except Exception as error:
            self.stub_error = self.stub_error or error
            raise _StubFailed(f"the stub of {stub.target} failed: {type(error).__name__}") from None

    async def _apply_fault(self, fault: Fault, moment: Moment) -> bool:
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


class _StubFailed(Exception):
    pass


def _hung_up(call: MethodCall) -> RpcError:
    call.connection.close(RESTARTING)
    return RpcError(-32603, "the connection was dropped")


def _stubbed(stub: Stub, reply: bytes) -> Response:
    async def events() -> AsyncGenerator[bytes, None]:
        for item in orjson.loads(reply):
            yield server_sent_event(item)

    if stub.media_type == EVENT_STREAM:
        return event_stream(events())
    return Response(stub.status, None, stub.media_type, dict(stub.headers), reply)


async def _broken(chunks: AsyncGenerator[bytes, None], fault: Fault) -> AsyncGenerator[bytes, None]:
    """Yield a stream that is cut, or stalls, after some events."""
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


class _RecordedSocket:
    """A socket whose frames are recorded and checked."""

    def __init__(self, mock: ControlledMock, socket: Socket, conduct: ConnectionConduct) -> None:
        self._conduct, self._replayer = conduct, mock.replayer
        self._frames, self._client, self._socket = mock.journal.frames, mock.client, socket

    async def accept(self) -> None:
        await self._socket.accept()

    async def receive(self) -> str | bytes | None:
        text = await self._socket.receive()
        if text is not None:
            self._frames.append(("client", kept(text)))
            for frame in self._client.client_frame(text, self._conduct):
                if self._replayer:
                    self._replayer.hear(frame)
        else:
            self._conduct.closed(by_client=True)
        return text

    async def send(self, text: str) -> None:
        self._frames.append(("server", kept(text)))
        if self._conduct.awaited or '"srq-' in text or '"gateway.ready"' in text:  # parsing all would be slow
            frames = parsed(text)
            for frame in frames if isinstance(frames, list) else [frames]:
                self._conduct.received(as_object(frame))
        await self._socket.send(text)

    async def close(self, code: int = 1000) -> None:
        self._conduct.closed(by_client=False)
        await self._socket.close(code)
