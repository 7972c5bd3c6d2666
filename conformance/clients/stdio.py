"""A gateway on a child's standard input and output, shared out as if it had many sockets.

There is one pipe, and checks run side by side. A response goes to the socket that sent its id, and a
session's events and requests to the sockets that have named the session.
"""

import asyncio
import os
import signal
import tempfile
from collections import deque
from contextlib import suppress
from typing import Any

from aiohttp import WSMessage, WSMsgType

from ...contracts import InputError
from ..safety.fields import dig
from .response import json_or
from .transport import MAX_BODY_BYTES

_EXIT_SECONDS = 5
_UNCLAIMED_FRAMES = 1000
_SHOWN_ERROR_BYTES = 400
_CLOSED = WSMessage(WSMsgType.CLOSED, None, None)


class ChildEnded(InputError):
    """The gateway's process has ended, or never spoke."""


class PipeSocket:
    """One client's share of the pipe, with the members of a WebSocket that `RpcConnection` uses."""

    close_code = None

    def __init__(self, child: "StdioGateway") -> None:
        self.sessions: set[str] = set()
        self._child = child
        self._messages: asyncio.Queue[WSMessage] = asyncio.Queue()

    def deliver(self, line: bytes | None) -> None:
        """Queue a frame, or with None the end."""
        self._messages.put_nowait(_CLOSED if line is None else WSMessage(WSMsgType.BINARY, line, None))

    async def send_str(self, text: str) -> None:
        await self._child.send(self, text)

    async def receive(self, timeout: float | None = None) -> WSMessage:
        return await asyncio.wait_for(self._messages.get(), timeout)

    async def close(self) -> None:
        self._child.release(self)


class StdioGateway:
    """The child process of `--stdio`. It starts with the first socket, and is never started again."""

    def __init__(self, command: str, start_seconds: float) -> None:
        self._command, self._start_seconds = command, start_seconds
        self._process: asyncio.subprocess.Process | None = None
        self._reader: asyncio.Task[None] | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._first_frame: bytes | None = None
        self._spoke = asyncio.Event()
        self._ended = ""  # why
        self._sockets: list[PipeSocket] = []
        self._callers: dict[int, PipeSocket] = {}
        self._server_requests: set[str] = set()
        self._unclaimed: deque[tuple[str, bytes]] = deque(maxlen=_UNCLAIMED_FRAMES)
        # The answer to a malformed frame has no id to go by, so one socket at a time may send those.
        self._raw_turn = asyncio.Lock()
        self._raw_sender: PipeSocket | None = None

    async def open_socket(self) -> PipeSocket:
        """Return a socket, whose first frame is the child's first. Raises `ChildEnded`."""
        self._reader = self._reader or asyncio.create_task(self._run())
        try:
            await asyncio.wait_for(self._spoke.wait(), self._start_seconds)
        except TimeoutError:
            self._ended = f"wrote no JSON within {self._start_seconds:g} s; a slow one needs --wait"
        if self._ended:
            raise ChildEnded(f"the command of --stdio {self._ended}")
        self._sockets.append(socket := PipeSocket(self))
        socket.deliver(self._first_frame)
        return socket

    async def send(self, socket: PipeSocket, text: str) -> None:
        frame = json_or(text)
        id = dig(frame, "id")
        if type(id) is int and id > 0:  # as `RpcConnection.call` numbers them, across all sockets
            self._callers[id] = socket
            self._claim(socket, dig(frame, "params", "session_id"))
        elif not (self._raw_sender is socket or str(id) in self._server_requests):
            await self._raw_turn.acquire()
            self._raw_sender = socket
        if self._process and self._process.stdin and not self._ended:
            self._process.stdin.write(f"{text}\n".encode())
            await self._process.stdin.drain()

    def release(self, socket: PipeSocket) -> None:
        if socket in self._sockets:
            self._sockets.remove(socket)
        if self._raw_sender is socket:
            self._raw_sender = None
            self._raw_turn.release()

    async def aclose(self) -> None:
        """End the child's input, which asks it to exit. Then kill what is left of it."""
        if (process := self._process) and process.stdin:
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            await process.wait()
        if self._reader:
            self._reader.cancel()
        self._errors.close()

    async def _run(self) -> None:
        # In a session of its own, it outlives a Ctrl-C for as long as the cleanup needs it.
        pipe = asyncio.subprocess.PIPE
        process = self._process = await asyncio.create_subprocess_shell(
            self._command,
            stdin=pipe,
            stdout=pipe,
            stderr=self._errors,
            limit=MAX_BODY_BYTES,
            start_new_session=True,
        )
        try:
            while process.stdout and (line := await process.stdout.readline()):
                if line.strip():
                    self._route(line)
                await asyncio.sleep(0)  # a flood must not starve the deadlines
            self._ended = await self._describe_exit(process)
        except ValueError:
            self._ended = f"wrote a line of more than {MAX_BODY_BYTES // 2**20} MiB"
        self._spoke.set()
        for socket in self._sockets:
            socket.deliver(None)

    async def _describe_exit(self, process: asyncio.subprocess.Process) -> str:
        """What it wrote to standard error is shown only if it never spoke, so that it reaches no report."""
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
        why = "closed its output" if process.returncode is None else f"ended with status {process.returncode}"
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _SHOWN_ERROR_BYTES, 0))
        last_line = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{why}: {last_line}" if last_line and not self._first_frame else why

    def _route(self, line: bytes) -> None:
        frame = json_or(line)
        id, session = dig(frame, "id"), dig(frame, "params", "session_id")
        if self._first_frame is None:
            if isinstance(frame, dict):  # a wrapper, such as a login shell, may print before the gateway does
                self._first_frame = line
                self._spoke.set()
            return
        if dig(frame, "method") is None:
            caller = self._callers.pop(id, None) if type(id) is int else None
            if caller:
                self._claim(caller, dig(frame, "result", "session_id"))
            receivers = [one] if (one := caller or self._raw_sender) else self._sockets
        elif session and isinstance(session, str):
            receivers = [socket for socket in self._sockets if session in socket.sessions]
            if not receivers:  # a session's first event can precede the result that names it
                self._unclaimed.append((session, line))
        else:
            receivers = self._sockets
        if dig(frame, "method") and isinstance(id, str):
            self._server_requests.add(id)
        for socket in receivers:
            socket.deliver(line)

    def _claim(self, socket: PipeSocket, session: Any) -> None:
        if isinstance(session, str) and session not in socket.sessions:
            socket.sessions.add(session)
            for held in [held for held in self._unclaimed if held[0] == session]:
                self._unclaimed.remove(held)
                socket.deliver(held[1])
