"""The guarded HTTP client. It applies the safety model, keeps the ledger and judges every response."""

import asyncio
import copy
import json as standard_json
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any, Self
from urllib.parse import quote, unquote

import aiohttp
import orjson

from ...contracts import Operation, Parameter, Schema
from ...contracts.parameters import write_fields
from ...contracts.sse import ServerSentEvent
from ..engine.check import Blocked, Unsupported
from ..safety.fields import dig
from ..safety.guard import Unsafe, origin
from ..safety.operation_call import INSTANCE_MAKERS, OperationRequest
from .credentials import Credential
from .http_invariants import HttpInvariants
from .http_response import HttpResponse, SentRequest
from .link import TargetLink
from .retries import Retries, upgrade
from .sse import EventStream
from .transport import SAFE_METHODS, NoAnswer, Unreachable, UpgradeRefused, WebSocket, close_socket

NO_BODY: Any = object()
Headers = Mapping[str, str | None]
_Answer = tuple[HttpResponse, aiohttp.ClientResponse | None]  # the second, if it is an open event stream

_INFERENCE_PREFIX = "/v1/inference"  # the control plane's; the inference host's own paths lack it
_MAY_HOLD_SECRET = re.compile(rb'(?:oken|assword|ecret|[kK]ey|icket|[cC]ode|ization|ignature)"\s*:\s*"')


class HttpClient:
    """Calls a control plane as one principal. A request that the safety model forbids raises `Excluded`."""

    def __init__(
        self, link: TargetLink, credential: Credential, who: str = "owner", caller: str | None = None
    ) -> None:
        self.state = state = link.state
        self.credential = credential
        self.who = who  # whose objects it makes: owner or other
        self._caller = caller or who
        self._link = link
        self._base_url = str(state.options.url)
        self._invariants: HttpInvariants | None = HttpInvariants(
            state.results, state.guard.existing, state.guard.is_invented
        )

    @property
    def token(self) -> str | None:
        return self.credential.token

    def housekeeping(self) -> Self:
        """Return the same client for exchanges that count neither as findings nor as coverage."""
        client = copy.copy(self)
        client._invariants = None
        return client

    def at(self, url: str) -> Self:
        """Return the same client for another replica of the target."""
        client = copy.copy(self)
        client._base_url = url.rstrip("/")
        return client

    async def call(
        self, operation: str, path: Mapping[str, Any] | None = None, **request: Any
    ) -> HttpResponse:
        """Send one operation, with the keywords of `_perform`. Of an event stream, only the head is read."""
        reply, response = await self._perform(operation, path or {}, **request)
        if response:
            response.close()
        return reply

    @asynccontextmanager
    async def stream(
        self, operation: str, path: Mapping[str, Any] | None = None, **request: Any
    ) -> AsyncIterator[EventStream[HttpResponse]]:
        """As `call`, and keep the event stream open within the block."""
        reply, response = await self._perform(operation, path or {}, **request)
        try:
            seconds = request.get("timeout") or self.state.options.timeout
            seen = partial(self._saw_event, reply)
            yield EventStream(reply, response, seconds, seen, self._link.availability.rule_out_outage)
        finally:
            if response:
                response.close()

    async def request(self, method: str, path: str, *, headers: Headers | None = None) -> HttpResponse:
        """Send a request with no body to a route outside the contracts, or with a method that it lacks."""
        self.state.policy.admit_unlisted(method, unquote(path.partition("?")[0]))
        sent = SentRequest(method, path, {}, None, self._caller)
        reply, response = await self._send(
            self._url(path), sent, None, headers or {}, self.state.options.timeout
        )
        if response:
            response.close()
        return reply

    async def upgrade_status(self, path: str) -> int | None:
        """Return the status of a WebSocket upgrade, or None if there is none. No frame is sent."""
        try:
            await close_socket(await open_relay(self, path))
        except UpgradeRefused as refusal:
            return refusal.status
        except NoAnswer:
            return None
        return 101

    @property
    def _headers(self) -> dict[str, str]:
        return self.state.options.headers | self.credential.headers

    async def _perform(
        self,
        name: str,
        path: Mapping[str, Any],
        *,
        query: Mapping[str, Any] | None = None,
        headers: Headers | None = None,  # a value of None drops a header
        json: Any = NO_BODY,
        raw: bytes | None = None,
        timeout: float | None = None,
        junk: bool = False,  # the body is invalid in a way that its schema cannot tell
        vetted: bool = False,  # the gateway's rules have passed this native call
        upstream_fails: bool = False,  # the check has broken what is behind the target, so a 5xx is fair
    ) -> _Answer:
        state = self.state
        operation = state.contracts.operations.get(name)
        if operation is None:
            raise Unsupported(f"the contracts have no operation {name}")
        ids = {item.name: str(path[item.name]) for item in operation.parameters if item.location == "path"}
        body = raw if json is NO_BODY else _encode(json)
        document = _as_a_lax_server_reads(raw) if json is NO_BODY else json
        junk = junk or _is_invalid(operation, body, document)
        call = OperationRequest(operation, ids, document, junk, self.who, vetted)
        runtimes = await state.policy.quota.when_there_is_room(partial(state.policy.admit, call))

        own = {}
        if body is not None:
            own["Content-Type"] = operation.body_media_type or "application/json"
            self._learn_secrets(body, document)
        if operation.parameter("Idempotency-Key"):
            own["Idempotency-Key"] = f"{state.ledger.run_id}-{secrets.token_hex(8)}"
        route = _route(operation, ids, query or {})
        sent = SentRequest(operation.method, route, own, body, self._caller)
        work = self._operate(call, sent, headers or {}, timeout or state.options.timeout, upstream_fails)
        if operation.method == "GET":
            return await work
        # An interrupt must not lose a reply that names a new object.
        task = state.keep(work)
        state.policy.quota.reserve(runtimes, task)
        return await asyncio.shield(task)

    async def _operate(
        self,
        call: OperationRequest,
        sent: SentRequest,
        headers: Headers,
        seconds: float,
        upstream_fails: bool,
    ) -> _Answer:
        state, operation = self.state, call.operation
        elsewhere = state.options.url_for.get(operation.document)
        url = elsewhere + sent.path.removeprefix(_INFERENCE_PREFIX) if elsewhere else self._url(sent.path)
        try:
            async with state.pool_turns.take(operation.id):
                began = state.history.begin(call)
                reply, response = await self._send(url, sent, call, headers, seconds)
        except Blocked:
            if operation.id in INSTANCE_MAKERS:
                state.lost_replies.append((call, monotonic()))
            raise
        self._learn_secrets(reply.body, reply.json)
        if reply.ok:
            state.tracker.note(call, reply.json)
            state.on_success(call, reply.json)
            if self._invariants and not state.embedded:
                state.privacy.view(call, reply.status, reply.json)  # notes the foreign texts in it
        state.history.end(began, reply)
        if self._is_genuine(headers):
            self._require_right_owner(call, reply)
        if _is_absent(operation, reply):
            raise Unsupported(f"the target has no route for {operation.id}")
        if self._invariants:
            understood = reply.is_json or not reply.body
            state.coverage.operation(operation.id, succeeded=reply.ok and understood)
            self._invariants.response(reply, call, upstream_fails=upstream_fails)
        return reply, response

    def _is_genuine(self, headers: Headers) -> bool:
        """Whether a request carries the principal's own token, and not one that a check made up."""
        return self._caller == self.who and not any(name.lower() == "authorization" for name in headers)

    def _require_right_owner(self, call: OperationRequest, reply: HttpResponse) -> None:
        """Block a valid request that is forbidden in the name of an owner whom the target never accepted."""
        state = self.state
        owner = state.owners.get(self.who)
        if not owner or call.junk or dig(call.body, "owner") != owner:
            return
        if reply.ok:
            state.confirmed_owners.add(self.who)
        elif reply.status == 403 and self.who not in state.confirmed_owners and not state.embedded:
            flag = "--owner" if self.who == "owner" else "--other-owner"
            raise Blocked(
                f"the target forbids (403) this token to create objects for the owner given: "
                f"{flag} must name the token's own tenant and subject",
                f"{flag} TENANT/SUBJECT",
            )

    async def _send(
        self, url: str, sent: SentRequest, call: OperationRequest | None, headers: Headers, seconds: float
    ) -> _Answer:
        """Send, renewing an expired token and waiting out a rate limit or an outage."""
        state, link = self.state, self._link
        sent.headers = _overlay(sent.headers, headers)
        document = call.operation.document if call else ""
        trusted = document not in state.options.url_for or document in state.options.share_token
        trusted = trusted or origin(url) == origin(state.options.url)
        subject = call.operation.id if call else sent.path
        retries, renewed = Retries(link, subject, is_safe=sent.method in SAFE_METHODS), False
        while True:
            await retries.start()
            token = self.credential.token
            merged = _overlay(self._headers, sent.headers | dict(headers)) if trusted else sent.headers
            try:
                response, body = await link.send(sent.method, url, merged, sent.body, seconds)
            except NoAnswer as silence:
                if await retries.after_silence(str(silence), is_unsent=isinstance(silence, Unreachable)):
                    continue
                raise self._unanswered(subject, sent, call, silence) from None
            if await retries.after_status(response.status, response.headers):
                continue
            state.silences.answered(subject)
            if response.status == 401 and self._is_genuine(headers):
                if not trusted:
                    raise Blocked(f"the host of {document} wants a token", f"--share-token {document}")
                if not renewed and await link.renew(self.credential, token):
                    renewed = True
                    continue
                with suppress(NoAnswer):
                    if (await link.get(self._url(link.heartbeat_path), self.credential))[0].status == 401:
                        link.lose_token()
            reply = HttpResponse(
                sent, call, response.status, response.headers, body or b"", state.redactor, state.privacy.view
            )
            return reply, response if body is None else None

    def _unanswered(
        self, subject: str, sent: SentRequest, call: OperationRequest | None, silence: NoAnswer
    ) -> Blocked:
        """Record that a target which is up gave no answer. A host that cannot be reached is no finding."""
        self.state.silences.unanswered(subject)
        if call and self._invariants and not isinstance(silence, Unreachable):
            self._invariants.silence(subject, sent, str(silence))
        return Blocked(f"{subject}: {silence}")

    def _url(self, path: str) -> str:
        if not path.startswith("/"):
            raise Unsafe("a path must start with a slash")
        return f"{self._base_url}{path}"

    def _learn_secrets(self, body: bytes, document: Any) -> None:
        if _MAY_HOLD_SECRET.search(body):
            self.state.redactor.learn(document)

    def _saw_event(self, reply: HttpResponse, event: ServerSentEvent) -> None:
        self._learn_secrets(event.data.encode(), event.json)
        if self._invariants and reply.call and (schema := reply.call.operation.stream_item):
            data = event.data if event.json is None else event.json
            self._invariants.event(reply, schema, data, self.state.privacy.view(reply.call, 200, data))


async def open_relay(http: HttpClient, path: str, origin: str | None = None) -> WebSocket:
    """Open a WebSocket on a control plane. It is for the gateway client, which guards what is sent on it."""
    link, url = http._link, "ws" + http._url(path).removeprefix("http")
    credential = http.credential if http._is_genuine({}) else None
    return await upgrade(
        link,
        path.partition("?")[0],
        lambda: link.transport.open_socket(url, http._headers, origin),
        credential,
    )


def _overlay(headers: Mapping[str, str], changes: Headers) -> dict[str, str]:
    """Headers with some replaced or dropped, whatever their letter case."""
    changed = {name.lower() for name in changes}
    kept = {name: value for name, value in headers.items() if name.lower() not in changed}
    return kept | {name: str(value) for name, value in changes.items() if value is not None}


def _route(operation: Operation, ids: dict[str, str], query: Mapping[str, Any]) -> str:
    path = operation.path
    for name, id in ids.items():
        path = path.replace(f"{{{name}}}", quote(id, safe="", errors="surrogatepass"))
    fields = []
    for name, value in query.items():
        declared = next((item for item in operation.parameters if item.name == name), None)
        if value is not None:
            fields += write_fields(
                declared or Parameter(name, "query", False, Schema({}), name, "form", True), value
            )
    return f"{path}?{'&'.join(map('='.join, fields))}" if fields else path


def _encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # a lone surrogate, a huge integer or deep nesting, which checks send on purpose
        return standard_json.dumps(value).encode()


def _as_a_lax_server_reads(raw: bytes | None) -> Any:
    try:
        return standard_json.loads(raw or b"")
    except (ValueError, RecursionError):
        return None


def _is_invalid(operation: Operation, body: bytes | None, document: Any) -> bool:
    if operation.body is None or body is None:
        return operation.body_required
    try:
        return not operation.body.is_valid(document)
    except ValueError:  # not even JSON to the validator
        return True


def _is_absent(operation: Operation, reply: HttpResponse) -> bool:
    """Inference and tool calls belong to other hosts, so a control plane need not serve them."""
    if operation.document == "inference":
        return reply.status in (404, 405, 501)
    missing = reply.status == 404 and reply.media_type != "application/problem+json"
    return operation.id == "executeToolCall" and (missing or reply.status in (405, 501))
