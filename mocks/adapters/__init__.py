"""Ways to reach a mock: a server, stdio, httpx and respx."""
