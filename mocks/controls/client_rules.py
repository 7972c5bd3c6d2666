"""How a client breaks the contracts, and how much of them it exercises."""

from dataclasses import dataclass
from typing import Any

from ...contracts import Contracts, InputError, Operation, Schema, parse_json
from ..core.messages import Request
from ..core.validation import read_parameters
from .journal import parsed

MAX_VIOLATIONS = 1000
RULES = {
    "unknown-route": "Requests go to routes of the contracts.",
    "parameters": "Path, query and header parameters fit their schemas.",
    "body": "A request body fits its schema.",
    "media-type": "A request body has the declared media type.",
    "envelope": "Frames are JSON-RPC 2.0.",
    "unknown-method": "Calls name methods of the catalog.",
    "params": "A method's params fit its schema.",
    "answer": "The answer to a server request fits its schema.",
}


@dataclass(frozen=True, slots=True)
class Violation:
    """One way in which a client broke the contracts."""

    rule: str
    subject: str
    detail: str  # never quotes a value

    def __str__(self) -> str:
        return f"[{self.rule}] {self.subject}: {self.detail}"


def check_rule(rule: str) -> None:
    """Refuse a name that is no rule for clients."""
    if rule not in RULES:
        raise InputError(f"unknown rule {rule!r}; use one of: {', '.join(RULES)}")


class ClientViolations:
    """Records violations and coverage whatever the personality, so a lax mock catches a lax client."""

    def __init__(self, contracts: Contracts) -> None:
        self.contracts = contracts
        self.exercised: dict[str, bool] = {}  # by operation or method: whether it ever succeeded
        self.waived: set[tuple[str, str | None]] = set()
        self._found: dict[Violation, None] = {}
        self._asked: dict[str, str] = {}  # the method of each open server request, by id

    @property
    def violations(self) -> list[Violation]:
        return [
            item for item in self._found if not {(item.rule, None), (item.rule, item.subject)} & self.waived
        ]

    def saw(self, name: str, succeeded: bool) -> None:
        if not self.exercised.get(name):
            self.exercised[name] = succeeded

    def flag(self, rule: str, subject: str, detail: str) -> None:
        if len(self._found) < MAX_VIOLATIONS:
            self._found[Violation(rule, subject[:200], detail[:500])] = None

    def _fits(self, rule: str, subject: str, schema: Schema, value: Any, label: str = "") -> None:
        if not schema.is_valid(value):
            for problem in schema.problems(value):
                self.flag(rule, subject, f"{label} {problem.message}" if label else str(problem))

    def media_type(self, operation: Operation, request: Request) -> None:
        sent = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if operation.body_media_type not in (None, sent):
            self.flag("media-type", operation.id, f"Content-Type must be {operation.body_media_type}")

    def request(self, operation: Operation, request: Request, path_params: dict[str, str]) -> None:
        values = read_parameters(operation, request, path_params)
        for item in operation.parameters:
            if item.name in values:
                self._fits("parameters", operation.id, item.schema, values[item.name], item.name)
            elif item.required and item.location != "cookie":
                self.flag("parameters", operation.id, f"{item.name} is required")
        if (
            operation.body
            and "json" in str(operation.body_media_type)
            and (request.body or operation.body_required)
        ):
            try:
                self._fits("body", operation.id, operation.body, parse_json(request.body))
            except ValueError:
                self.flag("body", operation.id, "the body must be JSON")

    def call(self, name: str, params: Any, relayed: bool) -> None:
        """Check a native call. One that is `relayed` by the control plane gets its `profile` there."""
        if method := self.contracts.methods.get(name):
            params = {} if params is None else params
            if relayed and method.takes_profile and isinstance(params, dict):
                params = {"profile": "default"} | params
            self._fits("params", name, method.params, params)
        elif name != "gateway.ping":
            self.flag("unknown-method", name, "is not in the catalog")

    def client_frame(self, text: str | bytes, relayed: bool) -> None:
        frames = parsed(text)
        for frame in frames if isinstance(frames, list) and frames else [frames]:
            if not isinstance(frame, dict) or frame.get("jsonrpc") != "2.0" or isinstance(text, bytes):
                self.flag("envelope", "frame", 'a frame must be a JSON object, as text, with jsonrpc "2.0"')
            elif isinstance(frame.get("method"), str):
                self.call(frame["method"], frame.get("params"), relayed)
            elif "id" not in frame or ("result" in frame) == ("error" in frame):
                self.flag("envelope", "frame", "a frame needs a method, or an id with a result or an error")
            elif (name := self._asked.pop(str(frame["id"]), None)) and "result" in frame:
                self._fits("answer", name, self.contracts.server_requests[name].result, frame["result"])

    def server_frame(self, text: str) -> None:
        frame = parsed(text) if '"srq-' in text else None
        if isinstance(frame, dict) and frame.get("method") in self.contracts.server_requests:
            self._asked[frame["id"]] = frame["method"]
            if len(self._asked) > MAX_VIOLATIONS:
                del self._asked[next(iter(self._asked))]
