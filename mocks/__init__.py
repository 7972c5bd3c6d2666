"""Mocks of the control plane, the gateway and a model, and their adapters.

Names load on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core import Mock
    from .kit.handle import HermesMock, HermesServer
    from .server import serve
    from .settings import Settings

PERSONALITIES: tuple[str, ...] = ("contract", "edith-0.4")

_HOMES = {
    "HermesMock": "kit.handle",
    "HermesServer": "kit.handle",
    "Mock": "core",
    "Settings": "settings",
    "serve": "server",
}
__all__ = ["HermesMock", "HermesServer", "Mock", "Settings", "serve"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
