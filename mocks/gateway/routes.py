"""The paths at which a mock serves its gateway: the WebSocket, health and the dashboard."""

from ..core.messages import Request, Response, Socket
from ..core.routing import route, socket_route
from .core import Gateway
from .transports.websocket import serve_socket

OAUTH, POOL = "/api/providers/oauth", "/api/credentials/pool"


@socket_route("gateway", "/api/ws")
async def gateway_socket(gateway: Gateway, request: Request, _: dict[str, str], socket: Socket) -> None:
    await serve_socket(gateway, request, socket)


@route("gateway", "GET", "/api/health", "/api/status")
async def health(gateway: Gateway, request: Request, _: dict[str, str]) -> Response:
    """`auth_required` means a password login, which the mock never has."""
    status = {"version": gateway.env.personality.versions["hermes"], "auth_required": False}
    return Response(200, {"ok": True} | status if request.path.endswith("health") else status)


async def _dashboard(gateway: Gateway, request: Request, _: dict[str, str]) -> Response:
    return gateway.dashboard.handle(request, request.path)


for _method in ("GET", "POST", "DELETE"):
    route("gateway", _method, OAUTH, OAUTH + "/{rest...}", POOL, POOL + "/{rest...}")(_dashboard)
