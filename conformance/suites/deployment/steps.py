"""What the checks of every environment share. A step is a function under `@once`."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ...clients.http_response import HttpResponse
from ...clients.rpc_connection import RpcConnection
from ...clients.target import Target
from ...engine.check import Blocked, Failed
from ...engine.once import Once
from ...engine.waiting import poll
from ...safety.fields import dig
from .setup import Setup

POLL_SECONDS = 0.1
T = TypeVar("T")


class Deployment:
    """What the checks of one environment are given."""

    def __init__(self, target: Target, setup: Setup) -> None:
        self.target = target
        self.setup = setup
        self.http = target.http
        self.shared = Once(shielded=False)  # a step that outlived its check would overlap the next

    @property
    def patience(self) -> float:
        """The seconds to wait for what a check needs and does not judge."""
        return max(self.setup.settle, self.target.timeout)

    async def settled(
        self, look: Callable[[], Awaitable[T]], holds: Callable[[T], object], seconds: float | None = None
    ) -> T:
        """Look until something holds or `--settle` is over, and return the last sight either way."""
        return await poll(look, holds, seconds or self.setup.settle, every=POLL_SECONDS)

    async def send(self, path: dict[str, str], method: str, **params: Any) -> HttpResponse:
        frame = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await self.http.call("invokeHermesRpc", path, json=frame)

    async def rpc(self, path: dict[str, str], method: str, **params: Any) -> dict[str, Any]:
        """The result of a native call in a profile."""
        reply = (await self.send(path, method, **params)).expect_ok()
        reply.require(isinstance(dig(reply.json, "result"), dict), f"a result of {method}", reply.text)
        self.target.state.coverage.method(method, True)
        return reply["result"]

    async def first_event(self, client: RpcConnection) -> None:
        """Wait for a new session's `session.info`, or its `error` if it has no model. Notes the version."""
        async with client.gateway.session(client) as session:
            event = await client.wait(
                lambda frame: dig(frame, "params", "session_id") == session.id, "an event of the session"
            )
        if version := dig(event, "params", "payload", "version"):
            self.target.components["Hermes"] = str(version)


async def need(earlier: Awaitable[T]) -> T:
    """The result of a step that another check judges: its failure only blocks this one."""
    try:
        return await earlier
    except Failed as failure:
        raise Blocked(f"an earlier step failed: {failure}") from failure


def require(condition: object, expected: str, observed: object) -> None:
    """Fail unless the condition holds."""
    if not condition:
        raise Failed(expected, str(observed))


def same(what: str, expected: object, observed: object) -> None:
    """Fail unless the two values are equal."""
    require(expected == observed, f"{what} to be {expected!r}", repr(observed))
