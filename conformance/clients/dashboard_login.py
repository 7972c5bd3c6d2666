"""The dashboard's password login, which gives a ticket for each WebSocket."""

import asyncio
from collections.abc import Mapping
from urllib.parse import urlsplit

import orjson

from ...contracts import InputError
from ..safety.fields import dig
from .response import json_or
from .transport import Transport, UpgradeRefused

PASSWORD_VARIABLE = "HERMES_TESTKIT_PASSWORD"


class LoginRefused(InputError):
    """The dashboard does not take the user and password, or has no such login."""


def dashboard_of(gateway_url: str) -> str:
    """Return the HTTP address of the dashboard that serves a gateway, with any path prefix."""
    parts = urlsplit(gateway_url)
    prefix = parts.path.rstrip("/").removesuffix("/api/ws")
    return f"{parts.scheme.replace('ws', 'http')}://{parts.netloc}{prefix}"


class DashboardLogin:
    """One user's session on a dashboard. `transport` must keep cookies.

    It logs in once, and again only when the session has ended: Hermes allows ten logins a minute.
    """

    def __init__(
        self, transport: Transport, dashboard: str, user: str, password: str, headers: Mapping[str, str]
    ) -> None:
        self._transport = transport
        self._dashboard = dashboard
        self._form = orjson.dumps({"provider": "basic", "username": user, "password": password})
        self._headers = dict(headers)
        self._logins = 0
        self._lock = asyncio.Lock()

    async def ticket(self) -> str:
        """Return a ticket, which opens one socket. Raises `LoginRefused`, `UpgradeRefused` or `NoAnswer`."""
        logins = self._logins
        if logins and (ticket := await self._ask_for_ticket()):
            return ticket
        async with self._lock:
            if self._logins == logins:
                await self._log_in()
        if ticket := await self._ask_for_ticket():
            return ticket
        raise LoginRefused(f"{self._dashboard} took the login, but gives no ticket for its WebSocket")

    async def _log_in(self) -> None:
        status, _ = await self._post("/auth/password-login", self._form)
        if status == 401:
            raise LoginRefused(f"{self._dashboard} refused the user of --login or its {PASSWORD_VARIABLE}")
        if status != 200:
            raise LoginRefused(f"{self._dashboard} has no password login ({status}); leave out --login")
        self._logins += 1

    async def _ask_for_ticket(self) -> str | None:
        _, body = await self._post("/api/auth/ws-ticket", b"{}")
        ticket = dig(json_or(body), "ticket")
        return ticket if isinstance(ticket, str) else None

    async def _post(self, path: str, body: bytes) -> tuple[int, bytes]:
        """A rate limit or an outage is raised as the upgrade's own, and so waited out alike."""
        url, headers = self._dashboard + path, self._headers | {"Content-Type": "application/json"}
        response, answer = await self._transport.send("POST", url, headers, body, self._transport.timeout)
        response.close()
        if response.status == 429 or response.status > 501:
            raise UpgradeRefused(response.status, response.headers)
        return response.status, answer or b""
