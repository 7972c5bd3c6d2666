"""A mock of Hermes's JSON-RPC gateway. Other parts of the mock import from here; overrides reach inside.

Each line imports only those below it:

    routes.py     the paths at which a mock serves its gateway
    core.py       `Gateway`: the whole, and what a test can do to it
    methods/      one module for each family of methods; a new handler goes here
    dashboard/    the HTTP side: the login, stored sessions, settings and provider logins
    transports/   connections over a WebSocket, over stdio and in this process
    rpc/          from a frame to a `MethodCall`, and on to its handler
    turns/        the agent that plays a script as a turn
    live/         what a restart loses: `GatewayState`, clients, sessions and their requests
    home/         what a restart keeps: profiles, their settings, tools and stored sessions
    messages.py   frames and `RpcError`
"""

from ..core.registry import import_all
from .core import Gateway
from .dashboard.providers import Dashboard
from .home.profile import Config, Profile
from .live.client import MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES, NORMAL, RESTARTING, send_frame
from .live.requests import Requests
from .live.session import Session
from .messages import Frame, RpcError
from .rpc.call import MethodCall
from .rpc.connection import Connection
from .rpc.dispatch import answer_call, check_keys
from .transports.buffered import BufferedConnection
from .transports.local import LocalConnection
from .transports.websocket import accepts_origin, accepts_token, serve_socket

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
    "accepts_origin",
    "accepts_token",
    "answer_call",
    "check_keys",
    "send_frame",
    "serve_socket",
]

import_all(__name__)  # the routes and the method handlers register themselves
