"""A client as sessions see it: something that takes frames until it closes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...core.environment import Environment
from ...core.registry import rule

# What may wait for a client that does not read, before it is dropped.
MAX_BACKLOG_BYTES = 8 * 1024 * 1024
MAX_BACKLOG_FRAMES = 20_000
NORMAL, STALLED, RESTARTING = 1000, 1011, 1012


@rule
def send_frame(client: Client, frame: Any) -> None:
    """Send a frame. All that leave a gateway pass here: replies, batches, events and server requests."""
    client.write(frame)


class Client:
    """The sending side of a connection. A transport supplies `write`."""

    def __init__(self, env: Environment, transport: str) -> None:
        self.env: Environment = env
        self.transport: str = transport  # websocket, stdio or local
        self.remote: bool = transport != "local"  # whether its frames leave the mock, perhaps by a relay
        self.answers_requests: bool = False
        self.close_code: int | None = None
        self.close_listeners: dict[Callable[[Client], None], None] = {}  # an ordered set

    def send(self, frame: Any) -> None:
        if self.close_code is None:
            send_frame(self, frame)

    def write(self, frame: Any) -> None:
        """Hand a frame to the transport, without waiting."""
        raise NotImplementedError

    def close(self, code: int = NORMAL) -> None:
        """End the connection, from either side. Its sessions start their grace period."""
        if self.close_code is None:
            self.close_code = code
            for listener in list(self.close_listeners):
                listener(self)
            self.hang_up()

    def hang_up(self) -> None:
        """Tell the transport that the connection has ended."""
