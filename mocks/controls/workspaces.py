"""Everything that one address serves: a mock, its controls, and workspaces with mocks of their own."""

import asyncio
import re
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from ..adapters.background_loop import Spawn
from ..control_plane.auth import authenticate
from ..core.messages import Problem, Request, Response, Socket
from ..core.outbound import is_loopback
from ..core.settings import Settings
from ..gateway import accepts_origin
from .controlled_mock import ControlledMock, serve_no_client

if TYPE_CHECKING:
    from .scenario import Scenario

CONTROLS_PATH = "/__mock__/"
MAX_WORKSPACES = 256
ROOT = ""
_GATEWAY_PATHS = ("/api/", "/auth/", "/login")
_WORKSPACE = re.compile(r"/__mock__/w/([\w.-]{1,64})(/.*|)", re.ASCII)


class Workspaces:
    """Routes each request to a control, or to the mock of its workspace."""

    def __init__(
        self,
        settings: Settings,
        url: str,
        scenario: "Scenario | None" = None,
        prepare: Callable[[ControlledMock], None] | None = None,
    ) -> None:
        """`prepare` is given each new mock, before the scenario is played."""
        self._prepare = prepare
        self.settings, self.url, self.scenario = settings, url, scenario
        self.mocks: dict[str, ControlledMock] = {}
        self.on_stdio = False  # whether the root mock also serves standard input and output
        self._open = settings.authentication == "none"
        self._hosts = {urlsplit(url).netloc, urlsplit(settings.public_url or url).netloc}
        self._changing = asyncio.Lock()

    @property
    def mock(self) -> ControlledMock:
        return self.mocks[ROOT]

    async def __aenter__(self) -> Self:
        await self.reset(ROOT)
        return self

    async def __aexit__(self, *_: object) -> None:
        for name in list(self.mocks):
            await self.remove(name)

    async def reset(self, name: str) -> None:
        """Give a workspace a new mock, with the scenario played."""
        settings, suffix = self.settings, f"{CONTROLS_PATH}w/{name}" if name else ""
        if name:  # a workspace shares neither the database nor the real runtimes
            public_url = settings.public_url and settings.public_url.rstrip("/") + suffix
            settings = replace(settings, store="memory", providers={}, public_url=public_url)
        mock = ControlledMock(settings)
        mock.env.url = self.url + suffix
        async with AsyncExitStack() as failing:
            await failing.enter_async_context(mock)
            if self._prepare:
                self._prepare(mock)
            if self.scenario:
                await self.scenario.play(mock)
            failing.pop_all()
        before, self.mocks[name] = self.mocks.get(name), mock
        if before:
            await before.__aexit__()

    async def remove(self, name: str) -> None:
        if mock := self.mocks.pop(name, None):
            await mock.__aexit__()

    def spawner(self, request: Request) -> Spawn | None:
        """Return what makes the task that answers a request, or None once the mock is closed."""
        if not self.mocks:
            return None
        # A control can outlive the mock that it resets.
        return asyncio.create_task if request.path.startswith(CONTROLS_PATH) else self.mock.env.spawn

    async def handle(self, request: Request) -> Response:
        try:
            self._refuse_pages(request)
            if not request.path.startswith(CONTROLS_PATH):
                return await self.mocks[ROOT].handle(request)
            name = await self._enter(request)
            if request.path and not request.path.startswith(CONTROLS_PATH):
                return await self.mocks[name].handle(request)
            from .routes import answer_control

            authenticate(self.mock.plane, request)
            return await answer_control(self, name, request)
        except Problem as problem:
            return problem.response()

    async def open_socket(self, request: Request, socket: Socket) -> None:
        try:
            if self._open:  # with a token, the gateway's own Origin rule is enough
                self._refuse_pages(request)
            name = await self._enter(request)
        except Problem:
            return await socket.close()
        await self.mocks[name].open_socket(request, socket)

    def _refuse_pages(self, request: Request) -> None:
        """Refuse web pages of another origin, but for those that the gateway accepts on its own routes.

        A page sends Origin; for an image or a script only Sec-Fetch-Site; by DNS rebinding a foreign Host.
        """
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        foreign = (
            origin.partition("://")[2] != host
            if origin is not None
            else embedded and request.path.startswith(CONTROLS_PATH)
        )
        if foreign:
            match = _WORKSPACE.fullmatch(request.path)
            path = match[2] if match else request.path
            if not (
                (path == "/" or path.startswith(_GATEWAY_PATHS))
                and accepts_origin(self.mock.gateway, request)
            ):
                raise Problem(
                    403,
                    "Forbidden",
                    "Only the gateway answers web pages, and only local ones or those of --allow-origin",
                )
        if self._open and host and host not in self._hosts and not is_loopback(_host_name(host)):
            raise Problem(403, "Forbidden", "Without a token, the mock answers only to a loopback name")

    async def _enter(self, request: Request) -> str:
        """Take the workspace off the front of the path, making it on first use."""
        serve_no_client()
        if not (match := _WORKSPACE.fullmatch(request.path)):
            return ROOT
        name, request.path = match.groups()
        if name not in self.mocks:
            token = request.query.get("token")  # as a gateway's socket carries it
            offered = request.headers | {"authorization": f"Bearer {token}"} if token else request.headers
            authenticate(self.mock.plane, replace(request, headers=offered))
            async with self._changing:
                if len(self.mocks) > MAX_WORKSPACES:
                    raise Problem(
                        429, "Too many workspaces", f"At most {MAX_WORKSPACES} can exist; delete one"
                    )
                if name not in self.mocks:
                    await self.reset(name)
        return name


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
