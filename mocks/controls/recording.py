"""The file that `proxy --record` writes and `mock --replay` reads: JSON Lines, with credentials masked."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec

from ...contracts import InputError, parse_json
from ...contracts.documents import read_text
from ...contracts.sse import ServerSentEvent
from ...reports import Redactor
from ...reports.redaction import MASK
from ..core.messages import Request
from .client_conduct import as_object, remember
from .journal import parsed

FORMAT, VERSION = "hermes-testkit-recording", 1
MAX_RECORDING_BYTES = 256 * 1024 * 1024
MAX_SECRETS = 128  # the latest are also masked in free text
_MAX_NESTING = 128
_KEPT_HEADERS = ("content-type", "etag", "retry-after")
_SHORTEST_COOKIE = 16  # a shorter one is a preference, and may be a common word
# Credentials in fields whose names do not say so.
_SECRET_PARAMS = {
    "mcp.servers.set_api_key": "value",
    "mcp.servers.oauth.callback": "code",
    "vault.add": "secret",
    "connection.respond": "result",
}
_SECRET_MAPS = ("headers", "extra_headers", "default_headers", "env", "environment", "credentials", "secrets")
_PLAIN_ANSWERS = (
    "approval",
    "clarify",
    "terminal.read",
    "window.read",
    "preview.read",
    "preview.act",
    "tour",
)


class RecordedRequest(msgspec.Struct, omit_defaults=True):
    """An HTTP request, without its headers."""

    method: str
    path: str
    query: str = ""
    body: Any = None


class RecordedResponse(msgspec.Struct, omit_defaults=True):
    """An HTTP response. That of a stream has no body: its events follow on lines of their own."""

    status: int
    headers: dict[str, str] = {}
    body: Any = None


class RecordedEvent(msgspec.Struct, omit_defaults=True):
    """One server-sent event."""

    data: Any
    id: str | None = None
    event: str = "message"


class RecordedLine(msgspec.Struct, omit_defaults=True):
    """One line after the first. `socket` or `http` numbers the connection or exchange that it belongs to."""

    socket: int = 0
    at: float = 0  # seconds from the start of the recording
    client: dict[str, Any] | None = None
    server: dict[str, Any] | None = None
    http: int = 0
    request: RecordedRequest | None = None
    response: RecordedResponse | None = None
    event: RecordedEvent | None = None
    ended: bool = False


class Masker(Redactor):
    """A redactor for endless traffic: it knows the gateway's secret fields, and forgets old secrets."""

    def __init__(self) -> None:
        self._latest: dict[str, None] = {}
        super().__init__()

    def add(self, *secrets: str | None) -> None:
        for secret in filter(None, secrets):
            self._latest.pop(secret, None)
            self._latest[secret] = None
        if len(self._latest) > 2 * MAX_SECRETS:
            secrets = tuple(self._latest)[-MAX_SECRETS:]
            self._latest, self._forms = dict.fromkeys(secrets), set()
        super().add(*secrets)

    def masked(self, message: Any) -> Any:
        """Return a body or frame with its credentials masked."""
        call = as_object(message)
        params, field = as_object(call.get("params")), _SECRET_PARAMS.get(str(call.get("method")))
        if call.get("method") == "config.set" and self.value({str(params.get("key")): "x"}) != {
            params.get("key"): "x"
        }:
            field = "value"
        if field in params:
            message = call | {"params": params | {field: self.hidden(params[field])}}
        self.learn(message)
        return self.value(self._without_maps(message))

    def hidden(self, value: Any) -> Any:
        """Return a value with all its texts masked, here and wherever else they appear."""
        if isinstance(value, str):
            self.learn({"secret": value})
            return value and MASK
        if isinstance(value, dict):
            return {key: self.hidden(child) for key, child in value.items()}
        return [self.hidden(child) for child in value] if isinstance(value, list) else value

    def _without_maps(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: self.value(child, secret=True)
                if key in _SECRET_MAPS and isinstance(child, dict)
                else self._without_maps(child)
                for key, child in value.items()
            }
        return [self._without_maps(child) for child in value] if isinstance(value, list) else value


class RecordingWriter:
    """Writes a new recording, a line at a time. If writing fails, it stops and `failure` says why."""

    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_file() and path.stat().st_size:
                raise InputError(f"{path} exists; move it, or choose another --record")
            self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        self.path, self.failure = path, ""
        self._masker = Masker()
        self._count, self._started = 0, monotonic()
        self._plain: dict[str, None] = {}  # ids of the server requests whose answers are no secrets
        self._write({"format": FORMAT, "version": VERSION})
        self._has_traffic = False

    def close(self) -> None:
        """Close the file. One with no traffic is left empty, so that the next run can record to it."""
        with suppress(OSError):  # a pipe cannot be emptied
            if not self._has_traffic:
                self._file.truncate(0)
        with suppress(OSError):  # each line was flushed, or has set `failure`
            self._file.close()

    def _write(self, line: Any) -> None:
        self._has_traffic = True
        try:
            if not self.failure:
                self._file.write(msgspec.json.encode(line) + b"\n")
                self._file.flush()
        except OSError as error:
            self.failure = f"the recording {self.path} is cut off: {error.strerror}"

    def learn(self, request: Request, headers: dict[str, str], body: bytes | None) -> None:
        """Learn the credentials of any exchange, such as a login, to mask them in what is recorded."""
        cookies = f"{request.headers.get('cookie', '')};{headers.get('set-cookie', '')}".replace(",", ";")
        values = (item.partition("=")[2].strip('" ') for item in cookies.split(";"))
        self._masker.add(*(value for value in values if len(value) >= _SHORTEST_COOKIE and " " not in value))
        self._masker.learn([request.headers | {"cookie": ""}, request.query])
        for raw in (request.body, body):
            with suppress(ValueError):
                self._masker.learn(parse_json(raw or b""))

    def socket(self, request: Request) -> int:
        """Return the number of a WebSocket that has opened."""
        self.learn(request, {}, None)
        self._count += 1
        return self._count

    def frame(self, socket: int, sender: str, frame: dict[str, Any]) -> None:
        if sender == "server":
            for request in (frame, *(as_object(frame.get("result")).get("open_requests") or ())):
                if as_object(request).get("method") in _PLAIN_ANSWERS:
                    remember(self._plain, str(request.get("id")))
        elif frame.get("method") == "request.answer":
            frame = frame | {"params": self._answer(as_object(frame.get("params")))}
        elif "method" not in frame:
            frame = self._answer(frame)
        self._write(
            {
                "socket": socket,
                "at": round(monotonic() - self._started, 3),
                sender: self._masker.masked(frame),
            }
        )

    def _answer(self, answer: dict[str, Any]) -> dict[str, Any]:
        if "result" not in answer or str(answer.get("id")) in self._plain:
            return answer
        return answer | {"result": self._masker.hidden(answer["result"])}

    def exchange(self, request: Request, status: int, headers: dict[str, str], body: bytes | None) -> int:
        """Record an exchange, or the start of a stream. Return its number."""
        self._count += 1
        kept = {name: headers[name] for name in _KEPT_HEADERS if name in headers}
        sent = parsed(request.body)
        if as_object(sent).get("method") == "request.answer":
            sent = sent | {"params": self._answer(as_object(sent.get("params")))}
        response = RecordedResponse(status, kept, self._masker.masked(parsed(body or b"")))
        self._write(
            RecordedLine(http=self._count, request=recorded(request, sent, self._masker), response=response)
        )
        return self._count

    def event(self, number: int, event: ServerSentEvent) -> None:
        data = self._masker.masked(event.data if event.json is None else event.json)
        self._write(RecordedLine(http=number, event=RecordedEvent(data, event.id, event.event)))

    def stream_ended(self, number: int) -> None:
        self._write(RecordedLine(http=number, ended=True))


def recorded(request: Request, body: Any, masker: Masker) -> RecordedRequest:
    """Return a request, whose body is parsed, as a recording has it."""
    query = masker.text(f"?{request.query_string}")[1:]
    return RecordedRequest(request.method, masker.text(request.path), query, masker.masked(body))


def read_recording(path: Path) -> Iterator[RecordedLine]:
    """Yield the lines of a recording. A file of another kind, or a broken line, is refused by name."""
    texts = enumerate(read_text(path, MAX_RECORDING_BYTES).split("\n"), 1)
    lines = ((number, text) for number, text in texts if text.strip())
    header = as_object(parsed(next(lines, (0, ""))[1]))
    if header.get("format") != FORMAT:
        raise InputError(f"{path}: not a hermes-testkit recording; make one with proxy --record")
    if header.get("version") != VERSION:
        raise InputError(
            f"{path}: this release reads recording version {VERSION}, not {header.get('version')!r}"
        )
    for number, text in lines:
        try:
            yield msgspec.convert(parse_json(text, _MAX_NESTING), RecordedLine)
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{path}, line {number}: cut off or damaged ({error})") from None
