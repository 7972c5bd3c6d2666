"""The proxy: requests per CPU-second beside `prism proxy`, and its memory over a million frames."""

import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from websockets.sync.client import connect
from websockets.sync.server import ServerConnection, serve

from .load import http_mix, wrk
from .measure import Row, ratio
from .servers import running
from .throughput import rate

FRAMES = 1_000_000
BATCH = 100
_CALL = '{"jsonrpc":"2.0","id":%d,"method":"ping"}'
_REPLY = '{"jsonrpc": "2.0", "id": %d, "result": {"pong": true}}'
_EVENT = (
    '{"jsonrpc":"2.0","method":"event","params":{"type":"message.delta","session_id":"e085d3f2",'
    '"seq":%d,"payload":{"text":"é "}}}'
)


def _answer(socket: ServerConnection) -> None:
    for number, call in enumerate(socket):
        assert call == _CALL % number, "a call was changed, lost or overtaken"
        socket.send(_EVENT % number)
        socket.send(_REPLY % number)


def _pass_frames(url: str, frames: int, at_the_end: Callable[[], object] = lambda: None) -> None:
    with connect(url, compression=None, max_queue=None) as socket:
        for start in range(0, frames // 3, BATCH):
            for number in range(start, start + BATCH):
                socket.send(_CALL % number)
            for number in range(start, start + BATCH):
                got = socket.recv(60), socket.recv(60)
                assert got == (_EVENT % number, _REPLY % number), "a frame was changed, lost or overtaken"
        at_the_end()


@contextmanager
def flood() -> Generator[tuple[str, Callable[..., None]]]:
    """Yield a gateway's origin, and a function that passes frames to and from it and compares each one."""
    with serve(_answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}", _pass_frames


def _memory(record: bool) -> Row:
    with flood() as (target, pass_frames), tempfile.TemporaryDirectory() as scratch:
        options = ["--record", str(Path(scratch, "all.jsonl"))] * record
        with running("proxy", target, *options) as proxy:
            url, sizes = f"ws{proxy.url[4:]}/api/ws", []
            for frames in (FRAMES // 100, FRAMES):
                pass_frames(url, frames, lambda: sizes.append(proxy.megabytes))
    work = f"Proxy's memory after {FRAMES:,} frames" + ", recording" * record
    return ratio(work, sizes[1], f"after {FRAMES // 100:,}", sizes[0], "MB", "≤ 1.1")


def speed() -> Row:
    """Return the row for the two proxies, each before the same mock."""
    with running("ours") as target:
        mix, rates = http_mix(target.url), []
        for name in ("proxy", "Prism proxy"):
            with running(name, target.url) as proxy:
                rates.append(rate(proxy, lambda seconds: wrk(proxy.url, mix, seconds)))
    return ratio(
        f"Proxied requests per CPU-second, {len(mix)} operations", rates[0], "Prism", rates[1], "", "≥ 5"
    )


def rows() -> Iterator[Row]:
    yield speed()
    yield _memory(record=False)
    yield _memory(record=True)
