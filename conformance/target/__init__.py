"""The target of a run, and the guarded client through which all traffic to it leaves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .options import Options

if TYPE_CHECKING:
    from .client import Client
    from .events import Event, Stream
    from .guard import Place, Unsafe
    from .opening import open_target
    from .reply import Reply
    from .target import Target

__all__ = ["Client", "Event", "Options", "Place", "Reply", "Stream", "Target", "Unsafe", "open_target"]

# Loaded on first use, so that `check --help` needs no HTTP library.
_HOMES = {
    "Client": "client",
    "Event": "events",
    "Place": "guard",
    "Reply": "reply",
    "Stream": "events",
    "Target": "target",
    "Unsafe": "guard",
    "open_target": "opening",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
