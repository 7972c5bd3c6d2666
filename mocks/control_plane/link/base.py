"""What the control plane can ask of a runtime, however it is reached."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any, Protocol
from weakref import WeakSet, WeakValueDictionary

from ...core.environment import Environment
from ...core.messages import Response
from ...core.outbound import NotAllowed, OutboundError
from ...core.registry import rule
from ...gateway import Frame
from ..problems import Problem, unavailable
from .recorder import Recorder

CALL_SECONDS = 300


class Channel(Protocol):
    """One client's own connection to a gateway. A reader that falls far behind is cut off."""

    ready: Frame  # the `gateway.ready` event, which `receive` does not repeat

    async def send(self, frame: Frame) -> None: ...

    async def receive(self) -> Frame | None:
        """The next frame, or None once the channel is closed."""
        ...

    async def close(self) -> None: ...


class NativeError(Problem):
    """The gateway answered a call with an error."""

    def __init__(self, error: Frame) -> None:
        self.code: int = error["code"]
        client_fault = 4000 <= self.code < 5000 or self.code in (-32601, -32602)
        title = "Native Hermes rejected the request"
        super().__init__(422 if client_fault else 502, title, error["message"], nativeError=error)

    @property
    def body(self) -> Frame:
        return {key: value for key, value in super().body.items() if key != "retryable"}


def invalid_reply(detail: str) -> Problem:
    """Return the 502 for a reply that makes no sense."""
    return Problem(502, "Invalid runtime response", detail)


def outbound_problem(error: OutboundError) -> Problem:
    """Return the client's answer for a failed outbound call."""
    if isinstance(error, NotAllowed):
        return Problem(422, "Address not allowed", str(error))
    return unavailable(str(error))


class Link(ABC):
    """The way to one instance's gateway and dashboard."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.recorder = Recorder()
        self._channels: WeakSet[Channel] = WeakSet()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @abstractmethod
    async def _request(self, method: str, params: Any) -> Any: ...

    @abstractmethod
    async def _open(self) -> Channel: ...

    @abstractmethod
    async def dashboard(self, method: str, target: str) -> Response:
        """Call the runtime's dashboard API. `target` is a path with its query."""

    @rule
    async def request(self, method: str, params: Any) -> Frame:
        """One call, sent at most once. The reply is `{"result": …}` or `{"error": …}`."""
        reply = await self._request(method, params)
        match reply:
            case {"error": {"code": int(), "message": str()} as error}:
                return {"error": error}
            case {"result": result}:
                return {"result": result}
        raise invalid_reply(f"The reply to {method} has neither a result nor an error")

    async def call(self, method: str, /, **params: Any) -> Frame:
        """The result of a call, or its `NativeError`."""
        return result_of(await self.request(method, params), method)

    @rule
    async def open(self) -> Channel:
        channel = await self._open()
        self._channels.add(channel)
        return channel

    async def record(self, session: Frame, turns: int) -> None:
        """Have `recorder` hear the next turns of a session, given as the params that name it."""
        self.recorder.start(session["session_id"], turns)

    def lock(self, key: str) -> asyncio.Lock:
        """Keeps sequences of calls that share a key from interleaving."""
        return self._locks.setdefault(key, asyncio.Lock())

    async def close(self) -> None:
        await asyncio.gather(*(channel.close() for channel in list(self._channels)))


def request_frame(id: object, method: str, params: Any) -> Frame:
    """Return a JSON-RPC request."""
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def result_of(reply: Frame, method: str) -> Frame:
    """Return a reply's result, or raise its error."""
    match reply:
        case {"error": {"code": int(), "message": str()} as error}:
            raise NativeError(error)
        case {"result": dict() as result}:
            return result
    raise invalid_reply(f"The result of {method} is not an object")
