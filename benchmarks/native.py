"""Native calls per CPU-second of the server, over a WebSocket and through the control plane's `/rpc`."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from .load import Request, native_mix, over_websockets, wrk
from .measure import Row, ratio
from .servers import running
from .throughput import http_rate, rate


def _calls(path: str, session_id: str, wrap: Callable[[Any], Any]) -> list[Request]:
    return [
        ("POST", path, {"jsonrpc": "2.0", "id": 1, "method": name, "params": wrap(params)})
        for name, params in native_mix(session_id)
    ]


def rows() -> Iterator[Row]:
    with running("ours") as server:
        sockets = rate(server, lambda seconds: asyncio.run(over_websockets(server.url, seconds)))
    with running("ours") as server:
        session = httpx.post(f"{server.url}/__mock__/session").json()
        path = session["url"].removeprefix(server.url).partition("/sessions")[0] + "/rpc"
        relayed = rate(server, lambda seconds: wrk(server.url, _calls(path, session["id"], dict), seconds))
    peer = http_rate("open-rpc", _calls("/", "session", lambda params: [params]))
    work = f"Native calls per CPU-second, {len(native_mix(''))} methods"
    yield ratio(f"{work}, over WebSocket", sockets, "open-rpc", peer, "", "≥ 6")
    yield ratio(f"{work}, through `/rpc`", relayed, "open-rpc", peer, "", "≥ 3")
