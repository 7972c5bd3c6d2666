"""The routes of the password login: for cookies, for a native app's tokens (RFC 8252), and for tickets."""

import re
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import unquote, urlencode

from ...core.messages import Response
from ..live.password_login import TICKET_SECONDS, TOKEN_SECONDS, PasswordLogin
from .access import (
    BASIC,
    access_expiry,
    cleared_cookies,
    cookies,
    dashboard_route,
    page,
    session_cookies,
    set_cookies,
)
from .call import DashboardCall, DashboardError

NATIVE_COOKIE = "hermes_session_pkce"
_LOOPBACK_URL = re.compile(r"http://(127\.0\.0\.1|\[::1\])(:\d+)?([/?].*)?")
_LANDING_PAGE = re.compile(r"/(?![/\\]|login|auth/|api(/|$))\S*")
_FORM = b"""<!doctype html><title>Sign in</title>
<form><input name="username" aria-label="Username">
<input name="password" type="password" aria-label="Password">
<button type="submit">Sign in</button><output></output></form>
<script>document.forms[0].onsubmit = async event => {
  event.preventDefault();
  const next = new URLSearchParams(location.search).get("next") || "";
  const body = JSON.stringify({provider: "basic", next, ...Object.fromEntries(new FormData(event.target))});
  const reply = await (await fetch("auth/password-login", {method: "POST", body})).json();
  if (reply.ok) location = reply.next; else document.querySelector("output").value = reply.detail;
}</script>"""


@dataclass
class _PasswordBody:
    provider: str
    username: str
    password: str
    next: str = ""


@dataclass
class _NativeRequest:
    provider: str = ""
    code_challenge: str = ""
    code_challenge_method: str = ""
    redirect_uri: str = ""
    state: str = ""


@dataclass
class _CodeBody:
    code: str
    code_verifier: str


@dataclass
class _RefreshBody:
    refresh_token: str


def _login(call: DashboardCall, provider: str = BASIC, *, missing: int = 404) -> PasswordLogin:
    if call.gateway.login is None:
        raise DashboardError(missing, "The gateway has no login; start the mock with --login USER:PASSWORD")
    if provider != BASIC:
        raise DashboardError(404, "Unknown provider")
    return call.gateway.login


def _to_form(call: DashboardCall, headers: dict[str, str], **query: str) -> Response:
    location = page(call.gateway.env) + (f"?{urlencode(query)}" if query else "")
    return Response(302, headers=headers | {"location": location})


@dashboard_route("GET", "/", open_to="all")
def front_page(call: DashboardCall) -> Response:
    """Give a desktop app the token to use, as Hermes does. A token that is a secret is never shown."""
    if call.gateway.login:
        if not access_expiry(call.gateway.login, call.request):
            return _to_form(call, {}, next="/")
        script = "window.__HERMES_AUTH_REQUIRED__=true;"
    elif call.gateway.env.settings.authentication == "none":
        script = 'window.__HERMES_SESSION_TOKEN__="any-token";window.__HERMES_AUTH_REQUIRED__=false;'
    else:
        script = "window.__HERMES_AUTH_REQUIRED__=false;"
    html = f"<!doctype html><script>{script}</script>This is a mock of Hermes."
    return Response(200, None, "text/html", raw=html.encode())


@dashboard_route("GET", "/login", open_to="all")
def login_form(_: DashboardCall) -> Response:
    """Serve the form, for clients that sign in through a browser or a web view."""
    return Response(200, None, "text/html", {"cache-control": "no-store"}, _FORM)


@dashboard_route("GET", "/auth/login", open_to="all")
def start_login(call: DashboardCall) -> Response:
    """Send a browser to the form."""
    query = call.request.query
    _login(call, query.get("provider", ""))
    return _to_form(call, {}, **({"next": query["next"]} if query.get("next") else {}))


@dashboard_route("GET", "/api/auth/providers", open_to="all")
def list_providers(call: DashboardCall) -> Any:
    """List the ways to log in."""
    _login(call, missing=503)
    return {"providers": [{"name": BASIC, "display_name": "Username & Password", "supports_password": True}]}


@dashboard_route("POST", "/auth/password-login", open_to="all")
def log_in(call: DashboardCall) -> Response:
    """Set the cookies; or, if a native app began the login, name the URL that gives it a code."""
    sent = call.body(_PasswordBody)
    login = _login(call, sent.provider)
    if not login.take_attempt():
        raise DashboardError(429, "Too many login attempts in one minute")
    if not login.matches(sent.username, sent.password):
        raise DashboardError(401, "Invalid credentials")
    if not (handle := cookies(call.request).get(NATIVE_COOKIE)):
        landing = unquote(sent.next) if _LANDING_PAGE.fullmatch(unquote(sent.next)) else "/"
        return Response(200, {"ok": True, "next": landing}, headers=session_cookies(login))
    native: _NativeRequest | None = login.native_requests.redeem(handle)
    if native is None:
        raise DashboardError(400, "The app's login is unknown or has expired")
    answer = urlencode({"code": login.native_codes.issue(native.code_challenge), "state": native.state})
    landing = native.redirect_uri + ("&" if "?" in native.redirect_uri else "?") + answer
    cleared = set_cookies(login.env, (NATIVE_COOKIE, '""', 0))
    return Response(200, {"ok": True, "next": landing}, headers=cleared)


@dashboard_route("POST", "/auth/logout", open_to="all")
def log_out(call: DashboardCall) -> Response:
    """Clear the cookies."""
    return _to_form(call, cleared_cookies(call.gateway.env))


@dashboard_route("GET", "/api/auth/me")
def identity(call: DashboardCall) -> Any:
    """Say who is logged in, and until when."""
    login = _login(call, missing=401)
    expires_at = access_expiry(login, call.request) or _renewed_until(login)
    names = {"user_id": login.user, "email": "", "display_name": login.user, "org_id": ""}
    return names | {"provider": BASIC, "expires_at": expires_at}


@dashboard_route("POST", "/api/auth/ws-ticket")
def issue_ticket(call: DashboardCall) -> Any:
    """Issue a ticket that opens one WebSocket."""
    return {"ticket": _login(call, missing=401).tickets.issue(), "ttl_seconds": TICKET_SECONDS}


@dashboard_route("GET", "/auth/native/authorize", open_to="all")
def start_native_login(call: DashboardCall) -> Response:
    """Remember a native app's challenge, and send its browser to the form."""
    sent = call.query(_NativeRequest)
    if sent.code_challenge_method.upper() != "S256" or not sent.code_challenge:
        raise DashboardError(400, "Send a code_challenge, with the code_challenge_method S256")
    if not _LOOPBACK_URL.fullmatch(sent.redirect_uri):
        raise DashboardError(400, "The redirect_uri must be on http://127.0.0.1 or http://[::1]")
    requests = _login(call, sent.provider or BASIC).native_requests
    return _to_form(call, set_cookies(requests.env, (NATIVE_COOKIE, requests.issue(sent), requests.seconds)))


@dashboard_route("POST", "/auth/native/token", open_to="all")
def redeem_code(call: DashboardCall) -> Any:
    """Exchange a code and its verifier for bearer tokens."""
    sent, login = call.body(_CodeBody), _login(call, missing=400)
    challenge = urlsafe_b64encode(sha256(sent.code_verifier.encode()).digest()).decode().rstrip("=")
    if login.native_codes.redeem(sent.code) != challenge:
        raise DashboardError(400, "The code is unknown, used or expired, or the verifier is wrong")
    return _bearer_tokens(login)


@dashboard_route("POST", "/auth/native/refresh", open_to="all")
def refresh_tokens(call: DashboardCall) -> Any:
    """Exchange a refresh token for new bearer tokens."""
    sent, login = call.body(_RefreshBody), _login(call, missing=401)
    if not login.expiry("refresh", sent.refresh_token):
        raise DashboardError(401, "The refresh token is not valid", error="session_expired")
    return _bearer_tokens(login)


def _renewed_until(login: PasswordLogin) -> int:
    return int(login.env.clock.now()) + TOKEN_SECONDS["access"]


def _bearer_tokens(login: PasswordLogin) -> dict[str, Any]:
    tokens = {"access_token": login.token("access"), "refresh_token": login.token("refresh")}
    about = {"expires_at": _renewed_until(login), "provider": BASIC, "user_id": login.user}
    return tokens | {"token_type": "Bearer"} | about
