"""The gateway's WebSocket at `/api/ws`."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from ...core.messages import Dropped, Request, Socket
from ...core.outbound import is_loopback
from ...core.registry import rule
from ...core.tokens import is_one_of
from ..live.client import NORMAL, STALLED
from ..live.state import GatewayState
from ..rpc.connection import Connection
from .buffered import BufferedConnection

CLOSING_SECONDS = 5
STDIO_HEADER = "x-hermes-testkit-stdio"  # from a relay whose client is on standard input and output
SUBPROTOCOL, TICKET_PREFIX = "hermes-gateway-v1", "hermes-gateway-ticket."
HOW_TO_GET_A_TICKET = "POST /auth/password-login, then POST /api/auth/ws-ticket, and add ?ticket=TICKET"


@rule
def accepts_token(gateway: GatewayState, token: str | None) -> bool:
    settings = gateway.env.settings
    if gateway.token:
        return is_one_of(token, [gateway.token])
    return settings.authentication == "none" or is_one_of(token, settings.tokens)


@rule
def accepts_ticket(gateway: GatewayState, ticket: str) -> bool:
    """Use up a ticket of the gateway's login. Return whether it was valid."""
    return bool(gateway.login and gateway.login.tickets.redeem(ticket))


def _has_credentials(gateway: GatewayState, request: Request) -> bool:
    """Behind a login only a ticket counts, else only `?token=`. Neither cookies nor a Bearer header do."""
    if gateway.login is None:
        return accepts_token(gateway, request.query.get("token"))
    offered = [item.strip() for item in request.headers.get("sec-websocket-protocol", "").split(",")]
    tickets = [item.removeprefix(TICKET_PREFIX) for item in offered if item.startswith(TICKET_PREFIX)]
    if not tickets:
        return accepts_ticket(gateway, request.query.get("ticket", ""))
    request.subprotocol = SUBPROTOCOL
    return SUBPROTOCOL in offered and len(tickets) == 1 and accepts_ticket(gateway, tickets[0])


@rule
def accepts_origin(gateway: GatewayState, request: Request) -> bool:
    """A web page from elsewhere may not use the gateway. Other clients send no Origin."""
    if not (origin := request.headers.get("origin")) or gateway.env.settings.allows_origin(origin):
        return True
    if origin == "null":  # a local file, but also any site's sandboxed frame, which credentials keep out
        return bool(gateway.login or gateway.token) or gateway.env.settings.authentication != "none"
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    if parts.scheme not in ("http", "https"):
        return bool(parts.scheme)  # a desktop app's own
    return is_loopback(parts.hostname or "") or parts.hostname == urlsplit(gateway.env.public_url).hostname


@rule
async def receive_binary(connection: Connection, data: bytes) -> None:
    connection.close()


async def serve_socket(gateway: GatewayState, request: Request, socket: Socket) -> None:
    """Serve one client until either side closes. A refused one gets HTTP 403."""
    admitted = _has_credentials(gateway, request)
    if gateway.login and not admitted:
        gateway.env.explain(f"a WebSocket got 403, as it had no fresh ticket: {HOW_TO_GET_A_TICKET}")
    if not (admitted and accepts_origin(gateway, request)):
        return await socket.close()
    await socket.accept()
    connection = BufferedConnection(gateway, "stdio" if STDIO_HEADER in request.headers else "websocket")
    connection.open()
    reading = gateway.env.spawn(_read(connection, socket))
    writing = gateway.env.spawn(connection.pump(socket))
    try:
        await connection.closed.wait()
        reading.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                if connection.close_code != STALLED:
                    await connection.drain()
                await socket.close(connection.close_code or NORMAL)
    finally:
        connection.close()
        reading.cancel()
        writing.cancel()


async def _read(connection: BufferedConnection, socket: Socket) -> None:
    try:
        with suppress(Dropped):
            while (data := await socket.receive()) is not None:
                await (
                    connection.receive_text(data)
                    if isinstance(data, str)
                    else receive_binary(connection, data)
                )
    finally:
        connection.close()
