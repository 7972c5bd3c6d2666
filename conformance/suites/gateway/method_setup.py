"""Working params for a method: its recipe, with real objects in place of the placeholders."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from ....contracts import UNLABELLED, Method, Schema, sample
from ....contracts.sampling import smallest
from ...clients.gateway import GatewayClient, RunSession
from ...clients.rpc_connection import RpcConnection
from ...clients.rpc_response import RpcResponse
from ...clients.target import Target
from ...engine.check import Blocked, NotRun
from ...safety.fields import dig
from ...safety.guard import Unsafe
from ...safety.track_rpc import STORING
from .host_refusals import FOR_ATTACHED_CLIENTS, excuse_host_refusal
from .under_test import gateway_of, warm_up

T = TypeVar("T")
Placeholder = Callable[["MethodSetup"], Awaitable[Any]]
CONVERSATION = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello to you"}]
# No interrupt reaches these turns, so their end is waited for.
_SIDE_TURNS = {"prompt.background": "background.complete", "prompt.btw": "btw.complete"}


@dataclass(frozen=True)
class Recipe:
    """A method's `params`, with placeholders at any depth, and the methods or placeholders `given` first."""

    params: dict[str, Any] = field(default_factory=dict)
    given: tuple[str | Placeholder, ...] = ()


class MethodSetup:
    """The objects that one method needs. They are made on demand, and removed when its block ends."""

    def __init__(self, gateway: GatewayClient, method: Method, recipes: dict[str, Recipe]) -> None:
        self.gateway, self.method, self.recipes = gateway, method, recipes
        self.target = gateway.target
        self.name = self.target.name("x")
        self._values: dict[Any, Any] = {}
        self._stack = AsyncExitStack()
        self.client: RpcConnection | None = None

    async def __aenter__(self) -> Self:
        if (
            self.method.effect in ("write", "exec", "external", UNLABELLED)
            and not self.gateway.policy.trust.double
        ):
            await self._stack.enter_async_context(self.gateway.writing)
        try:
            self.client = await self._stack.enter_async_context(self.gateway.borrowed())
        except BaseException:
            await self._stack.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def call(self, method: str, params: dict[str, Any]) -> RpcResponse:
        """Send params as they are."""
        answer = await (self.client or self.gateway).call(method, params)
        if made := answer.created:
            self._stack.push_async_callback(self.gateway.discard, *made)
        if answer.ok and method == "mcp.servers.oauth.start":
            self.gateway.policy.own.add(flow := str(answer.get("session_id")))
            self.afterwards("mcp.servers.oauth.cancel", {"name": params["name"], "session_id": flow})
        if answer.ok and self.client and method in _SIDE_TURNS:
            await self.client.event(_SIDE_TURNS[method], params["session_id"])
        return answer

    def afterwards(self, method: str, params: dict[str, Any]) -> None:
        """Make a call when the block ends, to undo a step. Its answer changes no verdict."""

        async def undo() -> None:
            with suppress(NotRun):
                await self.gateway.call(method, self.target.allow_literal(params))

        self._stack.push_async_callback(undo)

    async def enter(self, helper: AbstractAsyncContextManager[T]) -> T:
        """Start something that lasts until the block ends."""
        return await self._stack.enter_async_context(helper)

    async def do(self, method: str, params: dict[str, Any]) -> Any:
        """A step of the set-up, whose params are a recipe's."""
        self.gateway.policy.admit_method(method)
        answer = (await self.call(method, await self.fill(params))).handled()
        excuse_host_refusal(answer, attached=self.client is not None)
        if not answer.ok:
            raise Blocked(f"{method}, which prepares it, answered {answer.summary}")
        return answer.result

    async def result_of(self, name: str) -> Any:
        """The result of another method's recipe, which runs once in a set-up."""
        if name not in self._values:
            if name not in self.target.contracts.methods:
                raise Blocked(f"it needs {name}, which the catalog lacks")
            self._values[name] = await self.do(name, await self.params(self.target.contracts.methods[name]))
        return self._values[name]

    async def params(self, method: Method | None = None) -> dict[str, Any]:
        """Valid params. What a recipe lacks or has too much of, as for another catalog, is put right."""
        method = method or self.method
        self.gateway.policy.admit_method(method.name)
        if method.name in STORING:
            await self.gateway.require_store()
        recipe, schema = self.recipes.get(method.name, Recipe()), method.params
        for step in recipe.given:
            await (self.result_of(step) if isinstance(step, str) else self.fill(step))
        wanted = {key: value for key, value in recipe.params.items() if key in schema.properties}
        for key, plain in self._smallest(schema).items():
            is_session = key == "session_id" and method.needs_session
            own = stored_id if method.session_id_kind == "stored" else live_id
            wanted.setdefault(key, own if is_session else plain)
        params = await self.fill(wanted)
        if schema.is_valid(params):
            return params
        if not self.gateway.policy.trust.double:
            raise Unsafe("the suite knows no harmless params that fit the method's schema")
        return self.target.allow_literal(
            sample(schema, self.target.seed, optional=False, direction="request")
        )

    async def params_for_nothing(self) -> dict[str, Any]:
        """Params that need no set-up: where the recipe has an object, they name one that is not there."""
        schema, recipe = self.method.params, self.recipes.get(self.method.name, Recipe())
        plain = self._smallest(schema)
        literal = {key: self.name if callable(value) else value for key, value in recipe.params.items()}
        usable = {key: value for key, value in literal.items() if isinstance(value, str | int)}
        return self.target.allow_literal(
            plain | {key: usable[key] for key in usable.keys() & schema.properties}
        )

    async def fill(self, value: Any) -> Any:
        if callable(value):
            if value not in self._values:
                self._values[value] = await value(self)  # pyright: ignore[reportGeneralTypeIssues]
            return self.target.allow_literal(self._values[value])
        if isinstance(value, dict):
            return {key: await self.fill(child) for key, child in value.items()}
        if isinstance(value, list):
            return [await self.fill(child) for child in value]
        return self.target.allow_literal(value)

    async def session(self) -> RunSession:
        """A session of its own, unless the method only reads."""
        if self.method.effect == "read" and not self.method.name.startswith(FOR_ATTACHED_CLIENTS):
            return await self.target.once(_shared_session)
        if RunSession not in self._values:
            self._values[RunSession] = session = await _new_session(self.gateway, self.client)
            self._stack.push_async_callback(self.gateway.discard, session.stored_id)
        return self._values[RunSession]

    def _smallest(self, schema: Schema) -> dict[str, Any]:
        params = smallest(schema, self.name)
        return params if isinstance(params, dict) else {}


async def _new_session(gateway: GatewayClient, via: RpcConnection | None = None) -> RunSession:
    await warm_up(gateway.target)
    seed = {"messages": CONVERSATION} if await gateway.may_store() else {}
    return await gateway.create_session(via, **seed)


async def _shared_session(target: Target) -> RunSession:
    return await _new_session(await gateway_of(target))


async def name(setup: MethodSetup) -> str:
    """The set-up's one name, which carries the run id."""
    return setup.name


async def live_id(setup: MethodSetup) -> str:
    """The live id of the set-up's session."""
    return (await setup.session()).id


async def stored_id(setup: MethodSetup) -> str:
    """The stored id of the set-up's session."""
    return (await setup.session()).stored_id


def of(method: str, *keys: str) -> Placeholder:
    """A field in the result of another method's recipe."""

    async def value(setup: MethodSetup) -> Any:
        found = dig(await setup.result_of(method), *keys)
        if found is None:
            raise Blocked(f"the result of {method} has no {'.'.join(keys)}")
        if setup.target.contracts.methods[method].effect != "read":  # so it is about what the set-up made
            setup.gateway.policy.own.add(str(found))
        return found

    return value


def text(template: str) -> Placeholder:
    """Text with the set-up's name in place of `{}`."""

    async def value(setup: MethodSetup) -> str:
        return template.format(setup.name)

    return value
