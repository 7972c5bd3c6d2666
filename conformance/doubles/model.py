"""The scripted model, served where a runtime can reach it."""

import secrets
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import urlsplit

from ...mocks.adapters.server import address, bind, listening
from ...mocks.core.messages import Problem, Request, Response, Socket
from ...mocks.core.outbound import is_loopback
from ...mocks.core.settings import Settings
from ...mocks.mock import Mock
from ..clients.target import Target
from ..engine.check import Blocked
from ..suites.deployment.setup import Setup


class _OnlyTheModel:
    """The listener may face a network, so it offers nothing else of the mock."""

    def __init__(self, mock: Mock) -> None:
        self._mock = mock

    async def handle(self, request: Request) -> Response:
        if request.path in ("/v1/models", "/v1/chat/completions"):
            return await self._mock.dispatch(request)
        return Problem(404, "Not found", "This is the scripted model of hermes-testkit").response()

    async def open_socket(self, request: Request, socket: Socket) -> None:
        await socket.close()


async def serve_model(target: Target, setup: Setup) -> dict[str, Any]:
    """Serve it until the run ends. Returns the `model` section of a profile that uses it."""
    host, port = target.options.model_listen or ("127.0.0.1", 0)
    elsewhere = setup.environment != "process" or not is_loopback(urlsplit(target.url or "").hostname or "")
    if not setup.model_url and elsewhere and (is_loopback(host) or host in ("0.0.0.0", "::")):
        unlock = "--model-listen HOST:PORT, with --model-url if the runtime knows it by another name"
        raise Blocked("the runtime has no address for the scripted model", unlock)
    key, closing = secrets.token_hex(16), AsyncExitStack()
    target.redactor.add(key)
    target.defer(closing.aclose)
    mock = await closing.enter_async_context(Mock(Settings(tokens={key: ("model", "model")})))
    mock.model.names.append(target.run_id)
    listener = closing.enter_context(bind(host, port))
    await closing.enter_async_context(listening(_OnlyTheModel(mock), listener))
    url = setup.model_url or f"{address(listener)}/v1"
    return {"provider": "custom", "default": target.run_id, "base_url": url, "api_key": key}
