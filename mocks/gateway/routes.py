"""The paths at which a mock serves its gateway: the WebSocket, health and the dashboard."""

from ..core.environment import Environment
from ..core.messages import Request, Response, Socket
from ..core.registry import route, socket_route
from .session import VERSION
from .websocket import serve_socket

OAUTH, POOL = "/api/providers/oauth", "/api/credentials/pool"


@socket_route("/api/ws")
async def gateway_socket(
    env: Environment, request: Request, path_params: dict[str, str], socket: Socket
) -> None:
    await serve_socket(env.gateway, request, socket)


@route("GET", "/api/health")
async def health(env: Environment, request: Request, _: dict[str, str]) -> Response:
    """`auth_required` means a password login, which the mock never has."""
    return Response(200, {"ok": True, "version": VERSION, "auth_required": False})


@route("GET", "/api/status")
async def status(env: Environment, request: Request, _: dict[str, str]) -> Response:
    return Response(200, {"version": VERSION, "auth_required": False})


async def _serve(env: Environment, request: Request, _: dict[str, str]) -> Response:
    return env.gateway.dashboard.handle(request, request.path)


for _method in ("GET", "POST", "DELETE"):
    route(_method, OAUTH, OAUTH + "/{rest...}", POOL, POOL + "/{rest...}")(_serve)
