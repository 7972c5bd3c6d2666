"""A mock of Hermes's JSON-RPC gateway: frames, sessions, turns and per-profile state."""

from ..core.registry import import_all
from .call import MethodCall, RpcError
from .connection import Connection, LocalConnection
from .core import Gateway
from .websocket import serve_socket

__all__ = ["Connection", "Gateway", "LocalConnection", "MethodCall", "RpcError", "serve_socket"]

import_all(f"{__name__}.methods")
