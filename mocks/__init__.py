"""Mocks of the control plane, the gateway and a model, and their adapters.

Names load on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapters.server import serve
    from .controls.handle import HermesMock, HermesServer
    from .core.personality import Personality
    from .core.settings import Settings
    from .mock import Mock
    from .personalities import find_personality

_HOMES = {
    "HermesMock": "controls.handle",
    "HermesServer": "controls.handle",
    "Mock": "mock",
    "Personality": "core.personality",
    "find_personality": "personalities",
    "Settings": "core.settings",
    "serve": "adapters.server",
}
__all__ = ["HermesMock", "HermesServer", "Mock", "Personality", "Settings", "find_personality", "serve"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
