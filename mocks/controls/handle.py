"""What a test holds: a running mock, with its controls as plain blocking methods."""

import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast
from urllib.parse import quote

import httpx

from ...contracts import load
from ..adapters import respx_router
from ..adapters.background_loop import require_process, wait
from ..adapters.httpx_transport import MockTransport
from ..adapters.server import address, bind, listening
from ..core.settings import Settings
from . import arrange, inspect, replies, steer
from .catalog import CONTROLS
from .control import check_target
from .controlled_mock import ControlledMock
from .journal import RecordedCall
from .scenario import read_scenario
from .workspaces import ROOT, Workspaces

P = ParamSpec("P")
R = TypeVar("R")
_load = lru_cache(maxsize=8)(load)


def _blocking(
    function: Callable[Concatenate[ControlledMock, P], Awaitable[R]],
) -> Callable[Concatenate["Handle", P], R]:
    control = CONTROLS[function.__name__]

    @wraps(function)
    def method(self: "Handle", *args: Any, **keywords: Any) -> R:
        __tracebackhide__ = True
        _, *given = control.signature.bind(self, *args, **keywords).arguments.items()
        try:
            return wait(control.run(self.core, dict(given)))
        except AssertionError as failure:
            raise failure.with_traceback(None) from None

    return cast(Any, method)


class Handle:
    """`settings` are the fields of `Settings`; `contracts` may also be a path."""

    url: str

    def __init__(self, *, scenario: Path | str | None = None, **settings: Any) -> None:
        if isinstance(settings.get("contracts"), str | Path):
            settings["contracts"] = _load(settings["contracts"])
        self.settings = Settings(**settings)
        self.scenario = read_scenario(scenario) if scenario else None
        self._exits = ExitStack()

    instance = _blocking(arrange.instance)
    profile = _blocking(arrange.profile)
    session = _blocking(arrange.session)
    script = _blocking(replies.script)
    stub = _blocking(replies.stub)
    fault = _blocking(replies.fault)
    clear = _blocking(replies.clear)
    advance = _blocking(steer.advance)
    hold = _blocking(steer.hold)
    step = _blocking(steer.step)
    release = _blocking(steer.release)
    resume = _blocking(steer.resume)
    login = _blocking(steer.login)
    emit = _blocking(steer.emit)
    overflow_replay = _blocking(steer.overflow_replay)
    close_sockets = _blocking(steer.close_sockets)
    restart_gateway = _blocking(steer.restart_gateway)
    frames = _blocking(inspect.frames)
    assert_called = _blocking(inspect.assert_called)
    violations = _blocking(inspect.violations)
    assert_no_violations = _blocking(inspect.assert_no_violations)
    waive = _blocking(inspect.waive)
    coverage = _blocking(inspect.coverage)

    def calls(self, target: str | None = None, match: dict[str, Any] | None = None) -> list[RecordedCall]:
        """The client's latest calls, oldest first. Their attributes are unmasked; their `repr` is masked."""

        async def find() -> list[RecordedCall]:
            return self.core.journal.find(target, match)

        if target and " " not in target:
            check_target(self.core, target)
        return wait(find())

    def reset(self) -> None:
        """Start again with a new mock at the same address."""
        wait(self._site.reset(ROOT))

    @property
    def like(self) -> str:
        return self.settings.like

    @property
    def token(self) -> str | None:
        """The first of the mock's tokens, if it has any."""
        return next(iter(self.settings.tokens), None)

    @property
    def _site(self) -> Workspaces:
        require_process(self._pid)
        return self._started

    @property
    def core(self) -> ControlledMock:
        """The mock itself, which belongs to another thread's loop."""
        return self._site.mock

    def client(self, **options: Any) -> httpx.Client:
        """An httpx client with the mock's address and token. It closes with the mock."""
        client = httpx.Client(**self._client_options() | options)
        self._exits.callback(client.close)
        return client

    def async_client(self, **options: Any) -> httpx.AsyncClient:
        return httpx.AsyncClient(**self._client_options() | options)

    def _client_options(self) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return {"base_url": self.url, "headers": headers, "trust_env": False}

    def _start(self, url: str, *more: Callable[[Workspaces], Any]) -> Workspaces:
        """Start the site, and then each async context that `more` makes from it."""
        stack = AsyncExitStack()
        self.url, self._pid = url, os.getpid()
        self._started = Workspaces(self.settings, url, self.scenario)

        async def start() -> None:
            await stack.enter_async_context(self._site)
            for context in more:
                await stack.enter_async_context(context(self._site))

        def stop() -> None:
            if self._pid == os.getpid():  # a forked child leaves its parent's mock running
                wait(stack.aclose())

        wait(start())
        self._exits.callback(stop)
        return self._site

    def __exit__(self, *_: object) -> None:
        self._exits.close()


class HermesMock(Handle):
    """A mock in this process. Inside `with`, any httpx client reaches `url`."""

    transport: MockTransport  # reaches it with no patching

    def __enter__(self) -> Self:
        host = respx_router.free_host()
        self.transport = MockTransport(self._start(f"http://{host}"))
        self._exits.enter_context(respx_router.routed(host, self.transport))
        return self

    def _client_options(self) -> dict[str, Any]:
        return super()._client_options() | {"transport": self.transport}


class HermesServer(Handle):
    """A mock on a loopback socket, for WebSocket clients and those that do not use httpx."""

    def __enter__(self) -> Self:
        listener = self._exits.enter_context(bind("127.0.0.1", 0))
        self._start(address(listener), lambda site: listening(site, listener))
        return self

    @property
    def gateway_url(self) -> str:
        query = f"?token={quote(self.token, safe='')}" if self.token else ""
        return f"ws{self.url.removeprefix('http')}/api/ws{query}"
