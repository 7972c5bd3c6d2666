"""Judging watched traffic: the target by the clients' invariants, and the client by the mock's rules."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...contracts import Contracts, Operation
from ...contracts.sse import ServerSentEvent
from ...mocks.controls.client_conduct import ConnectionConduct, as_object
from ...mocks.controls.client_rules import ClientViolations
from ...mocks.controls.recording import RecordingWriter
from ...mocks.core.messages import Request
from ...mocks.core.routing import Router
from ...reports import Redactor
from ...reports.vocabulary import contract_words
from ..clients.http_invariants import HttpInvariants
from ..clients.http_response import HttpResponse, SentRequest
from ..clients.response import json_or
from ..clients.rpc_invariants import RpcInvariants
from ..clients.rpc_response import RpcResponse
from ..engine.check import SHOULD, invariant
from ..engine.results import Results
from ..safety.operation_call import OperationRequest
from ..safety.privacy import shape
from .tap import Exchange

ALL_JUDGED = invariant(
    "proxy.judged",
    "All traffic of the contracts could be read and judged.",
    source="docs/proxy.md",
    level=SHOULD,
)
MAX_OPEN_CALLS = 10_000  # on one connection
_OUTAGES = (429, 502, 503, 504)  # often the words of a load balancer, and no promise broken
_RELAYED_CALL = "invokeHermesRpc"


def outline(value: Any) -> Any:
    """Return a value's shape, with only the keys that the contracts have: any other may be conversation."""
    if isinstance(value, dict):
        words = contract_words()
        return {key if key.lower() in words else "…": outline(child) for key, child in value.items()}
    return [outline(child) for child in value] if isinstance(value, list) else shape(value)


class _WatchedResponse(RpcResponse):
    """A response to someone else's call, whose params are as private as its result."""

    @property
    def exchange(self) -> dict[str, Any]:
        return super().exchange | {"request": {"method": self.method, "params": outline(self.params)}}


@dataclass(slots=True)
class _Stream:
    reply: HttpResponse | None  # None if it is not of an operation
    number: int = 0  # in the recording


class Judge:
    """The `Watcher` of a proxy. What it learns goes to `results`, `client` and the `recorder`."""

    def __init__(
        self, contracts: Contracts, results: Results, recorder: RecordingWriter | None = None
    ) -> None:
        self.contracts, self.results, self.recorder = contracts, results, recorder
        self.client = ClientViolations(contracts)
        self.redactor = Redactor()
        self.rpc = RpcInvariants(contracts, results, self.redactor, outline)
        self.exchanges = self.frames = 0
        self.has_heard_target = False
        self._http = HttpInvariants(results)
        self._router = Router()
        for operation in contracts.operations.values():
            for path in operation.routes:
                self._router.add(operation.method, path, operation)
        self._roots = tuple({f"/{item.path.split('/')[1]}/" for item in contracts.operations.values()})

    def exchange(self, exchange: Exchange) -> None:
        request, status = exchange.request, exchange.status
        operation, ids, _ = self._router.find(request.method, request.path)
        if self.recorder and not exchange.notes:
            self.recorder.learn(request, exchange.headers, exchange.body)
        if operation is None:
            self.client.conduct.fetched(request.path)
            # A server has routes beyond the contracts, so only its own refusal shows that one is wrong.
            if status in (404, 405) and request.path.startswith(self._roots) and request.method != "OPTIONS":
                self.client.flag(
                    "unknown-route", f"{request.method} {request.path}", "is in none of the contracts"
                )
            return
        self.exchanges += 1
        self.client.exchange(operation, request, ids, status, valid=not exchange.sent_whole)
        method = self.client.relayed_call(request) if operation.id == _RELAYED_CALL else None
        if exchange.notes:
            if self.recorder and exchange.ended:
                self.recorder.stream_ended(exchange.notes.number)
        elif status and exchange.body is not None:
            reply = self._response(exchange, operation, ids, status)
            if method and reply.ok and not {"result", "error"}.isdisjoint(as_object(reply.json)):
                self.answer(method, json_or(request.body).get("params"), reply.json)
            if self.recorder:
                self.recorder.exchange(request, status, exchange.headers, exchange.body)

    def _response(
        self, exchange: Exchange, operation: Operation, ids: dict[str, str], status: int
    ) -> HttpResponse:
        request, media_type = exchange.request, exchange.headers.get("content-type", "")
        reply = HttpResponse(
            SentRequest(request.method, operation.path, {}, None, "the client"),
            call := OperationRequest(operation, ids, json_or(request.body) if request.body else None),
            status,
            {"Content-Type": media_type},
            exchange.body or b"",
            self.redactor,
            lambda call, status, body: outline(body),
        )
        if status != 304 and (status not in _OUTAGES or "json" in media_type):
            self.has_heard_target = True
            self._http.response(reply, call)
        return reply

    def event(self, exchange: Exchange, event: ServerSentEvent) -> None:
        request, status = exchange.request, exchange.status or 200
        if exchange.notes is None:
            operation, ids, _ = self._router.find(request.method, request.path)
            exchange.notes = _Stream(operation and self._response(exchange, operation, ids, status))
            if self.recorder and operation:
                self.recorder.learn(request, exchange.headers, None)
                exchange.notes.number = self.recorder.exchange(request, status, exchange.headers, None)
        if (reply := exchange.notes.reply) is None:
            return
        if schema := reply.call.operation.stream_item:
            data = event.data if event.json is None else event.json
            self._http.event(reply, schema, data, None if schema.is_valid(data) else outline(data))
        if self.recorder:
            self.recorder.event(exchange.notes.number, event)

    def answer(self, method: str, params: Any, frame: dict[str, Any]) -> None:
        """Judge the response to a native call."""
        response = _WatchedResponse(method, {} if params is None else params, frame, outline)
        self.has_heard_target = True
        self.rpc.answer(response)
        if method in self.contracts.methods:
            self.client.saw(method, response.ok)

    def socket(self, request: Request) -> "_SocketJudge | None":
        relayed = request.path.startswith(self._roots) and request.path.endswith("/gateway")
        return _SocketJudge(self, request, relayed) if relayed or request.path.endswith("/api/ws") else None

    def unread(self, request: Request | None, why: str) -> None:
        if request is None or self._router.find(request.method, request.path)[0]:
            self.results.record(ALL_JUDGED, (), "blocked", why)

    def crashed(self, error: Exception) -> None:
        last = traceback.extract_tb(error.__traceback__)[-1]  # its message might quote the traffic
        why = (
            f"judging a connection failed: {type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
        )
        self.results.record(ALL_JUDGED, (), "error", why)


class _SocketJudge:
    """Pairs the calls and responses of one gateway connection."""

    def __init__(self, judge: Judge, request: Request, relayed: bool) -> None:
        self._judge, self._recorder = judge, judge.recorder
        self._conduct = ConnectionConduct(judge.client.conduct, relayed)
        self._number = self._recorder.socket(request) if self._recorder else 0
        self._calls: dict[Any, list[dict[str, Any]]] = {}  # by id, which a client may use twice
        self._waiting = 0
        self._knows_all_calls = True
        self._has_batched = False

    def from_client(self, message: str | bytes) -> None:
        self._judge.frames += 1
        self._has_batched = self._has_batched or message.lstrip()[:1] == "["
        for frame in self._judge.client.client_frame(message, self._conduct):
            if not isinstance(frame, dict):
                continue
            if self._recorder:
                self._recorder.frame(self._number, "client", frame)
            is_answer = "method" not in frame and ("result" in frame or "error" in frame)
            if frame.get("id") is None or is_answer:
                continue
            if self._waiting < MAX_OPEN_CALLS:
                self._calls.setdefault(_key(frame["id"]), []).append(frame)
                self._waiting += 1
            else:
                self._knows_all_calls = False
                self._judge.unread(None, f"over {MAX_OPEN_CALLS:,} calls were open at once on a connection")

    def from_target(self, message: str | bytes) -> None:
        judge, value = self._judge, json_or(message)
        judge.frames += 1
        for frame in value if self._has_batched and isinstance(value, list) else [value]:
            judge.rpc.frame(frame)
            if not isinstance(frame, dict):
                continue
            self._conduct.received(frame)
            if self._recorder:
                self._recorder.frame(self._number, "server", frame)
            if "method" not in frame and frame.get("id") is not None:  # null answers what had no usable id
                self._response(frame)

    def _response(self, frame: dict[str, Any]) -> None:
        key = _key(frame["id"])
        calls = self._calls.get(key)
        if calls or self._knows_all_calls:
            self._judge.rpc.response(frame, was_asked_for=bool(calls))
        if not calls:
            return
        self._waiting -= 1
        call = calls.pop(0)
        if not calls:
            del self._calls[key]
        if calls and calls[-1].get("method") != call.get("method"):
            for each in (call, *calls):  # nobody can tell which call a response is for
                each["method"] = None
        if isinstance(call.get("method"), str):
            self._judge.answer(call["method"], call.get("params"), frame)

    def closed(self, *, by_client: bool) -> None:
        for calls in self._calls.values():
            for call in calls:
                if str(call.get("method")) in self._judge.contracts.methods:
                    self._judge.client.saw(call["method"], False)
        self._conduct.closed(by_client=by_client)


def _key(id: Any) -> Any:
    return str(id) if isinstance(id, dict | list) else id
