"""Who may use the dashboard: its token or its cookies, and the `@dashboard_route` that asks for them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal
from urllib.parse import urlsplit

from ...core.environment import Environment
from ...core.messages import Problem, Request, Response
from ...core.registry import F, resolved
from ...core.routing import route
from ..live.password_login import TOKEN_SECONDS, PasswordLogin
from ..live.state import GatewayState
from ..transports.websocket import accepts_token
from .call import DashboardCall, DashboardError
from .cors import cors_headers, preflight

ACCESS, REFRESH, PROVIDER = "hermes_session_at", "hermes_session_rt", "hermes_session_provider"
BASIC = "basic"  # Hermes's name for its password provider


def dashboard_route(method: str, *paths: str, open_to: Literal["users", "all"] = "users") -> Callable[[F], F]:
    """Serve dashboard paths with a function, plain or async, from a `DashboardCall` to JSON or a response."""

    def register(handler: F) -> F:
        @wraps(handler)
        async def answer(gateway: GatewayState, request: Request, path: dict[str, str]) -> Response:
            headers = cors_headers(gateway.env, request)
            try:
                headers |= admit(gateway, request) if open_to == "users" else {}
                result = await resolved(handler(DashboardCall(gateway, request, path)))
            except Problem as problem:
                result = problem.response()
            response = result if isinstance(result, Response) else Response(200, result)
            response.headers = headers | response.headers
            return response

        route("gateway", method, *paths)(answer)
        route("gateway", "OPTIONS", *paths)(preflight)
        return handler

    return register


def admit(gateway: GatewayState, request: Request) -> dict[str, str]:
    """Refuse a request without credentials. Return the headers that renew its cookies, if that is due."""
    login = gateway.login
    if login is None:
        offered = (request.headers.get("x-hermes-session-token"), request.bearer)
        if any(accepts_token(gateway, token) for token in offered):
            return {}
        raise DashboardError(401, "Unauthorized")
    if access_expiry(login, request):
        return {}
    error, reason, jar = "session_expired", "invalid_or_expired_session", cookies(request)
    if not request.bearer and login.expiry("refresh", jar.get(REFRESH, "")):
        return session_cookies(login)
    if not (request.bearer or jar.get(ACCESS) or jar.get(REFRESH)):
        error, reason = "unauthenticated", "no_cookie"
    refusal = DashboardError(401, "Unauthorized", error=error, reason=reason, login_url=page(gateway.env))
    refusal.headers = {} if request.bearer or reason == "no_cookie" else cleared_cookies(gateway.env)
    raise refusal


def access_expiry(login: PasswordLogin, request: Request) -> int | None:
    """Return when the request's access token expires, or None if it has no valid one."""
    return login.expiry("access", request.bearer or cookies(request).get(ACCESS, ""))


def page(env: Environment, path: str = "/login") -> str:
    """Return a path of the dashboard as a client reaches it, which differs in a workspace."""
    return urlsplit(env.public_url).path + path


def cookies(request: Request) -> dict[str, str]:
    """Return the cookies by name. `SimpleCookie` would drop all for one odd cookie of another app."""
    pairs = (item.strip().partition("=") for item in request.headers.get("cookie", "").split(";"))
    return {name: value for name, _, value in reversed(list(pairs))}  # the most specific path comes first


def set_cookies(env: Environment, *settings: tuple[str, Any, int]) -> dict[str, str]:
    """Return the header that sets each (name, value, seconds to keep it)."""
    scope = f"HttpOnly; Path={page(env, '') or '/'}; SameSite=lax"
    return {"set-cookie": "\n".join(f"{name}={text}; Max-Age={age}; {scope}" for name, text, age in settings)}


def session_cookies(login: PasswordLogin) -> dict[str, str]:
    """Return the header that signs a client in."""
    return set_cookies(
        login.env,
        (ACCESS, login.token("access"), TOKEN_SECONDS["access"]),
        (REFRESH, login.token("refresh"), TOKEN_SECONDS["refresh"]),
        (PROVIDER, BASIC, TOKEN_SECONDS["refresh"]),
    )


def cleared_cookies(env: Environment) -> dict[str, str]:
    """Return the header that signs a client out."""
    return set_cookies(env, *((name, '""', 0) for name in (ACCESS, REFRESH, PROVIDER)))
