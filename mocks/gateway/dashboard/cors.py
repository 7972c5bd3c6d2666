"""Which web pages may read the dashboard's replies."""

import re

from ...core.environment import Environment
from ...core.messages import Request, Response
from ..live.state import GatewayState

_LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1)(:\d+)?")


def cors_headers(env: Environment, request: Request) -> dict[str, str]:
    """Return the headers that let a page read a reply. As in Hermes, a local page may not send cookies."""
    origin = request.headers.get("origin", "")
    allowed = {"access-control-allow-origin": origin, "vary": "Origin"}
    if env.settings.allows_origin(origin):
        return allowed | {"access-control-allow-credentials": "true"}
    return allowed if _LOCAL_PAGE.fullmatch(origin) else {}


async def preflight(gateway: GatewayState, request: Request, _: dict[str, str]) -> Response:
    """Answer a browser that asks whether it may send a request."""
    if not {"origin", "access-control-request-method"} <= request.headers.keys():
        return Response(405, {"detail": "Method Not Allowed"})
    if not (headers := cors_headers(gateway.env, request)):
        return Response(400, None, "text/plain", raw=b"This origin is not allowed; see --allow-origin")
    headers["access-control-allow-methods"] = "DELETE, GET, HEAD, OPTIONS, PATCH, POST, PUT"
    headers["access-control-max-age"] = "600"
    if wanted := request.headers.get("access-control-request-headers"):
        headers["access-control-allow-headers"] = wanted
    return Response(200, None, "text/plain", headers, b"OK")
