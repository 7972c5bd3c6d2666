"""The latest calls and frames, and assertions about them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson

from ...contracts import Operation
from ..core.messages import Request
from ..core.validation import read_parameters

if TYPE_CHECKING:
    from ...reports import Redactor

MAX_ENTRIES = 1000  # calls, and frames
MAX_ENTRY_BYTES = 64 * 1024  # of a larger body or frame, only the size is kept


def kept(raw: Any) -> Any:
    """Return a body or frame, or its size if it is too large to keep."""
    return raw if len(raw) <= MAX_ENTRY_BYTES else f"({len(raw):,} bytes)"


def parsed(raw: bytes | str) -> Any:
    """Return JSON values, or the text if it is not JSON."""
    try:
        return orjson.loads(raw) if raw else None
    except ValueError:
        return raw if isinstance(raw, str) else raw.decode(errors="replace")


def arguments_of(operation: Operation, request: Request, path_params: dict[str, str]) -> dict[str, Any]:
    """Return an operation's body fields and declared parameters, in one dict."""
    body = parsed(request.body)
    return (body if isinstance(body, dict) else {}) | read_parameters(operation, request, path_params)


def route_arguments(request: Request, path_params: dict[str, str]) -> dict[str, Any]:
    """Return the body fields, query and path parameters of a request outside the contracts."""
    body = parsed(request.body)
    return (body if isinstance(body, dict) else {}) | request.query | path_params


def mismatches(wanted: Any, actual: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Yield the paths at which `actual` lacks what is `wanted`. Any object may have more fields."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key, value in wanted.items():
            yield from mismatches(value, actual[key], (*path, key)) if key in actual else [(*path, key)]
    elif wanted != actual:
        yield path


@dataclass(slots=True, repr=False)
class RecordedCall:
    """One call by a client, or for one. Its parts are parsed only when they are read."""

    journal: "Journal"
    name: str  # the operation id or method name; for any other request, its method and path
    sent: Any
    request: Request | None = None
    operation: Operation | None = None
    path_params: dict[str, str] | None = None
    status: int | None = None  # the HTTP status, or the JSON-RPC error code (0 for a result)
    answer: Any = b""
    route: str | None = None  # of the stub or fault that it fits, as the test wrote it

    @property
    def body(self) -> Any:
        return parsed(self.sent)

    @property
    def headers(self) -> dict[str, str]:
        return self.request.headers if self.request else {}

    @property
    def arguments(self) -> dict[str, Any]:
        """A method's params; an operation's body fields with its path, query and header parameters."""
        if self.request and self.operation:
            return arguments_of(self.operation, self.request, self.path_params or {})
        if self.request:
            return route_arguments(self.request, self.path_params or {})
        return body if isinstance(body := self.body, dict) else {}

    @property
    def reply(self) -> Any:
        return parsed(self.answer)

    def shown(self) -> dict[str, Any]:
        """Return the call as JSON values, with secrets masked."""
        call = {"name": self.name, "arguments": self.arguments, "status": self.status, "reply": self.reply}
        return self.journal.redactor().value(call | {"headers": self.headers})

    def __repr__(self) -> str:
        shown = self.shown()
        return f"{shown['name']}({_brief(shown['arguments'])}) -> {self.status}"


class Journal:
    """A client's latest calls and frames."""

    def __init__(self, secrets: tuple[str, ...]) -> None:
        self.calls: deque[RecordedCall] = deque(maxlen=MAX_ENTRIES)
        self.frames: deque[tuple[str, Any]] = deque(maxlen=MAX_ENTRIES)  # who sent it, and its text
        self.total = 0
        self._secrets = secrets

    def redactor(self) -> "Redactor":
        from ...reports import Redactor

        return Redactor(self._secrets)

    def add(self, call: RecordedCall) -> RecordedCall:
        self.calls.append(call)
        self.total += 1
        return call

    def find(self, name: str | None, match: dict[str, Any] | None) -> list[RecordedCall]:
        named = [call for call in self.calls if name in (None, call.name, call.route)]
        return (
            [call for call in named if not any(True for _ in mismatches(match, call.arguments))]
            if match
            else named
        )

    def complaint(self, name: str, match: dict[str, Any] | None, times: int | None) -> str | None:
        """Return why the calls are not as expected, if they are not. No `times` means at least once."""
        found, mask = self.find(name, match), self.redactor().value
        dropped = self.total - len(self.calls)
        if (found and times is None) or (len(found) == times and not dropped):
            return None
        wanted = f"{name} with {_brief(mask(match))}" if match else name
        lines = [f"expected {'a call' if times is None else f'{times} calls'} of {wanted}; saw {len(found)}"]
        if found:
            lines += [f"  {call!r}" for call in found[:5]]
        elif named := self.find(name, None):
            nearest = min(reversed(named), key=lambda call: len(list(mismatches(match, call.arguments))))
            lines.append(f"nearest: {nearest!r}")
            for path in mismatches(match, nearest.arguments):
                sent = _at(mask(nearest.arguments), path)
                lines.append(f"  {'.'.join(path)}: expected {_at(mask(match), path)}, was {sent}")
        else:
            lines += [f"latest: {call!r}" for call in list(self.calls)[-3:]] or ["the client made no call"]
        if dropped:
            lines.append(
                f"the count is unsure: the journal keeps {MAX_ENTRIES:,} calls and has dropped {dropped:,}"
            )
        return "\n".join(lines)


def _at(value: Any, path: tuple[str, ...]) -> str:
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return "absent"
        value = value[key]
    return _brief(value)


def _brief(value: Any) -> str:
    text = orjson.dumps(value, default=repr).decode()
    return text if len(text) <= 300 else text[:300] + "…"
