"""An MCP server on loopback, which can be made to ask for OAuth."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...mocks.adapters.server import address, bind, listening
from ...mocks.core.messages import Request, Response, Socket
from .tool_host import ToolHost


class OAuthMcpServer(ToolHost):
    """It serves its tools to anyone until it `is_locked`, and gives a token for any code."""

    def __init__(self, origin: str) -> None:
        super().__init__(origin, secrets.token_hex(8))
        self.origin = origin
        self.is_locked = False
        self._token = secrets.token_hex(8)

    async def handle(self, request: Request) -> Response:
        origin, path = self.origin, request.path
        if path.startswith("/.well-known/oauth-protected-resource"):  # RFC 9728
            return Response(200, {"resource": self.mcp_url, "authorization_servers": [origin]})
        if path.startswith("/.well-known/oauth-authorization-server"):  # RFC 8414
            issuer = {
                "issuer": origin,
                "authorization_endpoint": f"{origin}/authorize",
                "token_endpoint": f"{origin}/token",
                "registration_endpoint": f"{origin}/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }
            return Response(200, issuer)
        if path == "/register":  # RFC 7591
            return Response(201, request.json() | {"client_id": "hermes-testkit"})
        if path == "/token":
            return Response(200, {"access_token": self._token, "token_type": "Bearer", "expires_in": 3600})
        if self.is_locked and request.bearer != self._token:
            challenge = f'Bearer resource_metadata="{origin}/.well-known/oauth-protected-resource"'
            return Response(401, headers={"www-authenticate": challenge})
        return await super().handle(request)

    async def open_socket(self, request: Request, socket: Socket) -> None:
        await socket.close()


@asynccontextmanager
async def serve_mcp() -> AsyncIterator[OAuthMcpServer]:
    """Serve one on a free port."""
    with bind("127.0.0.1", 0) as listener:
        server = OAuthMcpServer(address(listener))
        async with listening(server, listener):
            yield server
