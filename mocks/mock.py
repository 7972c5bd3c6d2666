"""The one core behind every adapter."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, ClassVar, Self, TypeVar
from urllib.parse import urlsplit

from ..contracts import Operation, pinned
from .control_plane import ControlPlane
from .control_plane.stores import parse_location
from .core.clock import Clock
from .core.holds import Holds
from .core.ids import Ids
from .core.messages import Dropped, Problem, Request, Response, Socket
from .core.outbound import Outbound
from .core.registry import SOCKET, Override, behaviour, chosen_overrides, rule
from .core.routing import router_for
from .core.settings import MAX_BODY_BYTES, Settings
from .gateway import Gateway
from .model import ScriptedModel

IN_PROCESS_URL = "http://hermes.mock"
log = logging.getLogger("hermes_testkit.mock")
T = TypeVar("T")


class Mock:
    """A control plane, a gateway and a model that share a clock. Use it on one event loop."""

    taps: ClassVar[tuple[Override, ...]] = ()  # a subclass's own wrappers, outside all others

    def __init__(self, settings: Settings | None = None) -> None:
        self.env = self  # what rules look for on their first argument
        self.settings = settings = settings or Settings()
        self.contracts = settings.contracts or pinned()
        self.behaviour = behaviour(self._overrides(), settings.stateful)
        self.url = IN_PROCESS_URL  # a server replaces it with its own address
        self.clock = Clock()
        leaves_traces = parse_location(settings.store)[0] != "memory" or any(settings.providers.values())
        self.ids = Ids(self, None if leaves_traces else settings.seed)
        self.holds = Holds()
        self.outbound = Outbound(self)
        self.router = router_for(self.contracts)
        self._tasks: set[asyncio.Task[Any]] = set()
        self.model = ScriptedModel(self)
        self.gateway = Gateway(self)
        self.plane = ControlPlane(self)

    def _overrides(self) -> tuple[Override, ...]:
        settings = self.settings
        chosen = chosen_overrides(settings.like, settings.defects, settings.variant)
        if self.contracts is not pinned():
            from .personalities.other_contracts import FITTING

            chosen.insert(0, FITTING)
        return (*chosen, *self.taps)

    @property
    def public_url(self) -> str:
        return (self.settings.public_url or self.url).rstrip("/")

    async def __aenter__(self) -> Self:
        await self.plane.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=1)
        await self.plane.close()
        await self.outbound.close()
        self.clock.stop()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in the background until it ends or the mock closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("background work of the mock failed", exc_info=task.exception())

    async def handle(self, request: Request) -> Response:
        """Answer a client. Raises only `Dropped`."""
        return await self.dispatch(request)

    async def dispatch(self, request: Request) -> Response:
        """Answer a request, the mock's own included."""
        return await self.respond(request, *self.router.find(request.method, request.path))

    async def respond(
        self, request: Request, target: Any, path_params: dict[str, str], allowed: list[str]
    ) -> Response:
        try:
            if len(request.body) > MAX_BODY_BYTES:
                raise Problem(413, "Body too large", f"Send at most {MAX_BODY_BYTES // 2**20} MiB")
            if isinstance(target, Operation):
                return await self.plane.handle(target, request, path_params)
            return await target(self, request, path_params) if target else no_route(self, request, allowed)
        except Problem as problem:
            return problem.response()
        except Dropped:
            raise
        except Exception as error:
            return crashed(self, request, error)

    async def open_socket(self, request: Request, socket: Socket) -> None:
        """Serve a WebSocket until it closes."""
        handler, path_params, _ = self.router.find(SOCKET, request.path)
        try:
            if handler:
                await handler(self, request, path_params, socket)
        finally:
            await socket.close()


@rule
def no_route(mock: Mock, request: Request, allowed: list[str]) -> Response:
    if allow := ", ".join(method for method in allowed if method != SOCKET):
        return Problem(
            405, "Method not allowed", f"This path takes {allow}", headers={"allow": allow}
        ).response()
    bare = request.path.rstrip("/")
    if bare != request.path and any(mock.router.find(request.method, bare)):
        query = f"?{request.query_string}" if request.query_string else ""
        return Response(307, headers={"location": urlsplit(mock.url).path + bare + query})
    hint = "is a WebSocket" if allowed else "is in none of the contracts"
    return Problem(404, "Not found", f"{request.method} {request.path[:200]} {hint}").response()


@rule
def crashed(mock: Mock, request: Request, error: Exception) -> Response:
    """A fault of the mock itself, or of an override."""
    log.error("%s %r failed in the mock", request.method, request.path, exc_info=error)
    return Problem(500, "Internal server error", f"The mock failed: {type(error).__name__}").response()
