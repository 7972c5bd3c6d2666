"""The link to a mock gateway in this process."""

from typing import Any

from ...core.environment import Environment
from ...core.messages import Request, Response
from ...gateway import Dashboard, Gateway, LocalConnection
from ..problems import unavailable
from .base import Frame, Link


class LocalChannel:
    """A `Channel` to a gateway in this process."""

    def __init__(self, connection: LocalConnection) -> None:
        self.connection = connection
        self.ready: Frame = connection.take_frame()

    async def send(self, frame: Frame) -> None:
        if self.connection.close_code is None:
            await self.connection.receive(frame)

    async def receive(self) -> Frame | None:
        try:
            return await self.connection.next_frame()
        except ConnectionError:
            return None

    async def close(self) -> None:
        self.connection.close()


class LocalLink(Link):
    """A link that needs no socket."""

    def __init__(self, env: Environment, gateway: Gateway) -> None:
        super().__init__(env)
        self.gateway = gateway
        self._retained: LocalConnection | None = None

    async def _request(self, method: str, params: Any) -> Frame:
        if self._retained is None or self._retained.close_code is not None:
            self._retained = self.gateway.connect(on_frame=self.recorder.hear)
        try:
            return await self._retained.request(method, params)
        except ConnectionError as error:
            raise unavailable(str(error)) from None

    async def _open(self) -> LocalChannel:
        return LocalChannel(self.gateway.connect())

    async def dashboard(self, method: str, target: str) -> Response:
        path, _, query = target.partition("?")
        dashboard: Dashboard = self.gateway.dashboard
        return dashboard.answer(Request(method, path, query), path)

    async def close(self) -> None:
        if self._retained:
            self._retained.close()
        await super().close()
