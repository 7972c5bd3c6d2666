"""The invariants of HTTP: checks that are judged on every exchange, whoever made it."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...contracts import ResponseSpec, Schema, SchemaProblem
from ...contracts.bodies import content_for, is_readable, read_body
from ...contracts.media_types import EVENT_STREAM, is_json
from ...contracts.parameters import read_text
from ..engine.check import SHOULD, Check, Failed, invariant
from ..engine.results import Results
from ..safety.fields import USERS_KEYS, dig
from ..safety.operation_call import OperationRequest
from .http_response import HttpResponse, SentRequest

_CONTRACT = "the operation's contract"
ANSWERS = invariant("http.answers", "Every request gets a whole response in time.", source="RFC 9110 §3.4")
SERVER_ERROR = invariant(
    "http.server-error", "No request, valid or not, causes a server error.", source="RFC 9110 §15.6"
)
STATUS = invariant("http.status", "Every status is one that the operation declares.", source=_CONTRACT)
MEDIA_TYPE = invariant("http.media-type", "A success has the declared media type.", source=_CONTRACT)
SCHEMA = invariant("http.schema", "A success fits its schema, formats included.", source=_CONTRACT)
PROBLEM = invariant("http.problem", "An error has the declared media type and schema.", source=_CONTRACT)
STREAM_ITEM = invariant("http.stream-item", "Each event of a stream fits its schema.", source=_CONTRACT)
FRESH_ID = invariant(
    "http.fresh-id",
    "A new object does not take the id of one that was there before.",
    source="RFC 9110 §15.3.2",
)
PROBLEM_STATUS = invariant(
    "http.problem-status", "The `status` in a problem is the response's own.", source="RFC 9457 §3.1.2"
)
NO_REPEATS = invariant(
    "http.no-repeats",
    "No list holds one object twice, nor does a list of what a server offers.",
    source=_CONTRACT,
)
NO_CREDENTIALS = invariant(
    "http.secrets.fields",
    "No reply has a field, beyond its contract, that looks like a credential.",
    source="EDITH 0.4.0 deploy/control-plane/README.md: Build security; provider-auth contract",
    level=SHOULD,
)
TIMES = invariant(
    "http.times", "No object is updated or completed before it is created.", source=_CONTRACT, level=SHOULD
)
SET_UP = invariant(
    "run.set-up", "The objects that several checks share can be made.", source="the operations' contracts"
)

_NOT_THE_SERVERS_FAULT = (501, 502, 503, 504)
# Lists that a server makes, and whose items mean nothing more by being there twice.
_SETS = {"runtimeProviders", "contracts", "transports", "protocols", "discoveredTools", "choices"}
_SETS |= {"nativeMethods", "notifications", "serverRequests"}
_CREDENTIAL_NAME = re.compile(
    r"(token|passw(or)?d|secret|(api|private|access|signing)[-_]?key|credentials?|authorization|bearer"
    r"|device[-_]?code)$",
    re.IGNORECASE,
)
_NO_CREDENTIAL = re.compile(r".{0,7}|.*(\*\*\*|redacted).*", re.IGNORECASE)
_CLOCK_SKEW = 5  # seconds between replicas
_PAGE_TOKEN = re.compile("page|next|cursor|continuation", re.IGNORECASE)
# What a client or a runtime wrote. `http.secrets.echo` judges the declared fields of `authorization`.
_NOT_THE_SERVERS = USERS_KEYS | {"authorization", "structuredContent", "content", "errors"}
_ALWAYS_NEW = {
    "createPool": "pool",
    "createToolBundle": "bundle",
    "createToolBinding": "binding",
    "createMcpServer": "server",
}


@dataclass
class HttpInvariants:
    """Judges exchanges into `results`. The other fields are what a run may know beyond an exchange."""

    results: Results
    existing: Container[tuple[str, str]] = ()  # kind and id of what was there before
    is_invented: Callable[[str], bool] = lambda id: False  # whether an id is known to name nothing

    def silence(self, subject: str, sent: SentRequest, cause: str) -> None:
        failure = Failed("a response", cause, exchange={"request": sent.describe()}, cause=cause)
        self.results.failed(ANSWERS, failure, subject)

    def response(self, reply: HttpResponse, call: OperationRequest, *, upstream_fails: bool = False) -> None:
        operation, status = call.operation, reply.status
        self.results.passed(ANSWERS, operation.id)
        if not upstream_fails:
            self._judge(SERVER_ERROR, reply, not self._is_fault(status, call), "no server error", f"{status}")
        spec = operation.response(status)
        # A contract with no `default` says nothing of errors, and one with only errors nothing of success.
        if spec or (status < 400 and operation.response(operation.usual_status)):
            declared = f"status {' or '.join(map(str, operation.success_statuses))}, or an error"
            self._judge(STATUS, reply, spec is not None, declared, f"{status} from {operation.id}")
        if kind := reply.ok and not operation.is_foreign and _ALWAYS_NEW.get(operation.id):
            fresh = (kind, str(reply.get("id"))) not in self.existing
            self._judge(
                FRESH_ID, reply, fresh, "a new id", "reused id", "an id that was listed before the run"
            )
        if reply.media_type == "application/problem+json" and type(stated := reply.get("status")) is int:
            cause = "the problem states another status"
            self._judge(PROBLEM_STATUS, reply, stated == status, f"the status {status}", cause, str(stated))
        is_own = operation.id != "invokeHermesRpc" and not operation.is_foreign
        if isinstance(reply.json, dict) and is_own and not call.junk:
            self._contents(reply)
        if spec and operation.is_foreign:
            self._headers(reply, spec)
        if spec is None or spec.media_type is None or operation.method == "HEAD" or status in (204, 304):
            return
        if (
            reply.media_type == "text/event-stream"
            and isinstance(call.body, dict)
            and call.body.get("stream")
        ):
            return
        content_type = reply.headers.get("Content-Type", "")
        content = content_for(spec.contents, content_type)
        fits = content is not None
        got = reply.media_type or "no media type"
        cause = f"{got} for {status}"
        self._judge(MEDIA_TYPE if reply.ok else PROBLEM, reply, fits, spec.media_type, cause, cause)
        # An error of the wrong media type is one fault, whatever its body holds.
        # Likewise an echo of an invalid body is the same fault as accepting it.
        if call.junk if reply.ok else not fits:
            return
        check = SCHEMA if reply.ok else PROBLEM
        if content is None or is_json(content_type):
            if content or is_json(spec.media_type):
                self._body(check, reply, (content or spec.contents[0]).schema)
        elif reply.media_type != EVENT_STREAM and is_readable(content, content_type):
            try:
                self._value(check, reply, content.schema, read_body(content, content_type, reply.body))
            except ValueError:
                self._judge(check, reply, False, f"a body in {reply.media_type}", "a malformed body")

    def _headers(self, reply: HttpResponse, spec: ResponseSpec) -> None:
        for header in spec.headers:
            text = reply.headers.get(header.name)
            fits = not header.required if text is None else header.schema.is_valid(read_text(header, text))
            cause = f"the header {header.name} {'is missing' if text is None else 'breaks its schema'}"
            self._judge(SCHEMA if reply.ok else PROBLEM, reply, fits, "the declared headers", cause, cause)

    def _contents(self, reply: HttpResponse) -> None:
        """Judge what no schema here forbids: repeated items, times out of order, and credentials."""
        repeated, credentials = set[str](), set[str]()
        for name, value in _own_fields(reply.json):
            if isinstance(value, str):
                is_named = _CREDENTIAL_NAME.search(name) and not _PAGE_TOKEN.search(name)
                if is_named and not _NO_CREDENTIAL.fullmatch(value):
                    reply.redactor.add(value)
                    credentials.add(name)
            elif isinstance(value, list) and (name == "items" or name in _SETS):
                keys = [repr(dig(item, "id") or item) for item in value]
                repeated |= {name} if len(set(keys)) < len(keys) else set()
        if reply.ok:
            twice = f"{', '.join(sorted(repeated))} has an item twice"
            self._judge(NO_REPEATS, reply, not repeated, "each item once", twice, twice)
            items = reply.get("items")
            objects = items if isinstance(items, list) else [reply.json]
            for name in ("updatedAt", "completedAt"):
                if gaps := [gap for item in objects if (gap := _since_creation(item, name)) is not None]:
                    early = f"{name} is before createdAt"
                    self._judge(TIMES, reply, min(gaps) > -_CLOCK_SKEW, "times in their order", early, early)
        shown = f"it has {', '.join(sorted(credentials))}"
        self._judge(NO_CREDENTIALS, reply, not credentials, "a reply without credentials", shown, shown)

    def _is_fault(self, status: int, call: OperationRequest) -> bool:
        """A bad gateway is the server's own fault when it passed on what it should have refused."""
        if status in (502, 504):
            return call.junk or any(
                self.is_invented(id) for name, id in call.ids.items() if name != "providerId"
            )
        return status >= 500 and status not in _NOT_THE_SERVERS_FAULT

    def _judge(
        self,
        check: Check,
        reply: HttpResponse,
        holds: bool,
        expected: str,
        cause: str,
        observed: str | None = None,
    ) -> None:
        if holds:
            self.results.passed(check, reply.subject or "")
        else:
            self.results.failed(check, reply.failure(expected, observed, cause=cause))

    def _body(self, check: Check, reply: HttpResponse, schema: Schema) -> None:
        if not reply.is_json:
            self._judge(
                check, reply, False, "a JSON body", "not JSON", f"{len(reply.body)} bytes that are not JSON"
            )
        else:
            self._value(check, reply, schema, reply.json)

    def _value(self, check: Check, reply: HttpResponse, schema: Schema, value: Any) -> None:
        if problems := schema.problems(value):
            self._report(check, reply.subject, problems, value, reply.exchange)
        else:
            self.results.passed(check, reply.subject or "")

    def event(self, reply: HttpResponse, schema: Schema, data: Any, shown: Any) -> None:
        if problems := schema.problems(data):
            missing = all(problem.keyword == "required" and len(problem.path) == 1 for problem in problems)
            exchange = reply.exchange | {"event": shown}
            self._report(STREAM_ITEM, reply.subject, problems[:1] if missing else problems, data, exchange)
        else:
            self.results.passed(STREAM_ITEM, reply.subject or "")

    def _report(
        self, check: Check, subject: str | None, problems: Iterable[SchemaProblem], body: Any, exchange: Any
    ) -> None:
        for problem in problems:
            # The same field of another list item, or in another operation, is the same fault.
            names = [part for part in problem.path if isinstance(part, str)]
            field = ".".join(names[1:] if names[:1] == ["items"] and len(names) > 1 else names)
            observed = f"{problem.pointer or 'the body'} is {_describe(body, problem.path)}"
            cause = f"{field or 'the body'} {problem.message}"
            expected = f"{problem.field or 'the body'} {problem.wanted}"
            self.results.failed(
                check, Failed(expected, observed, subject=subject, exchange=exchange, cause=cause)
            )


def _since_creation(document: Any, name: str) -> float | None:
    """Return the seconds from `createdAt` to another time, if the two can be compared."""
    try:
        return (
            datetime.fromisoformat(document[name]) - datetime.fromisoformat(document["createdAt"])
        ).total_seconds()
    except (KeyError, TypeError, ValueError):
        return None


def _own_fields(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each field, at any depth, whose name the server chose."""
    waiting: list[Any] = [document]
    while waiting:
        holder = waiting.pop()
        if isinstance(holder, list):
            waiting += holder
        elif isinstance(holder, dict):
            yield from holder.items()
            waiting += [value for name, value in holder.items() if name not in _NOT_THE_SERVERS]


def _describe(document: Any, path: tuple[str | int, ...]) -> str:
    """The type of what lies at a path. The exchange has the value, masked as it must be."""
    try:
        for part in path:
            document = document[part]
    except (LookupError, TypeError):
        return "absent"
    if isinstance(document, str | list):
        return f"a {'string' if isinstance(document, str) else 'list'} of {len(document)}"
    names = {type(None): "null", bool: "a boolean", dict: "an object"}
    return names.get(type(document), "a number")
