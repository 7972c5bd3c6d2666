"""The probe's line to hermes-testkit. It takes over stdin and stdout, so a plugin cannot disturb it."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

MARK = "\x1e"

settings: dict[str, Any] = json.loads(sys.argv[1])

_commands = os.fdopen(os.dup(0), encoding="utf-8")
_notes = os.fdopen(os.dup(1), "w", encoding="utf-8")
_lock = threading.RLock()


def redirect() -> None:
    """Give the plugin an empty stdin, and a file for its stdout."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(settings["stdout"], os.O_WRONLY | os.O_APPEND), 1)


def commands() -> Iterator[dict[str, Any]]:
    """Return the commands of hermes-testkit as they arrive."""
    return map(json.loads, _commands)


def plain(value: Any) -> Any:
    """The value if it is JSON, or else how it prints."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode(errors="replace"))
    except (TypeError, ValueError, RecursionError):
        return repr(value)


def note(note: str, /, **fields: Any) -> None:
    """Send hermes-testkit one note."""
    line = json.dumps({"note": note} | {name: plain(value) for name, value in fields.items()})
    with _lock:
        _notes.write(f"\n{MARK}{line}\n")
        _notes.flush()
