"""The scripted model, served where a gateway can reach it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ...contracts import InputError
from ...mocks.adapters.server import address, bind, listening
from ...mocks.core.messages import Problem, Request, Response, Socket
from ...mocks.core.outbound import is_loopback
from ...mocks.core.settings import Settings
from ...mocks.mock import Mock
from ...mocks.script import text_of

_PATHS = ("/models", "/chat/completions", "/completions")


class ModelDouble:
    """The scripted model alone. Its listener may face a network, so it offers nothing else of the mock."""

    def __init__(self, mock: Mock, origin: str, port: int) -> None:
        self.url, self.port = f"{origin}/v1", port
        self.was_visited = False  # by any request, to any path
        self._mock = mock

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The bodies of the latest completion requests."""
        return list(self._mock.model.requests)

    def script(self, prompt: str, steps: list[Any]) -> None:
        """Answer a prompt with these steps."""
        self._mock.model.scripts.add({"match": prompt, "steps": steps})

    async def handle(self, request: Request) -> Response:
        self.was_visited = True
        if request.path.removeprefix("/v1") in _PATHS:
            return await self._mock.dispatch(request)
        return Problem(404, "Not found", "This is the scripted model of hermes-testkit").response()

    async def open_socket(self, request: Request, socket: Socket) -> None:
        await socket.close()


@asynccontextmanager
async def serve_model(
    host: str = "127.0.0.1", port: int = 0, *, key: str | None = None, name: str | None = None
) -> AsyncIterator[ModelDouble]:
    """Serve the scripted model, which asks for `key` and lists `name` too. Only loopback needs no key."""
    if not (key or is_loopback(host)):
        raise InputError(f"listening on {host} needs a token")
    with bind(host, port) as listener:
        async with Mock(Settings(tokens={key: ("model", "model")} if key else {})) as mock:
            mock.model.names += [name] if name else []
            double = ModelDouble(mock, address(listener), listener.getsockname()[1])
            async with listening(double, listener):
                yield double


def messages(request: dict[str, Any], *roles: str) -> list[str]:
    """Return the text of each message in a completion request that has one of these roles."""
    return [text_of(item.get("content")) for item in request["messages"] if item.get("role") in roles]
