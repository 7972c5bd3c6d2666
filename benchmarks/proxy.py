"""The proxy: requests per CPU-second beside `prism proxy`, and its memory over a million frames."""

import socket
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import LabError

from .load import http_mix, wrk
from .measure import Row, ratio
from .servers import running
from .throughput import rate

FRAMES = 1_000_000
BATCH = 100
_CALL = '{"jsonrpc":"2.0","id":%d,"method":"ping"}'
_REPLY = '{"jsonrpc": "2.0", "id": %d, "result": {"pong": true}}'
_EVENT = (
    '{"jsonrpc":"2.0","method":"event","params":{"type":"message.delta","session_id":"e",'
    '"seq":%d,"payload":{"text":"é"}}}'
)


def _batch(start: int) -> tuple[bytes, bytes]:
    """Return some calls, and their events and replies, as bytes on the wire."""

    def framed(text: str, mask: bytes = b"") -> bytes:
        data = text.encode()  # under 126 bytes, so its length takes one
        return bytes([0x81, len(data) | 0x80 * bool(mask)]) + mask + data

    numbers = range(start, start + BATCH)
    calls = b"".join(framed(_CALL % number, bytes(4)) for number in numbers)
    return calls, b"".join(framed(_EVENT % number) + framed(_REPLY % number) for number in numbers)


@contextmanager
def flood() -> Generator[tuple[str, Callable[..., None]]]:
    """Yield a gateway's origin, and a function that passes frames both ways and compares every byte."""

    def pass_frames(proxy_url: str, frames: int, at_the_end: Callable[[], object] = lambda: None) -> None:
        with socket.create_connection(("127.0.0.1", int(proxy_url.rpartition(":")[2])), 60) as client:
            client.sendall(b"GET /api/ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n\r\n")
            with listener.accept()[0] as gateway:
                gateway.settimeout(60)
                gateway.recv(999)
                _pass(gateway, client, b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
                for start in range(0, frames // 3 + 1, BATCH):
                    calls, answers = _batch(start)
                    _pass(client, gateway, calls)
                    _pass(gateway, client, answers)
                _pass(client, gateway, b"\x89\x80\0\0\0\0")  # a ping, which arrives once all else is judged
                at_the_end()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", pass_frames


def _pass(sender: socket.socket, receiver: socket.socket, data: bytes) -> None:
    sender.sendall(data)
    with receiver.makefile("rb") as stream:
        if stream.read(len(data)) != data:
            raise LabError("a frame was changed, lost or overtaken")


def _memory(record: bool) -> Row:
    with flood() as (target, pass_frames), tempfile.TemporaryDirectory() as scratch:
        options = ["--record", str(Path(scratch, "all.jsonl"))] * record
        with running("proxy", target, *options) as proxy:
            sizes = []
            for frames in (FRAMES // 100, FRAMES):
                pass_frames(proxy.url, frames, lambda: sizes.append(proxy.megabytes))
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
