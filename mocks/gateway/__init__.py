"""A mock of Hermes's JSON-RPC gateway: frames, sessions, turns and per-profile state."""

from ..rules import import_all
from .call import Call, RpcError
from .connection import Connection, LocalConnection
from .core import Gateway
from .websocket import serve_socket

__all__ = ["Call", "Connection", "Gateway", "LocalConnection", "RpcError", "serve_socket"]

import_all(f"{__name__}.methods")
