"""Tries a runtime's own door. Only the handshake and the login are sent, never a call."""

import contextlib
from urllib.parse import urlencode

import aiohttp

from ...engine.check import Blocked
from .observers.base import Door

WRONG = "not-the-credential"


async def _ticket(http: aiohttp.ClientSession, door: Door, password: str) -> str:
    assert door.login
    http.cookie_jar.clear()
    login = {"provider": "basic", "username": door.login[0], "password": password}
    async with http.post(f"{door.origin}/auth/password-login", json=login, allow_redirects=False):
        pass
    async with http.post(f"{door.origin}/api/auth/ws-ticket", allow_redirects=False) as reply:
        return (await reply.json())["ticket"] if reply.status == 200 else WRONG


async def _admits(http: aiohttp.ClientSession, door: Door, secret: str | None) -> bool:
    query, headers = {}, {}
    if secret and door.login:
        query["ticket"] = await _ticket(http, door, secret)
    elif secret and door.bearer is not None:
        headers["Authorization"] = f"Bearer {secret}"
    elif secret:
        query["token"] = secret
    with contextlib.suppress(aiohttp.WSServerHandshakeError):
        async with http.ws_connect(f"{door.origin}{door.path}?{urlencode(query)}", headers=headers) as socket:
            return "gateway.ready" in str((await socket.receive(http.timeout.total)).data)
    return False


async def knock(door: Door, timeout: float) -> list[str]:
    """Which of three callers the runtime admits."""
    own = door.login[1] if door.login else door.bearer or door.token
    callers = {"no credential": None, "a wrong credential": WRONG, "its own credential": own}
    cookies = aiohttp.CookieJar(unsafe=True)  # `unsafe` only lets it keep the cookies of an IP address
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout), cookie_jar=cookies) as http:
            return [caller for caller, secret in callers.items() if await _admits(http, door, secret)]
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Blocked(f"the runtime cannot be dialled from here ({type(error).__name__})") from error
