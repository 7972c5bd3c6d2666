"""How the gateway that is the target is opened: by its URL, through a login, or on a child's pipes."""

import ssl
from contextlib import AsyncExitStack
from typing import cast
from urllib.parse import quote

from .dashboard_login import DashboardLogin, LoginRefused, dashboard_of
from .run_state import RunState
from .stdio import ChildEnded, StdioGateway
from .transport import Transport, WebSocket


class GatewayRoute:
    """Opens sockets to the target. A refused login or an ended child ends the run."""

    def __init__(self, state: RunState, transport: Transport, tls: ssl.SSLContext | None) -> None:
        self._state, self._transport = state, transport
        self._opened = AsyncExitStack()
        self._login = self._child = None
        options = state.options
        if options.stdio_command:
            self._child = StdioGateway(options.stdio_command, options.timeout + options.wait)
            self._opened.push_async_callback(self._child.aclose)
        elif options.login:
            browser = Transport(options.timeout, tls, keeps_cookies=True)
            self._opened.push_async_callback(browser.aclose)
            dashboard, password = dashboard_of(str(options.url)), options.password or ""
            self._login = DashboardLogin(browser, dashboard, options.login, password, options.headers)

    async def open(self, url: str | None = None, origin: str | None = None) -> WebSocket:
        """Open a socket. `url` is the gateway's with another query, to which no credential is added."""
        if self._child:
            try:
                return cast(WebSocket, await self._child.open_socket())
            except ChildEnded as error:
                self._state.stop(str(error))
        return await self._transport.open_socket(url or await self.url(), self._state.options.headers, origin)

    async def url(self) -> str:
        """Return the URL for one socket, with the latest token or a new ticket."""
        url = str(self._state.gateway_url)
        if not self._login:
            return url
        await self._transport.pace()
        try:
            ticket = await self._login.ticket()
        except LoginRefused as error:
            self._state.stop(str(error))
        return f"{url}{'&' if '?' in url else '?'}ticket={quote(ticket, safe='')}"

    async def aclose(self) -> None:
        await self._opened.aclose()
