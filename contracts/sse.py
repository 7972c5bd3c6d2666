"""Parses server-sent events, for the suites' client and for the mock."""

import re
from dataclasses import dataclass
from typing import Any

from .documents import parse_json

_LINE_END = re.compile(rb"\r\n|\n|\r")


@dataclass(slots=True)
class ServerSentEvent:
    """One event of a `text/event-stream` body."""

    data: str
    id: str | None = None  # the event's own `id:` line
    event: str = "message"
    json: Any = None  # the data parsed, or None if it is not JSON
    has_bom: bool = False  # whether a byte order mark stood before its data


class EventParser:
    """The event stream format of the HTML standard, fed in pieces."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_return = False
        self._has_bom = False
        self._data: list[str] = []
        self._fields: dict[str, str] = {}

    def feed(self, chunk: bytes) -> list[ServerSentEvent]:
        """Return the events that this piece completes."""
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        *ended, rest = _LINE_END.split(chunk)
        events = []
        for piece in ended:
            written = (self._line + piece).decode(errors="replace")
            line = written.removeprefix("\ufeff")
            self._line.clear()
            name, _, value = line.partition(":")
            if name == "data":
                self._data.append(value.removeprefix(" "))
                self._has_bom |= line != written
            elif name in ("id", "event"):
                self._fields[name] = value.removeprefix(" ")
            elif not line:
                events += [self._event()] if self._data else []
                self._data, self._fields, self._has_bom = [], {}, False
        self._line += rest
        return events

    def _event(self) -> ServerSentEvent:
        event = ServerSentEvent(
            "\n".join(self._data), self._fields.get("id"), self._fields.get("event") or "message"
        )
        event.has_bom = self._has_bom
        try:
            event.json = parse_json(event.data)
        except ValueError:
            event.json = None
        return event
