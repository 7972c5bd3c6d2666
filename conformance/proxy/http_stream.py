"""Finding the heads and bodies in one direction of an HTTP/1.1 connection, without changing a byte.

A parser such as httptools does not say at which byte a head ends, which a relay must know.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_HEAD_BYTES = 256 * 1024
UNTIL_CLOSED, CHUNKED = -1, -2  # in place of a body's length
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{1,15}")


class NotHttp(Exception):
    """The bytes cannot be split into messages."""


@dataclass(slots=True)
class Head:
    """A request line or status line, with its headers."""

    raw: str  # as Latin-1, which keeps every byte
    start: list[str]  # the three parts of the first line
    headers: dict[str, str]  # by lower-case name

    @classmethod
    def parse(cls, raw: str) -> "Head":
        first, *lines = raw.strip().split("\n")
        start = first.rstrip().split(" ", 2)
        if len(start) < 2:
            raise NotHttp("its first line is not HTTP")
        headers: dict[str, str] = {}
        for line in lines:
            name, _, value = line.partition(":")
            name, value = name.lower(), value.strip()
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return cls(raw, start, headers)

    def body_length(self, otherwise: int) -> int:
        """Return the length that the headers declare, by RFC 9112 §6.3."""
        if coding := self.headers.get("transfer-encoding"):
            return CHUNKED if coding.lower().endswith("chunked") else UNTIL_CLOSED
        if (length := self.headers.get("content-length")) is None:
            return otherwise
        if not (length.isascii() and length.isdigit() and len(length) < 19):
            raise NotHttp("its Content-Length is not one number")
        return int(length)


# A head; or bytes to pass on, with the part of a body that they carry; or None at a message's end.
Piece = Head | tuple[bytes, bytes] | None


class HttpStream:
    """Splits bytes into pieces. After a `Head`, the caller sets `length` before it takes the next piece."""

    def __init__(self) -> None:
        self.length = 0
        self.unread = b""
        self._left = 0  # bytes of the body or chunk
        self._state = "head"  # or body, size, chunk, trailers

    def feed(self, data: bytes) -> Iterator[Piece]:
        data, at = self.unread + data, 0
        try:
            while at < len(data):
                if self._state in ("body", "chunk"):
                    part = data[at:] if self._left == UNTIL_CLOSED else data[at : at + self._left]
                    at += len(part)
                    yield part, part
                    if self._left != UNTIL_CLOSED:
                        self._left -= len(part)
                    if self._left == 0:
                        self._state = "head" if self._state == "body" else "size"
                        if self._state == "head":
                            yield None
                elif self._state == "head":
                    if not (found := _END_OF_HEAD.search(data, at)):
                        break
                    yield Head.parse(data[at : found.end()].decode("latin-1"))
                    at = found.end()
                    self._left = self.length
                    self._state = "size" if self.length == CHUNKED else "body" if self.length else "head"
                    if not self.length:
                        yield None
                elif end := data.find(b"\n", at) + 1:
                    ended = self._chunk_line(data[at:end].strip())
                    yield data[at:end], b""
                    at = end
                    if ended:
                        yield None
                else:
                    break
        finally:
            self.unread = data[at:]
        if len(self.unread) > MAX_HEAD_BYTES:
            raise NotHttp(f"its head is larger than {MAX_HEAD_BYTES // 1024} KiB")

    def _chunk_line(self, line: bytes) -> bool:
        """Take a line between chunks, and return whether it ends the message."""
        if self._state == "trailers":
            self._state = "trailers" if line else "head"
        elif line:
            if not (size := _CHUNK_SIZE.match(line)):
                raise NotHttp("a chunk has no size")
            self._left = int(size[0], 16)
            self._state = "chunk" if self._left else "trailers"
        return self._state == "head"

    def pass_all(self) -> bytes:
        """Take all that follows for one body, as after an upgrade. Return what was held back."""
        held, self.unread = self.unread, b""
        self._state, self._left = "body", UNTIL_CLOSED
        return held
