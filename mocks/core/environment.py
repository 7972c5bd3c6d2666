"""What the parts of one mock share: settings, contracts, behaviour, time, ids and outbound calls."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from .clock import Clock
from .holds import Holds
from .ids import Ids
from .outbound import Dispatch, Outbound
from .personality import Personality
from .registry import Override, behaviour
from .settings import Settings
from .store_location import parse_location

IN_PROCESS_URL = "http://hermes.mock"
log = logging.getLogger("hermes_testkit.mock")
T = TypeVar("T")


class Environment:
    """The services that every part may use. No part can be reached from it."""

    def __init__(
        self,
        settings: Settings,
        personality: Personality,
        overrides: tuple[Override, ...],
        dispatch: Dispatch,
    ) -> None:
        """`dispatch` answers the outbound calls that name the mock's own address."""
        self.env = self  # what rules look for on their first argument
        self.settings = settings
        self.personality = personality
        self.contracts = settings.contracts or personality.contracts
        self.behaviour = behaviour(overrides, settings.stateful)
        self.url = IN_PROCESS_URL  # a server replaces it with its own address
        self.clock = Clock(settings.start_time)
        leaves_traces = parse_location(settings.store)[0] != "memory" or any(settings.providers.values())
        self.ids = Ids(self, None if leaves_traces else settings.seed)
        self.holds = Holds()
        self.outbound = Outbound(self, dispatch)
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def public_url(self) -> str:
        return (self.settings.public_url or self.url).rstrip("/")

    def explain(self, reason: str) -> None:
        """Hear why something happened that the wire does not explain. A mock with a journal keeps it."""

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work in the background until it ends or the mock closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("background work of the mock failed", exc_info=task.exception())

    async def cancel_tasks(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=1)
