"""The gateway on standard input and output, one JSON value to a line."""

from __future__ import annotations

import asyncio
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from ..core.clock import settle
from ..core.messages import Socket
from ..core.settings import MAX_BODY_BYTES
from ..gateway import BufferedConnection, RpcError

if TYPE_CHECKING:
    from ..mock import Mock


async def serve_stdio(mock: Mock, source: BinaryIO | None = None, sink: BinaryIO | None = None) -> None:
    """Serve the mock's gateway until the input ends and the calls read so far are answered."""
    connection = BufferedConnection(mock.gateway, "stdio")
    # A reader of its own: a thread left blocked on `sys.stdin` would hold its lock at exit.
    lines = _lines(source or open(sys.stdin.fileno(), "rb", closefd=False))  # noqa: SIM115
    pipes = mock.recorded(_Pipes(connection, lines, sink or sys.stdout.buffer))
    connection.open()
    writing = mock.env.spawn(connection.pump(pipes))
    tasks = [writing, mock.env.spawn(_read(connection, pipes))]
    try:
        await connection.closed.wait()
        await connection.drain()
        for _ in range(2):  # a control that closed the connection settles once, and then replies
            await settle()
    finally:
        connection.close()
        for task in tasks:
            task.cancel()


class _Pipes:
    """Standard input and output as a socket, with a frame to a line."""

    def __init__(
        self, connection: BufferedConnection, lines: asyncio.Queue[bytes | None], sink: BinaryIO
    ) -> None:
        self._connection, self._lines, self._sink = connection, lines, sink

    async def accept(self) -> None:
        """There is no handshake."""

    async def receive(self) -> str | bytes | None:
        while (line := await self._lines.get()) is None or line.isspace():
            if line is None:
                limit = f"parse error: a line may have at most {MAX_BODY_BYTES // 2**20} MiB"
                self._connection.send(RpcError(-32700, limit).frame(None))
        try:
            return line.decode("utf-8-sig") if line else None
        except UnicodeDecodeError:
            return line

    async def send(self, text: str) -> None:
        try:
            self._sink.write(text.encode() + b"\n")
            self._sink.flush()
        except OSError:
            await self.close()

    async def close(self, code: int = 1000) -> None:
        self._connection.close(code)


async def _read(connection: BufferedConnection, pipes: Socket) -> None:
    try:
        while (line := await pipes.receive()) is not None:
            await connection.receive_text(line)
        await asyncio.gather(*connection.pooled_calls)
    finally:
        connection.close()


def _lines(source: BinaryIO) -> asyncio.Queue[bytes | None]:
    """Lines, None for one that is too long, and `b""` at the end. A thread reads them, as Windows needs."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes | None] = asyncio.Queue(1)

    def read() -> None:
        line: bytes | None = None
        with suppress(RuntimeError, CancelledError):  # the loop has ended
            while line != b"":
                line = piece = source.readline(MAX_BODY_BYTES + 1)
                while len(piece) > MAX_BODY_BYTES and not piece.endswith(b"\n"):
                    line, piece = None, source.readline(MAX_BODY_BYTES + 1)
                asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()

    threading.Thread(target=read, daemon=True).start()
    return lines
