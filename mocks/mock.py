"""The mock that every adapter serves: it assembles the parts and routes requests to them."""

from typing import Any, ClassVar, Self

from ..contracts import Operation, pinned
from .control_plane import ControlPlane, pipeline
from .core.environment import Environment
from .core.messages import Dropped, Problem, Request, Response, Socket
from .core.registry import Override
from .core.routing import SOCKET, crashed, no_route, router_for
from .core.settings import MAX_BODY_BYTES, Settings
from .gateway import Gateway
from .model import ScriptedModel
from .personalities import chosen_overrides, find_personality


class Mock:
    """A control plane, a gateway and a model that share a clock. Use it on one event loop."""

    taps: ClassVar[tuple[Override, ...]] = ()  # a subclass's own wrappers, outside all others
    environment_type: ClassVar[type[Environment]] = Environment

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        personality = find_personality(settings.like)
        overrides = chosen_overrides(personality, settings.defects, settings.variant)
        if (settings.contracts or personality.contracts) is not pinned():
            from .personalities.other_contracts import FITTING

            overrides.insert(0, FITTING)
        self.env = env = self.environment_type(settings, personality, (*overrides, *self.taps), self.dispatch)
        self.router = router_for(env.contracts)
        self.model = ScriptedModel(env)
        self.gateway = Gateway(env, scripts=self.model.scripts)
        self.plane = ControlPlane(env, self.gateway, self.model)

    async def __aenter__(self) -> Self:
        await self.plane.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.env.cancel_tasks()
        await self.plane.close()
        await self.env.outbound.close()
        self.env.clock.stop()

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
                return await pipeline.handle(self.plane, target, request, path_params)
            if target is None:
                return no_route(self.env, request, allowed)
            return await target.handler(getattr(self, target.part), request, path_params)
        except Problem as problem:
            return problem.response()
        except Dropped:
            raise
        except Exception as error:
            return crashed(self.env, request, error)

    def recorded(self, socket: Socket) -> Socket:
        """Return what to serve a gateway client on. A mock with a journal records what passes."""
        return socket

    async def open_socket(self, request: Request, socket: Socket) -> None:
        """Serve a WebSocket until it closes."""
        route, path_params, _ = self.router.find(SOCKET, request.path)
        try:
            if route:
                await route.handler(getattr(self, route.part), request, path_params, socket)
        finally:
            await socket.close()
