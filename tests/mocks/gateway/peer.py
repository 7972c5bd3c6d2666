"""A plain WebSocket client of a gateway, real or mock, that keeps every frame."""

import asyncio
import json
from contextlib import asynccontextmanager
from itertools import count

from websockets.asyncio.client import connect

from hermes_testkit.mocks import Mock, Settings, serve

DEADLINE = 30


def kind_of(frame):
    """An event's type, a server request's method, or None for a reply."""
    return frame["params"]["type"] if frame.get("method") == "event" else frame.get("method")


class Peer:
    def __init__(self, socket):
        self.socket = socket
        self.frames = []
        self.methods = {}  # of the calls made, by id
        self._ids = count(1)
        self._seen = 0

    async def send(self, frame):
        await self.socket.send(frame if isinstance(frame, str | bytes) else json.dumps(frame))

    async def receive(self):
        async with asyncio.timeout(DEADLINE):
            self.frames.append(json.loads(await self.socket.recv()))
        return self.frames[-1]

    async def request(self, method, **params):
        request_id = next(self._ids)
        self.methods[request_id] = method
        await self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        while (frame := await self.receive()).get("id") != request_id:
            pass
        return frame

    async def call(self, method, **params):
        reply = await self.request(method, **params)
        assert "result" in reply, reply
        return reply["result"]

    async def until(self, kind):
        """The next event or server request of a kind, after the last one that was waited for."""
        while True:
            if self._seen == len(self.frames):
                await self.receive()
            frame = self.frames[self._seen]
            self._seen += 1
            if kind_of(frame) == kind:
                return frame

    async def payload(self, kind):
        return (await self.until(kind))["params"].get("payload")

    async def answer(self, request, result):
        await self.send({"jsonrpc": "2.0", "id": request["id"], "result": result})

    async def end_of_turn(self):
        ending = await self.payload("message.complete")
        await self.until("session.info")
        return ending


@asynccontextmanager
async def peer_of(url, **options):
    async with connect(url, max_size=None, proxy=None, open_timeout=DEADLINE, **options) as socket:
        peer = Peer(socket)
        await peer.until("gateway.ready")
        yield peer


@asynccontextmanager
async def served(**settings):
    """A mock on a socket, and one client of its gateway."""
    async with serve(Mock(Settings(**settings))) as server, peer_of(server.gateway_url) as peer:
        yield server, peer
