"""Links over the network: a gateway's own WebSocket, or the HTTP bridge in front of one."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson

from ....contracts import parse_json
from ...core.environment import Environment
from ...core.messages import Response, Socket
from ...core.outbound import OutboundError
from ...core.registry import rule
from ..problems import Problem, unavailable
from .base import CALL_SECONDS, Frame, Link, invalid_reply, outbound_problem, request_frame

READY_SECONDS = 10
_LOGIN_NEEDED = (302, 303, 307, 401, 403)


class SocketChannel:
    """A `Channel` over a WebSocket."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self.ready: Frame = {}

    async def send(self, frame: Frame) -> None:
        await self._socket.send(orjson.dumps(frame).decode())

    async def receive(self) -> Frame | None:
        while (text := await self._socket.receive()) is not None:
            with suppress(ValueError):
                if isinstance(frame := parse_json(text), dict):
                    return frame
        return None

    async def close(self) -> None:
        await self._socket.close()


@rule
def socket_failure(link: Link, error: OutboundError) -> Problem:
    """The answer when a gateway's socket cannot be opened, drops or falls silent."""
    return outbound_problem(error)


class RemoteLink(Link):
    """What the two network links share: credentials, HTTP calls and dialling."""

    def __init__(self, env: Environment, url: str, authorization: dict[str, Any]) -> None:
        super().__init__(env)
        self.url = url
        self.authorization = authorization
        self.token = authorization.get("token")
        self.headers: dict[str, str] = {"authorization": f"Bearer {self.token}"} if self.token else {}

    async def _http(self, method: str, url: str, json: Any = None, timeout: float = 30) -> Response:
        try:
            return await self.env.outbound.request(
                method, url, headers=self.headers, json=json, timeout=timeout
            )
        except OutboundError as error:
            raise outbound_problem(error) from None

    async def _dial(self, url: str, headers: dict[str, str]) -> SocketChannel:
        try:
            channel = SocketChannel(await self.env.outbound.connect(url, headers=headers))
        except OutboundError as error:
            raise socket_failure(self, error) from None
        try:
            with suppress(TimeoutError):
                match await asyncio.wait_for(channel.receive(), READY_SECONDS):
                    case {"method": "event", "params": {"type": "gateway.ready"}} as ready:
                        channel.ready = ready
        finally:
            if not channel.ready:
                await channel.close()
        if not channel.ready:
            raise socket_failure(self, OutboundError("the first frame was not gateway.ready"))
        return channel


class SocketLink(RemoteLink):
    """A link over one retained socket: Hermes drops a session soon after its last client leaves."""

    def __init__(self, env: Environment, url: str, authorization: dict[str, Any]) -> None:
        super().__init__(env, url, authorization)
        self._retained: tuple[SocketChannel, dict[str, asyncio.Future[Frame | None]]] | None = None
        self._password = authorization.get("scheme") == "dashboard_password"

    async def _request(self, method: str, params: Any) -> Frame:
        async with self.lock("socket"):
            if self._retained is None:
                self._retained = await self._open(), {}
                self.env.spawn(self._read(*self._retained))
            channel, waiting = self._retained
        id = self.env.ids.hex()
        waiter = waiting[id] = asyncio.get_running_loop().create_future()
        try:
            async with self.env.clock.timeout(CALL_SECONDS):
                await channel.send(request_frame(id, method, params))
                if reply := await waiter:
                    return reply
            reason = f"the socket closed before {method} was answered"
        except TimeoutError:
            reason = f"{method} was not answered within {CALL_SECONDS} s"
        finally:
            del waiting[id]
        raise socket_failure(self, OutboundError(reason))

    async def _read(self, channel: SocketChannel, waiting: dict[str, asyncio.Future[Frame | None]]) -> None:
        try:
            while (frame := await channel.receive()) is not None:
                self.recorder.hear(frame)
                waiter = waiting.get(str(frame.get("id")))
                if waiter and "method" not in frame and not waiter.done():
                    waiter.set_result(frame)
        finally:
            self._retained = None
            for waiter in waiting.values():
                if not waiter.done():
                    waiter.set_result(None)
            await channel.close()

    async def _open(self) -> SocketChannel:
        query = {}
        if self._password:
            query["ticket"] = await self._ticket()
        elif self.token:
            is_ticket = self.authorization.get("scheme") == "websocket_ticket"
            query["ticket" if is_ticket else "token"] = self.token
        separator = "&" if "?" in self.url else "?"
        return await self._dial(self.url + separator + urlencode(query) if query else self.url, {})

    async def _ticket(self) -> str:
        reply = await self.dashboard("POST", "/api/auth/ws-ticket")
        with suppress(ValueError):
            match reply.json():
                case {"ticket": str(ticket)}:
                    return ticket
        raise unavailable(f"no WebSocket ticket was issued (HTTP {reply.status})")

    async def dashboard(self, method: str, target: str) -> Response:
        parts = urlsplit(self.url)
        prefix = parts.path.removesuffix("/api/ws") if parts.path.endswith("/api/ws") else ""
        base = f"{parts.scheme.replace('ws', 'http')}://{parts.netloc}{prefix}"
        reply = await self._http(method, base + target)
        if self._password and reply.status in _LOGIN_NEEDED:
            credentials = {key: self.authorization.get(key, "") for key in ("username", "password")}
            login = await self._http(
                "POST", f"{base}/auth/password-login", {"provider": "basic"} | credentials
            )
            cookies = [line.partition(";")[0] for line in login.headers.get("set-cookie", "").splitlines()]
            self.headers = {"cookie": "; ".join(cookies)}
            reply = await self._http(method, base + target)
        return reply

    async def close(self) -> None:
        if self._retained:
            await self._retained[0].close()
        await super().close()


class BridgeLink(RemoteLink):
    """A link through the bridge, which retains the socket and takes one call to a POST."""

    async def record(self, session: Frame, turns: int) -> None:
        """A POST brings no events, so listen on a socket. Without one there is still the replay."""
        live_id = session["session_id"]
        listening = self.recorder.is_recording(live_id)
        await super().record(session, turns)
        if listening:
            return
        attached = asyncio.Event()
        self.env.spawn(self._listen(session, attached))
        with suppress(TimeoutError):
            await asyncio.wait_for(attached.wait(), READY_SECONDS)

    async def _listen(self, session: Frame, attached: asyncio.Event) -> None:
        params = session | {"omit_messages": True}
        try:
            with suppress(Problem):
                channel = await self.open()
                try:
                    await channel.send(request_frame("attach", "session.activate", params))
                    while self.recorder.is_recording(session["session_id"]) and (
                        frame := await channel.receive()
                    ):
                        self.recorder.hear(frame)
                        if frame.get("id") == "attach":
                            attached.set()
                finally:
                    await channel.close()
        finally:
            attached.set()

    async def _request(self, method: str, params: Any) -> Any:
        frame = request_frame(self.env.ids.hex(), method, params)
        reply = await self._http("POST", f"{self.url}/rpc", frame, CALL_SECONDS)
        if reply.status != 200:
            raise unavailable(f"the bridge answered HTTP {reply.status}")
        try:
            return reply.json()
        except ValueError:
            raise invalid_reply("The bridge did not answer with JSON") from None

    async def _open(self) -> SocketChannel:
        return await self._dial(f"ws{self.url.removeprefix('http')}/ws", self.headers)

    async def dashboard(self, method: str, target: str) -> Response:
        return await self._http(method, f"{self.url}/dashboard{target}")
