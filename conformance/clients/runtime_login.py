"""Showing a credential to a runtime's own WebSocket. Only the login and the handshake are sent."""

import asyncio
from contextlib import aclosing
from urllib.parse import urlencode

from ..engine.check import Blocked
from .dashboard_login import DashboardLogin, LoginRefused
from .transport import NoAnswer, Transport, UpgradeRefused, close_socket

WRONG = "not-the-credential"


async def is_admitted(
    origin: str,
    path: str,
    seconds: float,
    *,
    token: str | None = None,
    bearer: str | None = None,
    login: tuple[str, str] | None = None,
) -> bool:
    """Return whether a gateway greets a caller. Raises `Blocked` if it cannot be reached."""
    query, headers = (
        {"token": token} if token else {},
        {"Authorization": f"Bearer {bearer}"} if bearer else {},
    )
    try:
        async with aclosing(Transport(seconds, keeps_cookies=True)) as transport:
            if login:
                try:
                    query["ticket"] = await DashboardLogin(transport, origin, *login, {}).ticket()
                except (LoginRefused, UpgradeRefused):  # the socket may be open all the same
                    query["ticket"] = WRONG
            socket = await transport.open_socket(f"{origin}{path}?{urlencode(query)}", headers)
            try:
                return "gateway.ready" in str((await asyncio.wait_for(socket.receive(), seconds)).data)
            finally:
                await close_socket(socket)
    except UpgradeRefused:
        return False
    except (NoAnswer, TimeoutError) as error:
        raise Blocked(f"the runtime cannot be dialled from here ({str(error) or 'it is silent'})") from None
