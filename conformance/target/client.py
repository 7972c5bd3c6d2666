"""The guarded HTTP client. It applies the safety model, keeps the ledger and watches every response."""

import asyncio
import copy
import json as standard_json
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, unquote, urlencode

import aiohttp
import orjson
from websockets.asyncio.client import ClientConnection

from ...contracts import InputError, Operation
from ..registry import Blocked, Failed, Stopped, Unsupported
from .calls import Call
from .credentials import Credential
from .events import Event, Stream
from .guard import Unsafe, origin
from .reply import Reply, Sent
from .sockets import open_socket
from .watches import ANSWERS
from .wire import NoAnswer

if TYPE_CHECKING:
    from .target import Target

NO_BODY: Any = object()
Headers = Mapping[str, str | None]
Answer = tuple[Reply, aiohttp.ClientResponse | None]  # with the response, if it is an open event stream

_INFERENCE_PREFIX = "/v1/inference"  # the control plane's; the inference host's own paths lack it
_MAY_HOLD_SECRET = re.compile(rb'(?:oken|assword|ecret|[kK]ey|icket|[cC]ode|ization|ignature)"\s*:\s*"')
_THROTTLED_ATTEMPTS = 5


class Client:
    def __init__(
        self, target: "Target", credential: Credential, who: str = "owner", caller: str | None = None
    ) -> None:
        self.target = target
        self.credential = credential
        self.who = who  # whose objects it makes: owner or other
        self.caller = caller or who
        self.identity: dict[str, str] = {}  # the headers that name a principal where no token does
        self.watched = True

    def unwatched(self) -> Self:
        """The same client for housekeeping, whose exchanges count neither as findings nor as coverage."""
        client = copy.copy(self)
        client.watched = False
        return client

    @property
    def headers(self) -> dict[str, str]:
        """The credentials and the user's extra headers."""
        token = self.credential.token
        return self.target.headers | self.identity | ({"Authorization": f"Bearer {token}"} if token else {})

    async def call(self, operation: str, path: Mapping[str, Any] | None = None, **request: Any) -> Reply:
        """Send one operation, with the keywords of `_perform`. Of an event stream, only the head is read."""
        reply, response = await self._perform(operation, path or {}, **request)
        if response:
            response.close()
        return reply

    @asynccontextmanager
    async def stream(
        self, operation: str, path: Mapping[str, Any] | None = None, **request: Any
    ) -> AsyncIterator[Stream]:
        reply, response = await self._perform(operation, path or {}, **request)
        try:
            seconds = request.get("timeout") or self.target.timeout
            yield Stream(reply, response, seconds, partial(self._saw_event, reply))
        finally:
            if response:
                response.close()

    async def request(self, method: str, path: str, *, headers: Headers | None = None) -> Reply:
        """A request with no body to a route outside the contracts, or with a method that a route lacks."""
        self.target.rules.admit_unlisted(method, unquote(path.partition("?")[0]))
        sent = Sent(method, path, {}, None, self.caller)
        reply, response = await self._send(self._url(path), sent, None, headers or {}, self.target.timeout)
        if response:
            response.close()
        return reply

    @asynccontextmanager
    async def websocket(
        self, path: str, *, headers: Headers | None = None, **settings: Any
    ) -> AsyncIterator[ClientConnection]:
        """A WebSocket on the target's origin. What is sent on it is for the gateway client to guard."""
        target = self.target
        if reason := target.wire.gave_up(path):
            raise Stopped(reason)
        await target.wire.pace()
        url = "ws" + self._url(path).removeprefix("http")
        merged = _overlay(self.headers, headers or {})
        async with open_socket(url, merged, target.ssl, target.timeout, **settings) as socket:
            yield socket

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
    ) -> Answer:
        target = self.target
        operation = target.contracts.operations.get(name)
        if operation is None:
            raise Unsupported(f"the contracts have no operation {name}")
        ids = {item.name: str(path[item.name]) for item in operation.parameters if item.location == "path"}
        body = raw if json is NO_BODY else _encode(json)
        document = _as_a_lax_server_reads(raw) if json is NO_BODY else json
        junk = junk or _is_invalid(operation, body, document)
        call = Call(operation, ids, document, junk, self.who, vetted)
        runtimes = target.rules.admit(call)

        own = {}
        if body is not None:
            own["Content-Type"] = operation.body_media_type or "application/json"
            self._learn_secrets(body, document)
        if operation.parameter("Idempotency-Key"):
            own["Idempotency-Key"] = f"{target.run_id}-{secrets.token_hex(8)}"
        route = _route(operation, ids, query or {})
        sent = Sent(operation.method, route, own, body, self.caller)
        work = self._operate(call, sent, headers or {}, timeout or target.timeout, upstream_fails)
        if operation.method == "GET":
            return await work
        # An interrupt must not lose a reply that names a new object.
        task = target.keep(work)
        target.rules.quota.reserve(runtimes, task)
        return await asyncio.shield(task)

    async def _operate(
        self, call: Call, sent: Sent, headers: Headers, seconds: float, upstream_fails: bool
    ) -> Answer:
        target, operation = self.target, call.operation
        elsewhere = target.options.url_for.get(operation.document)
        url = elsewhere + sent.path.removeprefix(_INFERENCE_PREFIX) if elsewhere else self._url(sent.path)
        reply, response = await self._send(url, sent, call, headers, seconds)
        self._learn_secrets(reply.body, reply.json)
        if reply.ok:
            target.books.note(call, reply.json)
            if self.watched and not target.embedded:
                target.privacy.view(call, reply.status, reply.json)  # notes the foreign texts in it
        if _is_absent(operation, reply):
            raise Unsupported(f"the target has no route for {operation.id}")
        if self.watched:
            understood = reply.is_json or not reply.body
            target.coverage.operation(operation.id, succeeded=reply.ok and understood)
            target.watcher.response(reply, call, upstream_fails=upstream_fails)
        return reply, response

    async def _send(
        self, url: str, sent: Sent, call: Call | None, headers: Headers, seconds: float
    ) -> Answer:
        """Send, renewing an expired token and waiting out a rate limit."""
        target = self.target
        sent.headers = _overlay(sent.headers, headers)
        document = call.operation.document if call else ""
        trusted = document not in target.options.url_for or document in target.options.share_token
        trusted = trusted or origin(url) == origin(target.url)
        genuine = self.caller == self.who and not any(name.lower() == "authorization" for name in headers)
        renewed, throttled = False, 0
        while True:
            token = self.credential.token
            merged = _overlay(self.headers, sent.headers | dict(headers)) if trusted else sent.headers
            reply, response = await self._attempt(url, sent, call, merged, seconds)
            limited = _is_rate_limit(reply)
            if limited and (throttled := throttled + 1) < _THROTTLED_ATTEMPTS:
                pause = reply.headers.get("Retry-After", "")
                await asyncio.sleep(min(int(pause) if pause.isdecimal() else throttled, seconds))
            elif limited:
                raise Blocked("the target keeps answering 429", "--rate")
            elif reply.status != 401 or not genuine:
                return reply, response
            elif not trusted:
                raise Blocked(f"the host of {document} wants a token", f"--share-token {document}")
            elif not renewed and await self._renew(token):
                renewed = True
            else:
                await target.doubt(self)
                return reply, response

    async def _renew(self, stale: str | None) -> bool:
        """A token command that fails in mid-run ends the run, which still cleans up and reports."""
        try:
            return await self.credential.refresh(stale)
        except InputError as error:
            self.target.wire.dead = str(error)
            raise Stopped(str(error)) from None

    async def _attempt(
        self, url: str, sent: Sent, call: Call | None, headers: Mapping[str, str], seconds: float
    ) -> Answer:
        target, wire = self.target, self.target.wire
        subject = call.operation.id if call else sent.path
        if reason := wire.gave_up(subject):
            raise (Stopped if wire.dead else Blocked)(reason)
        try:
            response, body = await wire.send(sent.method, url, headers, sent.body, seconds)
        except NoAnswer as silence:
            wire.strikes[subject] += 1
            if call and self.watched:
                exchange = {"request": sent.describe()}
                failure = Failed(
                    "a response", str(silence), subject=subject, exchange=exchange, cause=str(silence)
                )
                target.results.failed(ANSWERS, failure)
            await target.doubt(self)
            raise Blocked(f"{subject}: {silence}") from None
        wire.strikes.pop(subject, None)
        reply = Reply(sent, call, response.status, response.headers, body or b"", target.privacy)
        return reply, response if body is None else None

    def _url(self, path: str) -> str:
        if not path.startswith("/"):
            raise Unsafe("a path must start with a slash")
        return f"{self.target.url}{path}"

    def _learn_secrets(self, body: bytes, document: Any) -> None:
        if _MAY_HOLD_SECRET.search(body):
            self.target.redactor.learn(document)

    def _saw_event(self, reply: Reply, event: Event) -> None:
        self._learn_secrets(event.data.encode(), event.json)
        if self.watched and reply.call and (schema := reply.call.operation.stream_item):
            data = event.data if event.json is None else event.json
            self.target.watcher.event(reply, schema, data, self.target.privacy.view(reply.call, 200, data))


def _overlay(headers: Mapping[str, str], changes: Headers) -> dict[str, str]:
    """Headers with some replaced or dropped, whatever their letter case."""
    changed = {name.lower() for name in changes}
    kept = {name: value for name, value in headers.items() if name.lower() not in changed}
    return kept | {name: str(value) for name, value in changes.items() if value is not None}


def _route(operation: Operation, ids: dict[str, str], query: Mapping[str, Any]) -> str:
    path = operation.path
    for name, id in ids.items():
        path = path.replace(f"{{{name}}}", quote(id, safe="", errors="surrogatepass"))
    pairs = {name: str(v).lower() if isinstance(v, bool) else v for name, v in query.items() if v is not None}
    return f"{path}?{urlencode(pairs, doseq=True, errors='surrogatepass')}" if pairs else path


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


def _is_rate_limit(reply: Reply) -> bool:
    """To a request for a lease, 429 is also a fair way to say that the pool is exhausted."""
    return reply.status == 429 and reply.subject != "acquireInstanceLease"


def _is_absent(operation: Operation, reply: Reply) -> bool:
    """Inference and tool calls belong to other hosts, so a control plane need not serve them."""
    if operation.document == "inference":
        return reply.status in (404, 405, 501)
    missing = reply.status == 404 and reply.media_type != "application/problem+json"
    return operation.id == "executeToolCall" and (missing or reply.status in (405, 501))
