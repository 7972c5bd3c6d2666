"""A mock of Hermes's JSON-RPC gateway: frames, sessions, turns and per-profile state."""

from ..core.registry import import_all
from .call import Frame, MethodCall, RpcError
from .connection import (
    MAX_BACKLOG_BYTES,
    MAX_BACKLOG_FRAMES,
    NORMAL,
    RESTARTING,
    BufferedConnection,
    Connection,
    LocalConnection,
    send_frame,
)
from .core import Gateway
from .dashboard import Dashboard
from .dispatch import answer_call, check_keys
from .home import Config, Profile
from .requests import Requests
from .session import Session
from .websocket import accepts_token, serve_socket

__all__ = [
    "MAX_BACKLOG_BYTES",
    "MAX_BACKLOG_FRAMES",
    "NORMAL",
    "RESTARTING",
    "BufferedConnection",
    "Config",
    "Connection",
    "Dashboard",
    "Frame",
    "Gateway",
    "LocalConnection",
    "MethodCall",
    "Profile",
    "Requests",
    "RpcError",
    "Session",
    "accepts_token",
    "answer_call",
    "check_keys",
    "send_frame",
    "serve_socket",
]

import_all(f"{__name__}.methods")
