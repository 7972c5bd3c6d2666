"""A mock gateway that stands behind one external instance, and records what the target sends it."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing, suppress
from functools import cached_property
from typing import Any

import orjson

from ...mocks.core.messages import Request, Response, Socket
from ...mocks.core.registry import resolved
from ...mocks.core.settings import Settings
from ...mocks.gateway import Dashboard, Gateway, Profile, Session
from ...mocks.mock import Mock

Frame = dict[str, Any]
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class GatewayDouble:
    """A recording gateway. Its mock is built when first needed, since most instances are never dialled."""

    def __init__(self, origin: str, token: str, settings: Settings, stack: AsyncExitStack) -> None:
        self.endpoint = f"ws{origin.removeprefix('http')}/api/ws"
        self.token = token
        self.frames: list[Frame] = []  # from the target, on any socket, in order
        self.requests: list[Request] = []  # its handshakes and dashboard calls
        self.sockets: list[Socket] = []  # those that are open
        self.was_cut_off = False  # its sockets were closed on purpose
        self._earlier: set[str] = set()  # the profiles that were made before the last reset
        self._settings = settings
        self._stack = stack
        self._answers: dict[str, Callable[[Frame], Any]] = {}
        self._http: Callable[[Request], Any] = lambda _: None

    @cached_property
    def _mock(self) -> Mock:
        mock = Mock(self._settings)
        self._stack.push_async_exit(mock)
        return mock

    @property
    def _gateway(self) -> Gateway:
        return self._mock.gateway

    @property
    def dashboard(self) -> Dashboard:
        return self._gateway.dashboard

    @property
    def runtime(self) -> dict[str, Any]:
        """The `runtime` of an instance that adopts it."""
        authorization = {"scheme": "bearer", "token": self.token}
        return {"kind": "external", "endpoint": self.endpoint, "authorization": authorization}

    @property
    def profiles(self) -> Mapping[str, Profile]:
        return {name: home for name, home in self._gateway.home.profiles.items() if name not in self._earlier}

    @property
    def sessions(self) -> Mapping[str, Session]:
        """The live sessions, by their live ids."""
        live = self._gateway.sessions
        return {id: session for id, session in live.items() if session.profile.name not in self._earlier}

    def profile(self, name: str) -> Profile | None:
        return self._gateway.home.find(name)

    def live_session(self, stored_id: str) -> Session | None:
        return self._gateway.session_of(stored_id)

    def restart(self) -> None:
        """Lose all that is not stored."""
        self.was_cut_off = True
        self._gateway.restart()

    async def reset(self) -> None:
        """Forget what was recorded and scripted, and hide the profiles and sessions that were made so far."""
        for session in self.sessions.values():
            if session.turn:
                await self.call("session.interrupt", {"session_id": session.id})
        self._earlier |= self.profiles.keys() - {"default"}
        self._answers, self._http = {}, lambda _: None
        self.frames.clear()
        self.requests.clear()
        self.dashboard.forget_logins()

    def script(self, prompt: str, steps: list[Any]) -> None:
        """Answer a prompt with these steps."""
        self._mock.model.scripts.add({"match": prompt, "steps": steps})

    def release(self, hold: str) -> None:
        """Let the turns that wait at a hold go on."""
        self._mock.model.scripts.release(hold)

    async def call(self, method: str, params: Frame) -> Any:
        """Return the result of a call that the target does not see."""
        with closing(self._gateway.connect(lambda _: None)) as connection:
            return await connection.call(method, params)

    async def post(self, url: str, body: Any, headers: dict[str, str]) -> None:
        """Send JSON to the target, as a gateway calls its tool bridge."""
        await self._mock.env.outbound.request("POST", url, json=body, headers=headers)

    def calls(self, method: str) -> list[Any]:
        """The params of each call of a method."""
        return [frame.get("params") for frame in self.frames if frame.get("method") == method]

    def answer(self, method: str, reply: Callable[[Frame], Any] | Frame | None) -> None:
        """Answer a method with `{"result": ...}` or `{"error": ...}`; None gives it back to the gateway.

        A function, plain or async, gets the frame and returns the same, or `{}` to say nothing.
        """
        self._answers[method] = reply if callable(reply) else lambda _: reply

    def answer_http(self, reply: Callable[[Request], Any]) -> None:
        """Answer dashboard calls with the `Response` of a function; its None leaves one to the gateway."""
        self._http = reply

    async def drop(self, code: int = 1012) -> None:
        """Close the target's sockets, as a gateway that restarts does."""
        self.was_cut_off = True
        for socket in list(self.sockets):
            await socket.close(code)

    async def handle(self, request: Request) -> Response:
        self.requests.append(request)
        return await resolved(self._http(request)) or self.dashboard.handle(request, request.path)

    async def open_socket(self, request: Request, socket: Socket) -> None:
        self.requests.append(request)
        self.sockets.append(socket)
        try:
            await self._mock.open_socket(request, _Tapped(socket, self))
        finally:
            self.sockets.remove(socket)

    async def intercept(self, text: str | bytes, socket: Socket) -> bool:
        """Record a frame, and say whether a scripted answer has dealt with it."""
        frame = None
        with suppress(ValueError):
            frame = orjson.loads(text)
        if not isinstance(frame, dict):
            return False
        self.frames.append(frame)
        scripted = self._answers.get(str(frame.get("method")))
        reply = await resolved(scripted(frame)) if scripted else None
        if reply:
            await socket.send(orjson.dumps({"jsonrpc": "2.0", "id": frame.get("id")} | reply).decode())
        return reply is not None


def _readable(text: str | bytes) -> str | bytes:
    """Hermes reads half a surrogate pair. The mock's parser does not, and would leave the call unanswered."""
    if isinstance(text, str) and _SURROGATE_ESCAPE.search(text):
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
    return text


class _Tapped:
    """A socket whose incoming frames pass the double first."""

    def __init__(self, socket: Socket, double: GatewayDouble) -> None:
        self._socket, self._double = socket, double

    async def accept(self) -> None:
        await self._socket.accept()

    async def receive(self) -> str | bytes | None:
        while (text := await self._socket.receive()) is not None:
            text = _readable(text)
            if not await self._double.intercept(text, self._socket):
                break
        return text

    async def send(self, text: str) -> None:
        await self._socket.send(text)

    async def close(self, code: int = 1000) -> None:
        await self._socket.close(code)
