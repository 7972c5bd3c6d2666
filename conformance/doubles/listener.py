"""One listener for all the doubles of a run. Each has a token of its own, by which it is found."""

import re
import secrets
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from ...mocks.adapters.server import address, bind, listening
from ...mocks.core.messages import Problem, Request, Response, Socket
from ...mocks.core.outbound import is_loopback
from ...mocks.core.settings import Settings
from ..clients.target import Target
from ..generation.fixed_values import NO_HOST
from .gateway import GatewayDouble
from .tool_host import ToolHost

_TOKEN = re.compile(r"double-[0-9a-f]{32}")


class Doubles:
    """Makes the gateways and tool hosts of a run, and routes each request to its double."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.origin = ""  # as the target is told it
        self.gateways: dict[str, GatewayDouble] = {}
        self._hosts: dict[str, ToolHost] = {}
        self._closing = AsyncExitStack()

    @classmethod
    async def start(cls, target: Target) -> "Doubles":
        doubles, options = cls(target), target.options
        target.defer(doubles._closing.aclose)
        listener = doubles._closing.enter_context(bind(*(options.listen or ("127.0.0.1", 0))))
        await doubles._closing.enter_async_context(listening(doubles, listener))
        doubles.origin = (options.advertise or address(listener)).rstrip("/")
        if not options.advertise and is_local(doubles.origin) and not is_local(target.url):
            # Our loopback address would name some other service on the target's machine.
            doubles.origin = f"http://{NO_HOST}"
        target.state.guard.add_double(doubles.origin)
        return doubles

    @property
    def addressable(self) -> bool:
        return NO_HOST not in self.origin

    def gateway(self) -> GatewayDouble:
        token = self._token()
        # A seed of its own: two gateways must not hand out the same session ids.
        settings = Settings(
            seed=int(token[-12:], 16),
            tokens={token: ("double", "double")},
            defects=("equipped-host",),  # so that every method can succeed
            allow_hosts=(urlsplit(self.target.url or "").hostname or "",),  # to call its tool bridge
        )
        self.gateways[token] = GatewayDouble(self.origin, token, settings, self._closing)
        return self.gateways[token]

    def tool_host(self) -> ToolHost:
        token = self._token()
        self._hosts[token] = ToolHost(self.origin, token)
        return self._hosts[token]

    def _token(self) -> str:
        token = f"double-{secrets.token_hex(16)}"
        self.target.state.redactor.add(token)
        return token

    def _gateway_for(self, request: Request) -> GatewayDouble | None:
        found = _TOKEN.search(" ".join([request.query_string, *request.headers.values()]))
        return self.gateways.get(found[0]) if found else None

    async def handle(self, request: Request) -> Response:
        found = _TOKEN.search(request.path)
        if double := self._hosts.get(found[0]) if found else self._gateway_for(request):
            return await double.handle(request)
        return Problem(
            401, "Unauthorized", "This is a double of hermes-testkit; it needs its token"
        ).response()

    async def open_socket(self, request: Request, socket: Socket) -> None:
        double = self._gateway_for(request)
        await (double.open_socket(request, socket) if double else socket.close())


def is_local(url: str | None) -> bool:
    """Return whether a URL names this machine's loopback."""
    return is_loopback(urlsplit(url or "").hostname or "")
