"""One gateway under test: how it is reached, what is known of it, and the run's sessions on it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import InvalidStatus, WebSocketException

from ..engine.check import Blocked, Excluded, NotRun, Stopped
from ..safety.fields import dig
from ..safety.guard import DOUBLE, ELSEWHERE, RuntimeTrust
from ..safety.privacy import shape
from ..safety.rpc_policy import PROBE, PROBE_KEY, RpcPolicy
from ..safety.track_rpc import SESSION, RpcTracker
from .retries import upgrade
from .rpc_connection import Refused, RpcConnection
from .rpc_invariants import RpcInvariants
from .rpc_response import NO_SUCH_METHOD, Frame, RpcResponse
from .transport import explain
from .websocket import open_socket

if TYPE_CHECKING:
    from .target import Target

Exchange = Callable[[str, Any], Awaitable[Frame]]

STRIKES = 3  # calls in a row without an answer, after which the gateway is given up
_CHEAPEST_FIRST = ("ping", "delegation.status")
# Fields that are the protocol's own vocabulary wherever they occur, if their value is a short word.
_VOCABULARY = ("jsonrpc", "method", "type", "status")
_COUNTERS = ("id", "code", "seq")


@dataclass(frozen=True)
class RunSession:
    id: str  # the live id
    stored_id: str
    title: str

    @property
    def ids(self) -> dict[str, Any]:
        return {"session_id": self.id}

    @property
    def stored_ids(self) -> dict[str, Any]:
        return {"session_id": self.stored_id}


class GatewayClient:
    """Reached at `url`, or through the control plane by the `instanceId` and `profileId` in `path`.

    Behind a control plane whose relay does not open, or with `use_socket` off, `call` uses `/rpc`.
    """

    def __init__(
        self,
        target: "Target",
        *,
        url: str | None = None,
        path: dict[str, str] | None = None,
        place: RuntimeTrust | None = None,
        use_socket: bool = True,
    ) -> None:
        self.target = target
        self._url = url
        self._is_target = url is not None and url == target.gateway_url
        self.path = {name: path[name] for name in ("instanceId", "profileId")} if path else {}
        self.use_socket = use_socket
        direct = DOUBLE if target.embedded else ELSEWHERE
        self.rules = RpcPolicy(
            target, place or (direct if url else target.guard.place(self.path["instanceId"]))
        )
        self.policy = self.rules
        self.watcher = RpcInvariants(target, self.view)
        self.belongings = RpcTracker(self)
        self.dead = ""
        self.writing = asyncio.Lock()  # Hermes loses one of two changes that it makes to a file at once
        self._strikes = 0
        self._idle: list[RpcConnection] = []
        self._pool = AsyncExitStack()
        target.defer(self._pool.aclose)

    @property
    def url(self) -> str | None:
        """Its address, with the latest token."""
        return self.target.gateway_url if self._is_target else self._url

    def view(self, value: Any, key: str = "") -> Any:
        """A value as a finding may show it: of what is not the run's, only the type and length."""
        if isinstance(value, dict):
            return {name: self.view(child, name) for name, child in value.items()}
        if isinstance(value, list):
            return [self.view(child, key) for child in value[:20]]
        is_word = key in _VOCABULARY and len(str(value)) < 40 and " " not in str(value)
        is_word = is_word or (key in _COUNTERS and type(value) is int and abs(value) < 100_000)
        is_ours = self.rules.is_own(value) or self.target.guard.is_vouched(value)
        return value if self.rules.place.double or is_word or is_ours else shape(value)

    @asynccontextmanager
    async def connect(self, url: str | None = None, **settings: Any) -> AsyncIterator[RpcConnection]:
        """A connection of its own. Raises `Refused`. `url` is this gateway's with another query."""
        self._require_alive()
        target = self.target
        async with AsyncExitStack() as stack:
            token = target.credential.token
            connection = await self._open(stack, url, settings)
            renewable = target.credential.command and self._is_genuine(url, settings)
            if (
                renewable
                and await connection.refuses_token()
                and await target.renew(target.credential, token)
            ):
                connection = await self._open(stack, url, settings)
            yield connection

    async def _open(self, stack: AsyncExitStack, url: str | None, settings: dict[str, Any]) -> RpcConnection:
        try:
            socket = await stack.enter_async_context(await self._socket(url, settings))
        except InvalidStatus as error:
            status = error.response.status_code
            raise Refused(f"it answers {status}", status) from None
        except (OSError, WebSocketException) as error:
            raise Refused(explain(error, self.target.timeout)) from None
        connection = RpcConnection(self, socket)
        stack.push_async_callback(connection.close)
        return connection

    def _is_genuine(self, url: str | None, settings: dict[str, Any]) -> bool:
        """Whether a connection shows the run's own token, and nothing that is meant to be refused."""
        return (self._is_target or self.url is None) and url is None and "origin" not in settings

    async def call(self, method: str, params: Any = None) -> RpcResponse:
        """One call, on a connection that has no other in flight."""
        params = {} if params is None else params
        self.rules.admit(method, params)
        async with self.borrowed() as connection:
            if connection is None:
                return await self.guarded(self._post, method, params)
            return await connection.call(method, params)

    @asynccontextmanager
    async def borrowed(self) -> AsyncIterator[RpcConnection | None]:
        """An idle connection, which stays open afterwards. None where there is only `/rpc`."""
        connection = await self._borrow()
        try:
            yield connection
        finally:
            if connection:
                connection.forget()
                self._idle.append(connection)

    async def guarded(self, exchange: Exchange, method: str, params: Any) -> RpcResponse:
        """The one way out for calls, whatever carries them."""
        self.rules.admit(method, params)
        self._require_alive()
        # An interrupt must not lose a result that names a new object.
        return await asyncio.shield(self.target.keep(self._ask(exchange, method, params)))

    async def harmless(self) -> str:
        """A method that does nothing, and that this gateway has."""
        return await self.target.once(self._find_harmless)

    noop_method = harmless

    async def unknown_key_proof(self) -> RpcResponse:
        """The answer to a harmless call with an unknown key. If it is refused by name, probes may follow."""
        return await self.target.once(self._prove)

    async def probe(self, method: str) -> RpcResponse:
        """Ask for a method in a way that is refused before it runs."""
        await self.unknown_key_proof()
        self.rules.admit_probe(method)
        answer = await self.call(method, PROBE)
        if not (answer.names(PROBE_KEY) or answer.code == NO_SUCH_METHOD):
            self.rules.may_probe = False  # it reached its handler, and so could the next
        return answer

    async def may_store(self) -> bool:
        """Whether the run may leave a session in the store, which it must then delete.

        A gateway that ignores unknown keys is not the one that the effect labels describe, so it gets
        no method labelled `write` unasked, not even that one.
        """
        is_strict = (await self.unknown_key_proof()).names(PROBE_KEY)
        return is_strict or self.rules.allows("write") or self.rules.allows("model")

    async def require_store(self) -> None:
        if not await self.may_store():
            raise Excluded("it stores a session on a gateway that ignores unknown keys", "--allow write")

    async def create_session(self, via: RpcConnection | None = None, **params: Any) -> RunSession:
        """A session that lasts until `discard` or the end of the run. `via` is attached to it."""
        if params.get("messages"):
            await self.require_store()
        title = self.target.name("session")
        made = (await (via or self).call("session.create", {"title": title} | params)).need()
        return RunSession(str(made["session_id"]), str(made["stored_session_id"]), title)

    @asynccontextmanager
    async def session(self, via: RpcConnection | None = None, **params: Any) -> AsyncIterator[RunSession]:
        session = await self.create_session(via, **params)
        try:
            yield session
        finally:
            await self.discard(session.stored_id)

    async def discard(self, id: Any, kind: str = SESSION) -> None:
        """Remove one of the run's objects now. If it stays, cleanup tries again and reports it."""
        if entry := self.target.ledger.get(id, kind):
            with suppress(NotRun):
                await self.belongings.remove(entry)

    async def _socket(self, url: str | None, settings: dict[str, Any]) -> Any:
        target = self.target
        if self.url is None:
            instance, profile = (quote(id, safe="") for id in self.path.values())
            return target.http.websocket(f"/v1/instances/{instance}/profiles/{profile}/gateway", **settings)

        async def attempt() -> ClientConnection:
            address, query = str(self.url).partition("?")[0], str(url or self.url).partition("?")[2]
            address += f"?{query}" if query else ""
            return await open_socket(address, target.headers, target.ssl, target.timeout, **settings)

        credential = target.credential if self._is_genuine(url, settings) else None
        return await upgrade(target, "the gateway's WebSocket", attempt, credential)

    async def _borrow(self) -> RpcConnection | None:
        while self._idle:
            if not (connection := self._idle.pop()).closed:
                return connection
        if not self.use_socket:
            return None
        try:
            return await self._pool.enter_async_context(self.connect())
        except Refused as refusal:
            if self.url:
                self._strike(refusal.reason)
                raise
            self.use_socket = False
            return None

    async def _post(self, method: str, params: Any) -> Frame:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = await self.target.http.call(
            "invokeHermesRpc", self.path, json=request, vetted=True, upstream_fails=True
        )
        if error := dig(reply.json, "nativeError"):  # EDITH 0.4.0 turns native errors into problems
            return {"jsonrpc": "2.0", "id": 1, "error": error}
        if not isinstance(reply.need().json, dict):
            raise Blocked("/rpc answers with something other than an object")
        return reply.json

    async def _ask(self, exchange: Exchange, method: str, params: Any) -> RpcResponse:
        sent_at = monotonic()
        try:
            frame = await exchange(method, params)
        except ConnectionError as silence:
            self.target.wire.has_written = True  # so cleanup searches for what the call may have made
            await self.target.availability.rule_out_outage(sent_at)
            self.watcher.silence(method, params, str(silence))
            self._strike(str(silence))
            raise Blocked(f"{method}: {silence}") from None
        self._strikes = 0
        answer = RpcResponse(method, params, frame, self.view)
        self.watcher.answer(answer)
        if answer.ok:
            self.belongings.note(answer)
        return answer

    def _strike(self, cause: str) -> None:
        self._strikes += 1
        if self._strikes >= max(STRIKES, self.target.options.concurrency + 1):
            self.dead = f"the gateway stopped answering: {cause}"

    def _require_alive(self) -> None:
        if self.target.wire.dead:
            raise Stopped(self.target.wire.dead)
        if self.dead:
            raise (Stopped if self.target.options.is_gateway else Blocked)(self.dead)

    async def _find_harmless(self, target: "Target") -> str:
        methods = target.contracts.methods
        for name in sorted(methods, key=lambda name: (*_CHEAPEST_FIRST, name).index(name)):
            if self.rules.is_harmless(name) and methods[name].params.closed and (await self.call(name)).ok:
                return name
        raise Blocked("the gateway answers none of the methods that only read")

    async def _prove(self, _: "Target") -> RpcResponse:
        answer = await self.call(await self.harmless(), PROBE)
        self.rules.may_probe = answer.names(PROBE_KEY)
        return answer
