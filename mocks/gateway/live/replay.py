"""A live session's numbered events, of which the latest are kept for clients that reconnect."""

from collections import deque
from itertools import islice
from typing import Any

import orjson

MAX_EVENTS = 512
MAX_BYTES = 4 * 1024 * 1024


class Replay:
    """The latest events of a session, within a count and a size."""

    def __init__(self) -> None:
        self.latest: int = 0
        self.size: int = 0
        self._kept: deque[tuple[dict[str, Any], int]] = deque()

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def forgotten(self) -> int:
        """The highest `seq` that is no longer kept."""
        return self.latest - len(self._kept)

    def record(self, event: dict[str, Any]) -> None:
        """Give an event the next `seq`, and keep it."""
        size = len(orjson.dumps(event))
        self.latest = event["seq"] = self.latest + 1
        self._kept.append((event, size))
        self.size += size
        while len(self._kept) > MAX_EVENTS or self.size > MAX_BYTES:
            self.size -= self._kept.popleft()[1]

    def since(self, last_seen: int) -> list[dict[str, Any]]:
        skipped = min(max(last_seen - self.forgotten, 0), len(self._kept))
        return [event for event, _ in islice(self._kept, skipped, None)]
