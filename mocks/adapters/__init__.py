"""Ways to reach a mock: ASGI, a server, stdio, httpx and respx."""
