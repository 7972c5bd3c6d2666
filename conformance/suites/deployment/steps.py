"""Steps that several checks share: each is taken once, when the first check needs it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, TypeVar

from ...clients.http_response import HttpResponse
from ...clients.rpc_connection import RpcConnection
from ...clients.target import Target
from ...engine.check import Blocked, Failed, NotRun
from ...safety.fields import dig
from .setup import Setup

POLL_SECONDS = 0.1
T = TypeVar("T")
S = TypeVar("S", bound="Deployment")


class Deployment:
    """What the checks of one environment are given."""

    def __init__(self, target: Target, setup: Setup) -> None:
        self.target = target
        self.setup = setup
        self.http = target.http
        self.taken: dict[str, Any] = {}  # each step's result, or its exception

    @property
    def patience(self) -> float:
        """The seconds to wait for what a check needs and does not judge."""
        return max(self.setup.settle, self.target.timeout)

    async def settled(
        self, look: Callable[[], Awaitable[T]], holds: Callable[[T], object], seconds: float | None = None
    ) -> T:
        """Look until something holds or `--settle` is over, and return the last sight either way."""
        deadline = time.monotonic() + (seconds or self.setup.settle)
        while not holds(seen := await look()) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        return seen

    async def send(self, path: dict[str, str], method: str, **params: Any) -> HttpResponse:
        frame = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await self.http.call("invokeHermesRpc", path, json=frame)

    async def rpc(self, path: dict[str, str], method: str, **params: Any) -> dict[str, Any]:
        """The result of a native call in a profile."""
        reply = (await self.send(path, method, **params)).expect_ok()
        reply.require(isinstance(dig(reply.json, "result"), dict), f"a result of {method}", reply.text)
        self.target.coverage.method(method, True)
        return reply["result"]

    async def first_event(self, client: RpcConnection) -> None:
        """Wait for a new session's `session.info`, or its `error` if it has no model. Notes the version."""
        async with client.gateway.session(client) as session:
            event = await client.wait(
                lambda frame: dig(frame, "params", "session_id") == session.id, "an event of the session"
            )
        if version := dig(event, "params", "payload", "version"):
            self.target.components["Hermes"] = str(version)


def step(take: Callable[[S], Awaitable[T]]) -> Callable[[S], Coroutine[Any, Any, T]]:
    """Remember a method's outcome. Checks run one at a time, so it is never entered twice at once."""

    @wraps(take)
    async def once(scenario: S) -> T:
        name = take.__qualname__
        if name not in scenario.taken:
            try:
                scenario.taken[name] = await take(scenario)
            except (Failed, NotRun) as ending:
                scenario.taken[name] = ending
            except asyncio.CancelledError:
                scenario.taken[name] = Blocked("an earlier step did not finish", "--timeout")
                raise
        if isinstance(outcome := scenario.taken[name], Exception):
            raise outcome
        return outcome

    return once


async def need(earlier: Awaitable[T]) -> T:
    """The result of a step that another check judges: its failure only blocks this one."""
    try:
        return await earlier
    except Failed as failure:
        raise Blocked(f"an earlier step failed: {failure}") from failure


def require(condition: object, expected: str, observed: object) -> None:
    if not condition:
        raise Failed(expected, str(observed))


def same(what: str, expected: object, observed: object) -> None:
    require(expected == observed, f"{what} to be {expected!r}", repr(observed))
