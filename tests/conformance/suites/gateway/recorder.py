"""A WebSocket proxy that keeps every frame sent to a gateway: a record that the suite has no hand in."""

import asyncio
import contextlib
import json

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed, InvalidStatus


@contextlib.asynccontextmanager
async def recording(url):
    """Yields the URL to use in place of `url`, and the list of texts that clients have sent."""
    origin, _, path = url.removeprefix("ws://").partition("/")
    sent = []

    async def dial(client, request):
        try:
            client.upstream = await connect(
                f"ws://{origin}{request.path}",
                origin=request.headers.get("Origin"),
                max_size=None,
                proxy=None,
                ping_interval=None,
            )
        except InvalidStatus as refusal:
            return client.respond(refusal.response.status_code, "")

    async def copy(source, sink, record):
        with contextlib.suppress(ConnectionClosed):
            async for text in source:
                record.append(text)
                await sink.send(text)
        await sink.close()

    async def relay(client):
        await asyncio.gather(copy(client, client.upstream, sent), copy(client.upstream, client, []))

    async with serve(
        relay, "127.0.0.1", 0, process_request=dial, ping_interval=None, max_size=None
    ) as server:
        yield f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/{path}", sent


def calls_in(sent):
    """The method and params of every call, those in batches included."""
    calls = []
    for text in sent:
        with contextlib.suppress(ValueError):
            frame = json.loads(text)
            members = frame if isinstance(frame, list) else [frame]
            calls += [
                (m["method"], m.get("params")) for m in members if isinstance(m, dict) and "method" in m
            ]
    return calls
