"""What the plugin writes to stdout, apart from what Hermes's own threads write there meanwhile."""

import io
import os
import sys
import threading
from contextlib import suppress
from typing import Any

from .channel import settings
from .ownership import owner

_SHOWN_BYTES = 2000
_lock = threading.RLock()
_hermes_wrote: dict[int, int] = {}  # the end of each of its writes, by the start


class _Stdout(io.FileIO):
    def write(self, data: Any, /) -> int:
        with _lock:
            count = super().write(data)
            if count and not any(owner.get()):
                _hermes_wrote[self.tell() - count] = self.tell()
            return count


def install() -> None:
    """Replace stdout with one that has no buffer, so that each write has an owner."""
    raw: Any = _Stdout(1, "w", closefd=False)
    sys.stdout = io.TextIOWrapper(raw, sys.stdout.encoding, sys.stdout.errors, write_through=True)


def position() -> int:
    """Return how much has been written."""
    with suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()  # the plugin may have put its own stream there
    with _lock:
        return os.path.getsize(settings["stdout"])


def since(start: int) -> str:
    """Return the first of what the plugin, or a child of it, has written from a position on."""
    end, found = position(), bytearray()
    if end > start:
        with open(settings["stdout"], "rb") as file:
            while start < end and len(found) < _SHOWN_BYTES:
                if start in _hermes_wrote:
                    start = _hermes_wrote[start]
                else:
                    file.seek(start)
                    found += file.read(1)
                    start += 1
    return found.decode(errors="replace")
