"""How a client breaks the contracts, and how much of them it exercises."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...contracts import Contracts, InputError, Operation, Schema
from ...contracts.bodies import content_for, is_readable, read_body
from ..core.messages import Request
from ..core.validation import read_parameters, sent_content
from .client_conduct import Conduct, ConnectionConduct, as_object
from .journal import parsed

MAX_VIOLATIONS = 1000
_POOL_IS_BUSY = ("acquireInstanceLease", 503)  # an ordinary refusal, after which a new key is right
Waiver = tuple[str, str | None]  # a rule, and the one subject for which it is waived


class Rule(NamedTuple):
    """One demand on clients. A `should` is advice, which fails no test."""

    title: str
    level: Literal["must", "should"] = "must"
    symptom: str = ""  # what the user of a client that breaks it sees


RULES = {
    "unknown-route": Rule("Requests go to routes of the contracts."),
    "parameters": Rule("Path, query and header parameters fit their schemas."),
    "body": Rule("A request body fits its schema."),
    "media-type": Rule("A request body has the declared media type."),
    "envelope": Rule("Frames are JSON-RPC 2.0."),
    "unknown-method": Rule("Calls name methods of the catalog."),
    "params": Rule("A method's params fit its schema."),
    "answer": Rule("The answer to a server request fits its schema."),
    "capabilities": Rule(
        "A connection sends client.capabilities before it prompts.",
        "should",
        "is never asked: commands that need approval are blocked, and questions get an empty answer",
    ),
    "unanswered": Rule(
        "Each server request gets an answer, if only an error.",
        "should",
        "sees the turn hang until the request times out",
    ),
    "answered-twice": Rule(
        "A server request is answered once.", "should", "sees the second answer have no effect"
    ),
    "choice": Rule(
        "An approval is answered with one of the choices that it offers.",
        "should",
        "sees the command run, since Hermes takes any word but deny for consent",
    ),
    "session-id": Rule(
        "A method is given the kind of session id that it takes, live or stored.",
        "should",
        "is told that a session which exists is not found",
    ),
    "reload": Rule(
        "After a truncated replay or a new epoch, a session is loaded again before it is used.",
        "should",
        "sees a conversation with a part missing, or one that takes no more prompts",
    ),
    "idempotency-key": Rule(
        "A retry keeps the idempotency key of the first attempt.", "should", "gets the same thing done twice"
    ),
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


def read_waivers(texts: Iterable[str]) -> set[Waiver]:
    """Return the waivers that are written as RULE or RULE:SUBJECT."""
    parts = [text.partition(":") for text in texts]
    waivers = {(rule.strip().lower(), subject.strip() or None) for rule, _, subject in parts}
    for rule, _ in waivers:
        check_rule(rule)
    return waivers


class ClientViolations:
    """Records violations and coverage whatever the personality, so a lax mock catches a lax client."""

    def __init__(self, contracts: Contracts) -> None:
        self.contracts = contracts
        self.exercised: dict[str, bool] = {}  # by operation or method: whether it ever succeeded
        self.heard = False  # whether any request came, even one outside the contracts
        self.waived: set[Waiver] = set()
        self.conduct = Conduct(contracts, self.flag)
        self.on_found: Callable[[Violation], None] = lambda violation: None  # hears of each new one
        self._found: dict[Violation, None] = {}

    @property
    def findings(self) -> list[Violation]:
        """The violations and the advice that are not waived."""
        detail = _with_symptom("unanswered", "had no answer when the client hung up")
        left = dict.fromkeys(Violation("unanswered", name, detail) for name in self.conduct.abandoned())
        return [item for item in self._found | left if self._counts(item)]

    @property
    def violations(self) -> list[Violation]:
        return [item for item in self.findings if RULES[item.rule].level == "must"]

    @property
    def advice(self) -> list[Violation]:
        return [item for item in self.findings if RULES[item.rule].level == "should"]

    def _counts(self, item: Violation) -> bool:
        return not {(item.rule, None), (item.rule, item.subject)} & self.waived

    def saw(self, name: str, succeeded: bool) -> None:
        if not self.exercised.get(name):
            self.exercised[name] = succeeded

    def flag(self, rule: str, subject: str, detail: str) -> None:
        item = Violation(rule, subject[:200], _with_symptom(rule, detail[:500]))
        if item not in self._found and len(self._found) < MAX_VIOLATIONS:
            self._found[item] = None
            if self._counts(item):
                self.on_found(item)

    def exchange(
        self,
        operation: Operation,
        request: Request,
        path_params: dict[str, str],
        status: int | None,
        *,
        valid: bool = False,
    ) -> None:
        """Judge a request that has ended, with a status or none. A `valid` one is not validated again."""
        if not self.exercised.get(operation.id):
            for name in (operation.id, *operation.twins):
                self.saw(name, status is not None and status < 400)
        if request.body and request.headers.get("content-type", "") != operation.body_media_type:
            self._media_type(operation, request)
        if not valid:
            self._request(operation, request, path_params)
        if key := request.headers.get("idempotency-key"):
            settled = status is not None and (status < 500 or (operation.id, status) == _POOL_IS_BUSY)
            if self.conduct.in_doubt or not settled:
                sent = hash((request.path, request.query_string, request.bearer, request.body))
                self.conduct.keyed(operation.id, sent, key, settled=settled)

    def relayed_call(self, request: Request) -> str | None:
        """Judge the native call in the body of `invokeHermesRpc`, and return its method."""
        body = as_object(parsed(request.body))
        if not isinstance(name := body.get("method"), str):
            return None
        self._call(name, body.get("params"), relayed=True)
        return name

    def _fits(self, rule: str, subject: str, schema: Schema, value: Any, label: str = "") -> None:
        if not schema.is_valid(value):
            for problem in schema.problems(value):
                self.flag(rule, subject, f"{label} {problem.message}" if label else str(problem))

    def _media_type(self, operation: Operation, request: Request) -> None:
        if operation.bodies and not content_for(operation.bodies, request.headers.get("content-type", "")):
            declared = " or ".join(content.declared for content in operation.bodies)
            self.flag("media-type", operation.id, f"Content-Type must be {declared}")

    def _request(self, operation: Operation, request: Request, path_params: dict[str, str]) -> None:
        values = read_parameters(operation, request, path_params)
        for item in operation.parameters:
            if item.key in values:
                self._fits("parameters", operation.id, item.schema, values[item.key], item.name)
            elif item.required:
                self.flag("parameters", operation.id, f"{item.name} is required")
        if operation.bodies and (request.body or operation.body_required):
            content, content_type = sent_content(operation, request)
            if content and is_readable(content, content_type):
                try:
                    self._fits(
                        "body", operation.id, content.schema, read_body(content, content_type, request.body)
                    )
                except ValueError as error:
                    self.flag("body", operation.id, f"the body {str(error).partition(' (')[0]}")

    def _call(self, name: str, params: Any, relayed: bool) -> None:
        """Check a native call. One that is `relayed` by the control plane gets its `profile` there."""
        if method := self.contracts.methods.get(name):
            try:
                params = method.named(params)
            except ValueError as error:
                return self.flag("params", name, str(error))
            if relayed and method.takes_profile:
                params = {"profile": "default"} | params
            self._fits("params", name, method.params, params)
        elif name != "gateway.ping":
            self.flag("unknown-method", name, "is not in the catalog")

    def client_frame(self, text: str | bytes, connection: ConnectionConduct) -> list[Any]:
        """Judge a frame of the client. Return its messages, of which a batch has several."""
        value = parsed(text)
        frames = value if isinstance(value, list) and value else [value]
        for frame in frames:
            if not isinstance(frame, dict) or frame.get("jsonrpc") != "2.0" or isinstance(text, bytes):
                self.flag("envelope", "frame", 'a frame must be a JSON object, as text, with jsonrpc "2.0"')
            elif isinstance(name := frame.get("method"), str):
                self._call(name, frame.get("params"), connection.relayed)
                params = as_object(frame.get("params"))
                connection.called(frame.get("id"), name, params)
                if name == "request.answer":
                    self._answer(params, connection)
            elif "id" not in frame or ("result" in frame) == ("error" in frame):
                self.flag("envelope", "frame", "a frame needs a method, or an id with a result or an error")
            else:
                self._answer(frame, connection)
        return frames

    def _answer(self, answer: dict[str, Any], connection: ConnectionConduct) -> None:
        if (name := connection.answered(answer.get("id"), answer.get("result"))) and "result" in answer:
            self._fits("answer", name, self.contracts.server_requests[name].result, answer["result"])


def _with_symptom(rule: str, detail: str) -> str:
    return f"{detail}; the user {RULES[rule].symptom}" if RULES[rule].symptom else detail
