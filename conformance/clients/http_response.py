"""A response, with the assertions that checks make about it. Each failure carries the exchange."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from ...contracts import parse_json
from ..engine.check import Blocked, Failed
from ..safety.fields import dig
from ..safety.operation_call import OperationRequest
from ..safety.privacy import Privacy, shape

_SHOWN_HEADERS = ("Content-Type", "ETag", "Allow", "Retry-After", "WWW-Authenticate")
_SHOWN_TEXT = 120


@dataclass(slots=True)
class SentRequest:
    """A request as a finding shows it: without the credentials and the user's extra headers."""

    method: str
    path: str  # with its query
    headers: dict[str, str]
    body: bytes | None
    caller: str

    def describe(self) -> dict[str, Any]:
        request = {"method": self.method, "url": self.path, "as": self.caller, "headers": self.headers}
        return request if self.body is None else request | {"body": _decode(self.body)}


class HttpResponse:
    def __init__(
        self,
        sent: SentRequest,
        call: OperationRequest | None,
        status: int,
        headers: Mapping[str, str],
        body: bytes,
        privacy: Privacy,
    ) -> None:
        self.sent = sent
        self.call = call
        self.status = status
        self.headers = headers  # names match in any letter case
        self.body = body
        self._privacy = privacy
        self.is_json = True
        try:
            self.json: Any = parse_json(body)
        except ValueError:
            self.json, self.is_json = None, False

    def __repr__(self) -> str:
        return f"<Reply {self.status} to {self.sent.method} {self.sent.path}>"

    @property
    def subject(self) -> str | None:
        return self.call.operation.id if self.call else None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def refused(self) -> bool:
        return 400 <= self.status < 500

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def media_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    @property
    def items(self) -> list[dict[str, Any]]:
        """The objects of a list."""
        if not isinstance(items := self["items"], list):
            raise self._missing("a list in items")
        return [item for item in items if isinstance(item, dict)]

    def __getitem__(self, field: str) -> Any:
        if not isinstance(self.json, dict) or field not in self.json:
            raise self._missing(f"the field {field}")
        return self.json[field]

    def get(self, *fields: str) -> Any:
        """A field, or one nested in it; None if it is not there."""
        return dig(self.json, *fields)

    def _missing(self, what: str) -> Exception:
        """A body that breaks its schema is reported once, by the watch, and only blocks what needs it."""
        spec = self.call.operation.response(self.status) if self.call else None
        if self.ok and spec and spec.schema and not spec.schema.is_valid(self.json):
            return Blocked(f"the reply of {self.subject} breaks its schema and lacks {what}")
        return self.failure(f"a reply with {what}", self.summary)

    @cached_property
    def visible(self) -> Any:
        """The body as a finding may show it."""
        return self._privacy.view(self.call, self.status, self.json if self.is_json else self.text)

    @property
    def summary(self) -> str:
        title = None if self.ok else dig(self.visible, "title")
        return f"{self.status} {self._privacy.excerpt(title, _SHOWN_TEXT)}" if title else str(self.status)

    @property
    def exchange(self) -> dict[str, Any]:
        headers = {name: self.headers[name] for name in _SHOWN_HEADERS if name in self.headers}
        response = {"status": self.status, "headers": headers} | ({"body": self.visible} if self.body else {})
        return {"request": self.sent.describe(), "response": response}

    def show(self, value: Any) -> str:
        """A value from this reply, for a finding: only its type and length if it may be someone else's."""
        return self._privacy.excerpt(
            value if _holds(self.visible, value) else shape(value), _SHOWN_TEXT, repr
        )

    def failure(self, expected: str, observed: str | None = None, **more: Any) -> Failed:
        more.setdefault("subject", self.subject)
        return Failed(expected, observed or self.summary, exchange=self.exchange, **more)

    def require(self, condition: object, expected: str, observed: str | None = None, **more: Any) -> Self:
        if not condition:
            raise self.failure(expected, observed, **more)
        return self

    def expect(self, *statuses: int) -> Self:
        return self.require(self.status in statuses, "status " + " or ".join(map(str, statuses)))

    def expect_ok(self, why: str = "") -> Self:
        return self.require(self.ok, f"success: {why}" if why else "success")

    def expect_refusal(self, why: str = "") -> Self:
        return self.require(self.refused, f"a refusal (4xx): {why}" if why else "a refusal (4xx)")

    def need(self) -> Self:
        """For set-up, which is not what the check is about: a failure blocks it."""
        if not self.ok:
            raise Blocked(f"it needs {self.subject or self.sent.path}, which answered {self.summary}")
        return self


def _decode(body: bytes) -> Any:
    try:
        return parse_json(body)
    except ValueError:
        return body.decode(errors="backslashreplace")


def _holds(document: Any, value: Any) -> bool:
    if document == value:
        return True
    children = (
        document.values() if isinstance(document, dict) else document if isinstance(document, list) else ()
    )
    if any(_holds(child, value) for child in children):
        return True
    return isinstance(value, list | tuple) and all(_holds(document, item) for item in value)
