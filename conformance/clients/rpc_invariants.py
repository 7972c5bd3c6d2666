"""The invariants of JSON-RPC: checks that are judged on every frame, whoever caused it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...contracts import Contracts, Schema
from ...reports import Redactor
from ..engine.check import SHOULD, Check, Failed, invariant
from ..engine.results import Results
from ..safety.fields import dig
from ..safety.privacy import excerpt
from .rpc_response import NO_SUCH_METHOD, Frame, RpcResponse

CATALOG = "gateway catalog"
ANSWERS = invariant("rpc.answers", "Every call gets a response in time.", source="JSON-RPC 2.0 §5")
ENVELOPE = invariant(
    "rpc.envelope",
    "Every frame is a JSON-RPC 2.0 request, notification or response.",
    source="JSON-RPC 2.0 §4 and §5",
)
ONCE = invariant(
    "rpc.response.once", "A connection gets one response for each of its own calls.", source="JSON-RPC 2.0 §5"
)
NO_CRASH = invariant(
    "native.no-crash", "Params that fit the catalog cause no internal error.", source="JSON-RPC 2.0 §5.1"
)
RESULT = invariant("native.result.schema", "Every result fits its schema.", source=CATALOG)
EVENT = invariant("native.event.schema", "Every event's payload fits its schema.", source=CATALOG)
REQUEST = invariant("native.request.schema", "Every server request fits its schema.", source=CATALOG)
DECLARED = invariant(
    "native.undeclared", "Every event and server request is in the catalog.", source=CATALOG, level=SHOULD
)


def envelope_fault(frame: Any) -> str | None:
    """Return what keeps a frame from being JSON-RPC 2.0, if anything."""
    if not isinstance(frame, dict):
        return "a frame that is not a JSON object"
    if frame.get("jsonrpc") != "2.0":
        return 'a frame whose jsonrpc is not "2.0"'
    if "method" in frame:
        return None if isinstance(frame["method"], str) else "a method that is not a string"
    if "id" not in frame:
        return "a response without an id"
    if ("result" in frame) == ("error" in frame):
        return "a response with both or neither of result and error"
    code, message = dig(frame, "error", "code"), dig(frame, "error", "message")
    if "error" in frame and not (type(code) is int and isinstance(message, str)):
        return "an error without an integer code and a string message"
    return None


@dataclass
class RpcInvariants:
    """Judges frames and responses into `results`."""

    contracts: Contracts
    results: Results
    redactor: Redactor
    view: Callable[[Any], Any]  # a value as a finding may show it

    def frame(self, frame: Any) -> None:
        """Anything that arrives on a socket."""
        if fault := envelope_fault(frame):
            failure = Failed("a JSON-RPC 2.0 frame", fault, exchange=self._shown(frame), cause=fault)
            self.results.failed(ENVELOPE, failure)
            return
        self.results.passed(ENVELOPE)
        contracts, params = self.contracts, frame.get("params")
        if "method" in frame and "id" in frame:
            request = contracts.server_requests.get(frame["method"])
            self._pushed(REQUEST, frame["method"], request and request.params, params, frame)
        elif "method" in frame:
            kind = str(dig(params, "type") if frame["method"] == "event" else frame["method"])
            payload = dig(params, "payload")
            schema = contracts.notifications.get(kind)
            self._pushed(EVENT, kind, schema, {} if payload is None else payload, frame)

    def answer(self, answer: RpcResponse) -> None:
        results, method = self.results, self.contracts.methods.get(answer.method)
        if method is None or answer.code == NO_SUCH_METHOD:
            return
        results.passed(ANSWERS, method.name)
        if method.params.is_valid(answer.params):
            if answer.crashed:
                results.failed(
                    NO_CRASH, answer.failure("a result or a refusal", f"internal {answer.summary}")
                )
            else:
                results.passed(NO_CRASH, method.name)
        if answer.ok:
            self._fits(RESULT, method.name, "result", method.result, answer.result, lambda: answer.exchange)

    def silence(self, method: str, params: Any, cause: str) -> None:
        exchange = {"request": {"method": method, "params": params}}
        subject = method if method in self.contracts.methods else None
        failure = Failed("a response", cause, subject=subject, exchange=exchange, cause=cause)
        self.results.failed(ANSWERS, failure)

    def response(self, frame: Frame, *, was_asked_for: bool) -> None:
        if was_asked_for:
            self.results.passed(ONCE)
        else:
            observed = "a response that no open call of the connection asked for"
            failure = Failed("one response for each call", observed, exchange=self._shown(frame))
            self.results.failed(ONCE, failure)

    def _pushed(self, check: Check, name: str, schema: Schema | None, value: Any, frame: Frame) -> None:
        if schema:
            self.results.passed(DECLARED)
            self._fits(check, "", name, schema, value, lambda: self._shown(frame))
        else:
            name = excerpt(self.redactor, name, 60)
            failure = Failed("a name from the catalog", name, exchange=self._shown(frame), cause=name)
            self.results.failed(DECLARED, failure)

    def _fits(
        self, check: Check, subject: str, what: str, schema: Schema, value: Any, exchange: Callable[[], Any]
    ) -> None:
        problems = schema.problems(value)
        for problem in problems:
            field = ".".join([what, *(part for part in problem.path if isinstance(part, str))])
            rule = problem.message.partition(";")[0]  # what follows is advice for a client
            cause = f"{field} {rule}"
            observed = f"{what}{problem.pointer} breaks `{problem.keyword}`"
            failure = Failed(f"{field} {problem.wanted}", observed, exchange=exchange(), cause=cause)
            self.results.failed(check, failure, subject)
        if not problems:
            self.results.passed(check, subject)

    def _shown(self, frame: Any) -> dict[str, Any]:
        return {"frame": self.view(frame)}
