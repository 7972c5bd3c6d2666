"""Proving that the model behind a gateway is the suite's scripted one, and playing scripts on it."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import orjson

from ....contracts import InputError
from ...clients.gateway import GatewayClient, RunSession
from ...clients.rpc_connection import RpcConnection
from ...clients.rpc_response import Frame, RpcResponse
from ...clients.target import Target
from ...doubles.model import serve_model
from ...engine.check import Blocked, Excluded, Failed
from ...safety.fields import dig
from .under_test import gateway_of, socket_gateway, warm_up

KEY_VARIABLE = "HERMES_TESTKIT_MODEL_KEY"
UNLOCK = "--model-listen HOST:PORT"


def script(*steps: Any) -> str:
    """A prompt that tells the scripted model what to do."""
    return f"Conformance check. @script {orjson.dumps(steps).decode()}"


@dataclass
class ObservedTurn:
    """One prompt, and what its session has sent since."""

    client: RpcConnection
    session: RunSession
    start: int

    @classmethod
    async def submit(cls, client: RpcConnection, session: RunSession, prompt: str) -> "ObservedTurn":
        turn = cls(client, session, len(client.frames))
        text = client.gateway.target.allow_literal(prompt)
        (await client.call("prompt.submit", session.ids | {"text": text})).need()
        return turn

    @property
    def events(self) -> list[Frame]:
        return self.client.events(self.session.id, self.start)

    @property
    def kinds(self) -> list[str]:
        return [str(event.get("type")) for event in self.events]

    def payloads(self, kind: str) -> list[Any]:
        return [event.get("payload") for event in self.events if event.get("type") == kind]

    async def event(self, kind: str) -> Any:
        """The payload of the turn's first event of a kind."""
        return (await self.client.event(kind, self.session.id, self.start)).get("payload")

    async def request(self, method: str) -> Frame | None:
        """The turn's server request, or None if its tool ends without one."""

        def match(frame: Any) -> bool:
            ended = dig(frame, "params", "type") in ("tool.complete", "message.complete")
            ours = dig(frame, "params", "session_id") == self.session.id
            return ours and (ended or frame.get("method") == method)

        frame = await self.client.wait(match, f"the server request {method}", self.start)
        return frame if "id" in frame else None

    async def needed_request(self, method: str) -> Frame:
        if request := await self.request(method):
            return request
        raise Blocked(f"the gateway sent no {method} request; its settings may switch them off")

    async def end(self) -> Any:
        """The payload of `message.complete`."""
        return await self.event("message.complete")

    async def call(self, method: str, **params: Any) -> RpcResponse:
        """Call a method about the turn's session, which must succeed."""
        given = self.session.ids | self.client.gateway.target.allow_literal(params)
        return (await self.client.call(method, given)).expect_ok()

    async def idle(self) -> RpcResponse:
        """What `session.activate` shows once the turn has wound up."""
        return await self.client.gateway.target.poll(
            lambda: self.call("session.activate"),
            lambda now: now.get("running") is False,
            "the session to be idle after its turn",
        )

    def require(self, holds: object, expected: str, observed: str | None = None) -> None:
        if not holds:
            view = self.client.gateway.view
            kinds = ", ".join(dict.fromkeys(map(str, view(self.kinds, "type"))))
            raise Failed(expected, observed or f"the events {kinds}", exchange={"events": view(self.events)})


async def learn_model(target: Target) -> bool:
    """Whether the gateway's model plays scripts. Once this is known, the guard lets turns through."""
    return await target.once(_learn)


async def turn_gateway(target: Target) -> GatewayClient:
    """Return a gateway that may be prompted, whatever its model."""
    gateway = await socket_gateway(target)
    if not (await learn_model(target) or gateway.policy.allows("model")):
        raise Excluded("a turn spends tokens and runs tools", f"{UNLOCK}, or --allow model")
    return gateway


async def scripted_gateway(target: Target) -> GatewayClient:
    """Return a gateway whose model plays scripts, or exclude the check."""
    gateway = await socket_gateway(target)
    if not await learn_model(target):
        raise Excluded("it needs the scripted model behind the gateway", UNLOCK)
    return gateway


async def _learn(target: Target) -> bool:
    gateway = await gateway_of(target)
    rules = gateway.policy
    if rules.trust.scripted:
        return True
    if target.options.model_listen:
        await _host_model(gateway, *target.options.model_listen)
    elif not rules.allows("model"):
        return False
    before, rules.trust = rules.trust, replace(rules.trust, scripted=True)
    proven = False
    try:
        proven = await _plays_scripts(await socket_gateway(target))
    finally:
        rules.trust = replace(before, scripted=proven)
    if proven and gateway.path:
        target.state.guard.scripted.add(gateway.path["instanceId"])
    if target.options.model_listen and not proven:
        raise Blocked("the gateway knows the scripted model, but a prompt did not reach it")
    return proven


async def _plays_scripts(gateway: GatewayClient) -> bool:
    """A real model could imitate any scripted text, but not an HTTP error."""
    word = gateway.target.name("canary")
    async with gateway.connect() as client, gateway.session(client) as session:
        turn = await ObservedTurn.submit(client, session, script({"error": 400, "message": word}))
        try:
            ending = await turn.end()
        except Failed:  # a real model may take any time
            return False
    return dig(ending, "status") == "error" and word in str(ending)


async def _host_model(gateway: GatewayClient, host: str, port: int) -> None:
    """Serve the scripted model, and see the gateway call on it before any prompt is sent.

    Hermes looks up a model's context length when it builds an agent. A name that it cannot have cached
    makes it ask its endpoint.
    """
    target, key = gateway.target, os.environ.get(KEY_VARIABLE)
    target.state.redactor.add(key)
    stack = AsyncExitStack()
    target.defer(stack.aclose)
    try:
        model = await stack.enter_async_context(serve_model(host, port, key=key))
    except InputError as error:
        raise Blocked(str(error), KEY_VARIABLE if "token" in str(error) else UNLOCK) from None

    async def visited() -> bool:
        return model.was_visited

    await warm_up(target)
    async with gateway.session(model=target.name("model")):
        try:
            await target.poll(visited)
        except Failed:
            raise Blocked(f"the gateway does not use the model at http://{host}:{port}/v1") from None


@asynccontextmanager
async def playing(
    target: Target,
    prompt: str,
    *,
    opt_in: bool = False,
    find: Callable[[Target], Awaitable[GatewayClient]] = scripted_gateway,
    **session_params: Any,
) -> AsyncIterator[ObservedTurn]:
    """A turn in a session and on a connection of its own. It is interrupted if it outlasts the block."""
    gateway = await find(target)
    await warm_up(target)
    target.allow_literal(session_params)
    async with gateway.connect() as client, gateway.session(client, **session_params) as session:
        if opt_in:
            (await client.call("client.capabilities", {"server_requests": True})).need()
        yield await ObservedTurn.submit(client, session, prompt)


def require_status(turn: ObservedTurn, ending: object, status: str) -> None:
    """Fail unless the payload of `message.complete` has this status."""
    observed = turn.client.gateway.view(dig(ending, "status"), "status")
    turn.require(dig(ending, "status") == status, f"a turn that ends as {status}", f"the status {observed}")
