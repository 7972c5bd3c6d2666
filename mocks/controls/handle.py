"""What a test holds: a running mock, with its controls as plain blocking methods."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx

from ...contracts import Contracts, load
from ..adapters import respx_router
from ..adapters.background_loop import require_process, wait
from ..adapters.gateway_client import BlockingClient
from ..adapters.httpx_transport import NEEDS_SERVER, MockTransport
from ..adapters.server import address, bind, listening
from ..core.personality import Personality
from ..core.settings import Settings
from ..personalities import find_personality
from .catalog import Controls
from .controlled_mock import ControlledMock
from .scenario import read_scenario
from .tool_host import hosted
from .workspaces import ROOT, Workspaces

_load = lru_cache(maxsize=8)(load)


class MockOptions(TypedDict, total=False):
    """The keywords of `HermesMock` and `HermesServer`: a scenario file, and the fields of `Settings`."""

    scenario: Path | str | None
    like: str | Personality
    seed: int
    contracts: Contracts | Path | str | None
    tokens: Mapping[str, tuple[str, str]]
    oidc_issuer: str | None
    oidc_audience: str | None
    oidc_jwks: str | None
    secrets: Mapping[str, str]
    defects: Sequence[str]
    variant: bool
    stateful: bool
    store: str
    providers: Mapping[str, Any]
    public_url: str | None
    allow_hosts: Sequence[str]
    login: tuple[str, str] | str | None
    allow_origins: Sequence[str]
    now: str | datetime | None


class RunningMock(Controls):
    """A mock on a background loop, with its controls as plain methods."""

    url: str

    def __init__(self, **options: Unpack[MockOptions]) -> None:
        settings: dict[str, Any] = dict(options)
        scenario = settings.pop("scenario", None)
        if isinstance(settings.get("contracts"), str | Path):
            settings["contracts"] = _load(settings["contracts"])
        if isinstance(settings.get("login"), str):
            settings["login"] = settings["login"].partition(":")[::2]
        self.settings = Settings(**settings)
        self.like = find_personality(self.settings.like).name
        self.scenario = read_scenario(scenario) if scenario else None
        self._exits = ExitStack()

    def reset(self) -> None:
        """Start again with a new mock at the same address."""
        self._raise_stub_error()
        wait(self._workspaces.reset(ROOT))

    @property
    def token(self) -> str | None:
        """The first of the mock's tokens, if it has any."""
        return next(iter(self.settings.tokens), None)

    @property
    def _workspaces(self) -> Workspaces:
        require_process(self._pid)
        return self._started

    @property
    def mock(self) -> ControlledMock:
        """The mock itself, which belongs to another thread's loop."""
        return self._workspaces.mock

    def client(self, **options: Any) -> httpx.Client:
        """Return an httpx client with the mock's address and token. It closes with the mock."""
        client = httpx.Client(**self._client_options() | options)
        self._exits.callback(client.close)
        return client

    def async_client(self, **options: Any) -> httpx.AsyncClient:
        """Return an async httpx client with the mock's address and token. The caller closes it."""
        return httpx.AsyncClient(**self._client_options() | options)

    def serve(self, app: Any) -> str:
        """Serve an ASGI app, such as a tool host, on loopback until the mock closes. Return its URL."""
        return self._exits.enter_context(hosted(app))

    def _client_options(self) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return {"base_url": self.url, "headers": headers, "trust_env": False}

    def _start(self, url: str, *more: Callable[[Workspaces], Any]) -> Workspaces:
        """Start the mock, and then each async context that `more` makes from it."""
        stack = AsyncExitStack()
        self.url, self._pid = url, os.getpid()
        self._started = Workspaces(self.settings, url, self.scenario)

        async def start() -> None:
            await stack.enter_async_context(self._workspaces)
            for context in more:
                await stack.enter_async_context(context(self._workspaces))

        def stop() -> None:
            if self._pid == os.getpid():  # a forked child leaves its parent's mock running
                try:
                    self._raise_stub_error()
                finally:
                    wait(stack.aclose())

        wait(start())
        self._exits.callback(stop)
        return self._workspaces

    def _raise_stub_error(self) -> None:
        error, self.mock.stub_error = self.mock.stub_error, None
        if error:
            raise error

    def __exit__(self, *_: object) -> None:
        self._exits.close()


class HermesMock(RunningMock):
    """A mock in this process. Inside `with`, any httpx client reaches `url`."""

    transport: MockTransport  # reaches it with no patching

    def __enter__(self) -> Self:
        host = respx_router.free_host()
        self.transport = MockTransport(self._start(f"http://{host}"))
        self._exits.enter_context(respx_router.routed(host, self.transport))
        return self

    def _client_options(self) -> dict[str, Any]:
        return super()._client_options() | {"transport": self.transport}

    @property
    def gateway_url(self) -> NoReturn:
        """Only a `HermesServer` has one."""
        raise AttributeError(NEEDS_SERVER)

    connect = gateway_url


class HermesServer(RunningMock):
    """A mock on a loopback socket, for WebSocket clients and those that do not use httpx."""

    def __enter__(self) -> Self:
        listener = self._exits.enter_context(bind("127.0.0.1", 0))
        self._start(address(listener), lambda workspaces: listening(workspaces, listener))
        return self

    @property
    def gateway_url(self) -> str:
        """The gateway's WebSocket URL, with the token."""
        query = f"?token={quote(self.token, safe='')}" if self.token else ""
        return f"ws{self.url.removeprefix('http')}/api/ws{query}"

    def connect(self, timeout: float = 30) -> BlockingClient:
        """Return a blocking client of the gateway, logged in if there is a login. It closes with the mock."""
        from websockets.sync.client import connect

        url, login = self.gateway_url, self.mock.gateway.login
        if login:
            url = f"{url.partition('?')[0]}?ticket={login.tickets.issue()}"
        socket = connect(url, proxy=None, max_size=None, max_queue=None, open_timeout=timeout)
        client = BlockingClient(self._exits.enter_context(socket), timeout)
        if "client.capabilities" in self.mock.env.contracts.methods:
            client.call("client.capabilities", server_requests=True)  # or it is never asked for an approval
        return client
