"""The gateway's WebSocket route, and the dashboard routes of its provider logins."""

from typing import cast

from ..core.messages import Request, Response, Socket
from ..core.routing import socket_route
from .core import Gateway
from .dashboard.access import dashboard_route
from .dashboard.call import DashboardCall
from .transports.websocket import serve_socket

OAUTH, POOL = "/api/providers/oauth", "/api/credentials/pool"


@socket_route("gateway", "/api/ws")
async def gateway_socket(gateway: Gateway, request: Request, _: dict[str, str], socket: Socket) -> None:
    await serve_socket(gateway, request, socket)


def _providers(call: DashboardCall) -> Response:
    return cast(Gateway, call.gateway).dashboard.answer(call.request, call.request.path)


for _method in ("GET", "POST", "DELETE"):
    dashboard_route(_method, OAUTH, OAUTH + "/{rest...}", POOL, POOL + "/{rest...}")(_providers)
