"""Under load: fan-out to many clients, a client that never reads, and memory over a million requests."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack

import aiohttp
import httpx

from lab import LabError

from .load import call, http_mix, wrk
from .measure import Row, ratio
from .servers import running

EVENTS = 100
REQUESTS = 1_000_000


async def _texts(frames: AsyncIterator[bytes | str], count: int) -> list[str]:
    """The text of the first deltas among raw frames or SSE lines."""
    texts: list[str] = []
    async for raw in frames:
        line = raw if isinstance(raw, str) else raw.decode()
        if '"mark-' in line and "message.delta" in line:
            texts.append(json.JSONDecoder().raw_decode(line, line.index('"mark-'))[0][:9])
            if len(texts) == count:
                break
    return texts


async def fan_out(url: str, clients: int, events: int = EVENTS, deaf: int = 0, padding: int = 0) -> float:
    """Seconds for so many WebSocket clients, and as many SSE ones, to get every event in order."""
    marks = [f"mark-{number:04}" for number in range(events)]
    connector, patient = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=600)
    async with aiohttp.ClientSession(connector=connector, timeout=patient) as http, AsyncExitStack() as stack:
        session = await (await http.post(f"{url}/__mock__/session")).json()
        sources = []
        for _ in range(clients + deaf):
            socket = await http.ws_connect(session["url"].partition("/sessions")[0] + "/gateway")
            await call(socket, "session.activate", {"session_id": session["id"]})
            stream = await stack.enter_async_context(http.get(f"{session['url']}/events"))
            sources += [(message.data async for message in socket), stream.content]
        start = time.perf_counter()
        reading = asyncio.gather(*(_texts(source, events) for source in sources[: 2 * clients]))
        for mark in marks:
            event = {
                "type": "message.delta",
                "payload": {"text": mark + " " * padding},
                "session_id": session["id"],
            }
            (await http.post(f"{url}/__mock__/emit", json=event)).raise_for_status()
        if wrong := sum(texts != marks for texts in await asyncio.wait_for(reading, 300)):
            raise LabError(f"{wrong} clients lost or reordered an event")
        return time.perf_counter() - start


def rows() -> Iterator[Row]:
    seconds, memory = [], []
    for arguments in ((100,), (1000,), (1, 5000, 0, 32_000), (1, 5000, 1, 32_000)):
        with running("ours") as server:
            seconds.append(asyncio.run(fan_out(server.url, *arguments)))
            memory.append(server.megabytes)
    work = f"{EVENTS} events to 1,000 WebSocket and 1,000 SSE clients, none lost or reordered"
    yield ratio(work, seconds[1], "100 of each", seconds[0], "s")
    work = "160 MB of events, beside a WebSocket and an SSE client that never read"
    yield ratio(f"{work}: time", seconds[3], "without them", seconds[2], "s")
    yield ratio(f"{work}: memory", memory[3], "without them", memory[2], "MB")
    with running("ours") as server:
        mix = http_mix(server.url, adding=False)
        sent = wrk(server.url, mix, 5)
        early, total = server.megabytes, sent
        while total < sent + REQUESTS:
            total += wrk(server.url, mix, 10)
        httpx.get(f"{server.url}/health/ready").raise_for_status()
        yield ratio(f"Memory after {total:,} requests", server.megabytes, f"after {sent:,}", early, "MB")
