"""A small blocking client of the gateway, for tests that have no client of their own."""

import json
import time
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Any

from ..gateway import Frame, RpcError

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection


class BlockingClient:
    """Calls methods and waits for events. A frame that comes early is kept until it is asked for."""

    def __init__(self, socket: "ClientConnection", timeout: float = 30) -> None:
        self.socket, self.timeout = socket, timeout
        self.unread: list[Frame] = []
        self._ids = count(1)

    def call(self, method: str, /, **params: Any) -> Any:
        """Return a method's result, or raise its `RpcError`."""
        id = next(self._ids)
        self._send(id=id, method=method, params=params)
        reply = self._take(
            f"reply to {method}", lambda frame: frame.get("id") == id and "method" not in frame
        )
        if "error" in reply:
            raise RpcError(**reply["error"])
        return reply["result"]

    def event(self, kind: str) -> Frame:
        """Return the next event of a type, with its `session_id` and `payload`."""
        return self._take(f"{kind} event", lambda frame: _name(frame) == kind and "id" not in frame)["params"]

    def answer(self, method: str, /, **result: Any) -> Frame:
        """Answer the gateway's next request of a kind, such as `approval`. Return its params."""
        request = self._take(f"{method} request", lambda frame: frame.get("method") == method)
        self._send(id=request["id"], result=result)
        return request["params"]

    def _send(self, **frame: Any) -> None:
        self.socket.send(json.dumps({"jsonrpc": "2.0", **frame}))

    def _take(self, what: str, wanted: Callable[[Frame], bool]) -> Frame:
        for at, frame in enumerate(self.unread):
            if wanted(frame):
                return self.unread.pop(at)
        deadline = time.monotonic() + self.timeout
        try:
            while not wanted(frame := json.loads(self.socket.recv(max(deadline - time.monotonic(), 0)))):
                self.unread.append(frame)
        except TimeoutError:
            others = ", ".join(dict.fromkeys(map(_name, self.unread))) or "nothing"
            raise TimeoutError(f"no {what} came in {self.timeout:g} s; unread: {others}") from None
        return frame


def _name(frame: Frame) -> str:
    return frame["params"]["type"] if frame.get("method") == "event" else frame.get("method", "a reply")
