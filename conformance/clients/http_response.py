"""An HTTP response, with the assertions that checks make about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from ...reports import Redactor
from ..engine.check import Blocked
from ..safety.fields import dig
from ..safety.operation_call import OperationRequest
from ..safety.privacy import excerpt, shape
from .response import BaseResponse, json_or

_SHOWN_HEADERS = ("Content-Type", "ETag", "Allow", "Retry-After", "WWW-Authenticate")
_SHOWN_TEXT = 120
_NOT_JSON = object()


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
        if self.body is None:
            return request
        return request | {"body": json_or(self.body, self.body.decode(errors="backslashreplace"))}


@dataclass(eq=False)
class HttpResponse(BaseResponse):
    """A whole response. `view` gives a body, by its call and status, as a finding may show it."""

    sent: SentRequest
    call: OperationRequest | None
    status: int
    headers: Mapping[str, str]  # names match in any letter case
    body: bytes
    redactor: Redactor
    view: Callable[[OperationRequest | None, int, Any], Any]

    def __post_init__(self) -> None:
        document = json_or(self.body, _NOT_JSON)
        self.is_json = document is not _NOT_JSON
        self.json: Any = document if self.is_json else None

    def __repr__(self) -> str:
        return f"<HttpResponse {self.status} to {self.sent.method} {self.sent.path}>"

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
        """A body that breaks its schema is reported once, by the invariant, and only blocks what needs it."""
        spec = self.call.operation.response(self.status) if self.call else None
        if self.ok and spec and spec.schema and not spec.schema.is_valid(self.json):
            return Blocked(f"the reply of {self.subject} breaks its schema and lacks {what}")
        return self.failure(f"a reply with {what}", self.summary)

    @cached_property
    def visible(self) -> Any:
        """The body as a finding may show it."""
        return self.view(self.call, self.status, self.json if self.is_json else self.text)

    @property
    def summary(self) -> str:
        title = None if self.ok else dig(self.visible, "title")
        return f"{self.status} {excerpt(self.redactor, title, _SHOWN_TEXT)}" if title else str(self.status)

    @property
    def exchange(self) -> dict[str, Any]:
        headers = {name: self.headers[name] for name in _SHOWN_HEADERS if name in self.headers}
        response = {"status": self.status, "headers": headers} | ({"body": self.visible} if self.body else {})
        return {"request": self.sent.describe(), "response": response}

    def show(self, value: Any) -> str:
        """A value from this reply, for a finding: only its type and length if it may be someone else's."""
        return excerpt(
            self.redactor, value if _holds(self.visible, value) else shape(value), _SHOWN_TEXT, repr
        )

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


def _holds(document: Any, value: Any) -> bool:
    if document == value:
        return True
    children = (
        document.values() if isinstance(document, dict) else document if isinstance(document, list) else ()
    )
    if any(_holds(child, value) for child in children):
        return True
    return isinstance(value, list | tuple) and all(_holds(document, item) for item in value)
