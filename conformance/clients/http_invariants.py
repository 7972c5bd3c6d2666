"""The invariants of HTTP: checks that are judged on every exchange, whoever made it."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Any

from ...contracts import Schema, SchemaProblem
from ..engine.check import Check, Failed, invariant
from ..engine.results import Results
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
SET_UP = invariant(
    "run.set-up", "The objects that several checks share can be made.", source="the operations' contracts"
)

_NOT_THE_SERVERS_FAULT = (501, 502, 503, 504)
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
        if spec or status < 400:  # a contract with no `default` says nothing of errors
            declared = f"status {' or '.join(map(str, operation.success_statuses))}, or an error"
            self._judge(STATUS, reply, spec is not None, declared, f"{status} from {operation.id}")
        if kind := reply.ok and _ALWAYS_NEW.get(operation.id):
            fresh = (kind, str(reply.get("id"))) not in self.existing
            self._judge(
                FRESH_ID, reply, fresh, "a new id", "reused id", "an id that was listed before the run"
            )
        if spec is None or spec.media_type is None:
            return
        if (
            reply.media_type == "text/event-stream"
            and isinstance(call.body, dict)
            and call.body.get("stream")
        ):
            return
        fits = reply.media_type == spec.media_type
        got = reply.media_type or "no media type"
        cause = f"{got} for {status}"
        self._judge(MEDIA_TYPE if reply.ok else PROBLEM, reply, fits, spec.media_type, cause, cause)
        # An error of the wrong media type is one fault, whatever its body holds.
        # Likewise an echo of an invalid body is the same fault as accepting it.
        if spec.schema and "json" in spec.media_type and (not call.junk if reply.ok else fits):
            self._body(SCHEMA if reply.ok else PROBLEM, reply, spec.schema)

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
        elif problems := schema.problems(reply.json):
            self._report(check, reply.subject, problems, reply.json, reply.exchange)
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
            self.results.failed(
                check, Failed(str(problem), observed, subject=subject, exchange=exchange, cause=cause)
            )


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
