"""An MCP server on loopback that asks for OAuth, and goes as far as registering a client."""

import os
from pathlib import Path

from .upstream import UpstreamReply, UpstreamStub


def oauth_mcp_server() -> UpstreamStub:
    """Return a stub to enter. Its MCP endpoint is `/mcp`; it never issues a token."""
    stub = UpstreamStub(Path(os.devnull))
    url = stub.url
    challenge = f'Bearer resource_metadata="{url}/.well-known/oauth-protected-resource"'
    resource = {"resource": f"{url}/mcp", "authorization_servers": [url]}  # RFC 9728
    issuer = {  # RFC 8414
        "issuer": url,
        "authorization_endpoint": f"{url}/authorize",
        "token_endpoint": f"{url}/token",
        "registration_endpoint": f"{url}/register",
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    }
    client = {"client_id": "hermes-testkit", "redirect_uris": ["http://127.0.0.1/callback"]}  # RFC 7591
    stub.replies = [
        UpstreamReply(request="* /mcp", status=401, headers={"WWW-Authenticate": challenge}),
        UpstreamReply(request="GET /.well-known/oauth-protected-resource*", json=resource),
        UpstreamReply(request="GET /.well-known/oauth-authorization-server*", json=issuer),
        UpstreamReply(request="POST /register", status=201, json=client),
        UpstreamReply(request="POST /token", status=400, json={"error": "invalid_grant"}),
    ]
    return stub
