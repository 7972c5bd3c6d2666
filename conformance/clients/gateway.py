"""One gateway under test: how it is reached, what is known of it, and the run's sessions on it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any
from urllib.parse import quote

from ..engine.check import Blocked, Excluded, Failed, Stopped
from ..safety.fields import dig
from ..safety.guard import DOUBLE, ELSEWHERE
from ..safety.privacy import shape
from ..safety.rpc_policy import PROBE, PROBE_KEY, RpcPolicy
from ..safety.track_rpc import SESSION, RpcTracker
from .http import open_relay
from .retries import upgrade
from .rpc_connection import Refused, RpcConnection
from .rpc_invariants import RpcInvariants
from .rpc_response import NO_SUCH_METHOD, Frame, RpcResponse
from .silence import IN_A_ROW, SilenceCounter
from .target import Target, link_of
from .transport import NoAnswer, UpgradeRefused, WebSocket

_Carrier = Callable[[str, Any], Awaitable[Frame]]

_CHEAPEST_FIRST = ("ping", "delegation.status")
# Fields that are the protocol's own vocabulary wherever they occur, if their value is a short word.
_VOCABULARY = ("jsonrpc", "method", "type", "status")
_COUNTERS = ("id", "code", "seq")


@dataclass(frozen=True)
class RunSession:
    """A session that the run has created on a gateway."""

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
    """Calls a gateway at `url`, or through the control plane by the `instanceId` and `profileId` in `path`.

    Behind a control plane whose relay does not open, or with `use_socket` off, `call` uses `/rpc`.
    """

    def __init__(
        self,
        target: Target,
        *,
        url: str | None = None,
        path: dict[str, str] | None = None,
        use_socket: bool = True,
    ) -> None:
        self.target = target
        self.path = {name: path[name] for name in ("instanceId", "profileId")} if path else {}
        self.use_socket = use_socket
        self._state = state = target.state
        self._link = link_of(target)
        self._url = url
        self._is_target = url is not None and url == state.gateway_url
        direct = DOUBLE if state.embedded else ELSEWHERE
        trust = direct if url else state.guard.trust_in(self.path["instanceId"])
        self.policy = RpcPolicy(state.guard, state.contracts, trust)
        self.invariants = RpcInvariants(state.contracts, state.results, state.redactor, self.view)
        self.tracker = RpcTracker(state.ledger, self.path, self.policy.own)
        self.writing = asyncio.Lock()  # Hermes loses one of two changes that it makes to a file at once
        self._silences = SilenceCounter(max(IN_A_ROW, target.options.at_once + 1))
        self._given_up = ""  # why
        self._idle: list[RpcConnection] = []
        self._pool = AsyncExitStack()
        target.defer(self._pool.aclose)

    @property
    def url(self) -> str | None:
        """Its address, with the latest token."""
        return self._state.gateway_url if self._is_target else self._url

    async def url_for_one_socket(self) -> str:
        """Return its address with a credential, which behind a login is a new ticket."""
        try:
            return await self._link.gateway.url() if self._is_target else str(self.url)
        except (NoAnswer, UpgradeRefused):
            raise Blocked("the dashboard gave no ticket") from None

    def view(self, value: Any, key: str = "") -> Any:
        """A value as a finding may show it: of what is not the run's, only the type and length."""
        if isinstance(value, dict):
            return {name: self.view(child, name) for name, child in value.items()}
        if isinstance(value, list):
            return [self.view(child, key) for child in value[:20]]
        is_word = key in _VOCABULARY and len(str(value)) < 40 and " " not in str(value)
        is_word = is_word or (key in _COUNTERS and type(value) is int and abs(value) < 100_000)
        is_ours = self.policy.is_own(value) or self._state.guard.is_allowed_literal(value)
        return value if self.policy.trust.double or is_word or is_ours else shape(value)

    @asynccontextmanager
    async def connect(
        self, url: str | None = None, origin: str | None = None
    ) -> AsyncIterator[RpcConnection]:
        """Open a connection of its own. Raises `Refused`. `url` is this gateway's with another query."""
        self._require_alive()
        link = self._link
        # Only the run's own token is renewed, and nothing that is meant to be refused.
        is_genuine = (self._is_target or self.url is None) and url is None and origin is None

        def attempt() -> Awaitable[WebSocket]:
            address, query = str(self.url).partition("?")[0], str(url or self.url).partition("?")[2]
            whole = address + (query and f"?{query}")
            if self._is_target:
                return link.gateway.open(url and whole, origin)
            return link.transport.open_socket(whole, link.options.headers, origin)

        async def dial() -> RpcConnection:
            try:
                if self.url is None:
                    instance, profile = (quote(id, safe="") for id in self.path.values())
                    route = f"/v1/instances/{instance}/profiles/{profile}/gateway"
                    socket = await open_relay(self.target.http, route, origin)
                else:
                    credential = link.credential if is_genuine else None
                    socket = await upgrade(link, "the gateway's WebSocket", attempt, credential)
            except UpgradeRefused as refusal:
                raise Refused(f"it answers {refusal.status}", refusal.status) from None
            except NoAnswer as silence:
                raise Refused(str(silence)) from None
            connection = RpcConnection(self, link, socket)
            stack.push_async_callback(connection.close)
            return connection

        async with AsyncExitStack() as stack:
            token, renewable = link.credential.token, link.credential.command and is_genuine
            connection = await dial()
            if renewable and await connection.refuses_token() and await link.renew(link.credential, token):
                connection = await dial()
            yield connection

    async def call(self, method: str, params: Any = None) -> RpcResponse:
        """Make one call, on a connection that has no other in flight."""
        params = {} if params is None else params
        self.policy.admit(method, params)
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

    async def guarded(self, exchange: _Carrier, method: str, params: Any) -> RpcResponse:
        """Admit, send and judge a call. It is the one way out, whatever carries the call."""
        self.policy.admit(method, params)
        self._require_alive()
        # An interrupt must not lose a result that names a new object.
        return await asyncio.shield(self._state.keep(self._ask(exchange, method, params)))

    async def noop_method(self) -> str:
        """A method that does nothing, and that this gateway has."""
        return await self.target.once(self._find_noop)

    async def unknown_key_proof(self) -> RpcResponse:
        """The answer to a no-op with an unknown key. If it is refused by name, probes may follow."""
        return await self.target.once(self._prove)

    async def probe(self, method: str) -> RpcResponse:
        """Ask for a method in a way that is refused before it runs."""
        await self.unknown_key_proof()
        self.policy.admit_probe(method)
        answer = await self.call(method, PROBE)
        if not (answer.names(PROBE_KEY) or answer.code == NO_SUCH_METHOD):
            self.policy.may_probe = False  # it reached its handler, and so could the next
        return answer

    async def may_store(self) -> bool:
        """Whether the run may leave a session in the store, which it must then delete.

        A gateway that ignores unknown keys is not the one that the effect labels describe, so it gets
        no method labelled `write` unasked, not even that one.
        """
        is_strict = (await self.unknown_key_proof()).names(PROBE_KEY)
        return is_strict or self.policy.allows("write") or self.policy.allows("model")

    async def require_store(self) -> None:
        if not await self.may_store():
            raise Excluded("it stores a session on a gateway that ignores unknown keys", "--allow write")

    async def create_session(self, via: RpcConnection | None = None, **params: Any) -> RunSession:
        """Create a session that lasts until `discard` or the end of the run. `via` is attached to it."""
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
        await self.target.remove(id, kind, via=self)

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
                self._note_silence(refusal.reason)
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

    async def _ask(self, exchange: _Carrier, method: str, params: Any) -> RpcResponse:
        sent_at = monotonic()
        try:
            frame = await exchange(method, params)
        except ConnectionError as silence:
            self._state.has_written = True  # so cleanup searches for what the call may have made
            await self._link.availability.rule_out_outage(sent_at)
            self.invariants.silence(method, params, str(silence))
            self._note_silence(str(silence))
            raise Blocked(f"{method}: {silence}") from None
        self._silences.answered()
        answer = RpcResponse(method, params, frame, self.view)
        if method in self._state.contracts.methods and answer.code != NO_SUCH_METHOD:
            self._state.coverage.method(method, succeeded=answer.ok)
        self.invariants.answer(answer)
        if answer.ok:
            self.tracker.note(method, params, answer.result)
        return answer

    def _note_silence(self, cause: str) -> None:
        if self._silences.unanswered():
            self._given_up = f"the gateway stopped answering: {cause}"

    def _require_alive(self) -> None:
        if self._state.stopped:
            raise Stopped(self._state.stopped)
        if self._given_up:
            raise (Stopped if self.target.options.is_gateway else Blocked)(self._given_up)

    async def _find_noop(self, target: Target) -> str:
        methods = target.contracts.methods
        for name in sorted(methods, key=lambda name: (*_CHEAPEST_FIRST, name).index(name)):
            if self.policy.is_noop(name) and methods[name].params.closed and (await self.call(name)).ok:
                return name
        raise Blocked("the gateway answers none of the methods that only read")

    async def _prove(self, _: Target) -> RpcResponse:
        answer = await self.call(await self.noop_method(), PROBE)
        self.policy.may_probe = answer.names(PROBE_KEY)
        return answer


async def wait_for_agent(client: RpcConnection, session: RunSession) -> None:
    """Wait for a new session's first event, which comes once its agent is built. A slow host is no fault."""
    try:
        await client.wait(lambda _: client.events(session.id), "an event from a new session")
    except Failed:
        raise Blocked("a new session sent no event in time", "--timeout") from None
