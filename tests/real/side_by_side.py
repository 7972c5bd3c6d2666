"""Real Hermes and the mock of the same release, each behind a WebSocket, for sending both the same calls."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager

import websockets

from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock
from tests.mocks.gateway.stories import Remembering
from tests.mocks.gateway.stories_sessions import LIVE


class Caller(Remembering):
    """Makes one call at a time, and skips the events between replies."""

    def __init__(self, socket):
        self.results = {}
        self._socket = socket
        self._ids = itertools.count(1)

    async def request(self, method, params):
        frame = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": self.resolve(params)}
        await self._socket.send(json.dumps(frame))
        async with asyncio.timeout(120):
            while (reply := json.loads(await self._socket.recv())).get("id") != frame["id"]:
                pass
        if "result" in reply:
            self.results[method] = reply["result"]
        return reply

    async def end_of_turn(self):
        """Wait until the latest session is idle."""
        async with asyncio.timeout(120):
            while (await self.request("session.activate", LIVE))["result"]["running"]:
                await asyncio.sleep(0.05)


@asynccontextmanager
async def side_by_side(start_hermes, release="0.21.4"):
    """Yields a caller of the real gateway, then one of the mock. The real one's model is scripted."""
    async with serve(Mock()) as model, serve(Mock(Settings(like=f"hermes-{release}"))) as mock:
        mock.mock.gateway.home.default.config.set(
            "auxiliary.title_generation.enabled", False
        )  # as in the lab
        hermes = await asyncio.to_thread(
            start_hermes,
            release,
            model_url=f"{model.url}/v1",
            config={"model": {"default": "mock-model"}},
            env={"AWS_EC2_METADATA_DISABLED": "true"},
        )
        async with (
            websockets.connect(hermes.url, max_size=None, ping_interval=None) as real_socket,
            websockets.connect(mock.gateway_url, ping_interval=None) as mock_socket,
        ):
            yield Caller(real_socket), Caller(mock_socket)
