"""Replies per CPU-second of the server, after a warm-up."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from .load import Request, http_mix, native_mix, over_websockets, wrk
from .measure import Row, ratio
from .servers import Server, running

SECONDS = 5


def rate(server: Server, send: Callable[[int], int]) -> float:
    """Return how many replies the server gives per CPU-second. `send` loads it for some seconds."""
    send(2)
    before = server.cpu
    return send(SECONDS) / (server.cpu - before)


def _http_rate(name: str, mix: list[Request]) -> float:
    with running(name) as server:
        return rate(server, lambda seconds: wrk(server.url, mix, seconds))


def _calls(path: str, session_id: str, wrap: Callable[[Any], Any]) -> list[Request]:
    return [
        ("POST", path, {"jsonrpc": "2.0", "id": 1, "method": name, "params": wrap(params)})
        for name, params in native_mix(session_id)
    ]


def rows() -> Iterator[Row]:
    with running("ours") as server:
        mix = http_mix(server.url)
        ours = rate(server, lambda seconds: wrk(server.url, mix, seconds))
    work = f"HTTP requests per CPU-second, {len(mix)} operations"
    yield ratio(work, ours, "Prism", _http_rate("Prism", mix), "", "≥ 5")
    yield ratio(work, ours, "floor", _http_rate("floor", mix), "")
    with running("ours") as server:
        sockets = rate(server, lambda seconds: asyncio.run(over_websockets(server.url, seconds)))
    with running("ours") as server:
        session = httpx.post(f"{server.url}/__mock__/session").json()
        path = session["url"].removeprefix(server.url).partition("/sessions")[0] + "/rpc"
        relayed = rate(server, lambda seconds: wrk(server.url, _calls(path, session["id"], dict), seconds))
    peer = _http_rate("open-rpc", _calls("/", "session", lambda params: [params]))
    work = f"Native calls per CPU-second, {len(native_mix(''))} methods"
    yield ratio(f"{work}, over WebSocket", sockets, "open-rpc", peer, "", "≥ 2")
    yield ratio(f"{work}, through `/rpc`", relayed, "open-rpc", peer, "")
