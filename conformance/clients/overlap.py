"""Keeps one case's list of pools from overlapping another case's write to a pool.

EDITH 0.4.0 stores each pool again as it lists it, which undoes a write that came between. `pools.list.race`
reports that. Left to chance, it would fail a different check in each run.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..engine.scope import current_scope

_IS_LIST = {"listPools": True, "createPool": False, "updatePool": False, "deletePool": False}


class PoolTurns:
    """Lets lists overlap lists, writes overlap writes, and the requests of one case overlap each other."""

    def __init__(self) -> None:
        self._sending: dict[asyncio.Event, tuple[bool, object]] = {}  # by the event of its end

    @asynccontextmanager
    async def take(self, operation: str) -> AsyncIterator[None]:
        """Wait until a request of the operation may be sent, and hold the turn within the block."""
        if (is_list := _IS_LIST.get(operation)) is None:
            yield
            return
        case = current_scope() or object()
        while ends := [
            end for end, (lists, whose) in self._sending.items() if lists != is_list and whose is not case
        ]:
            await ends[0].wait()
        self._sending[end := asyncio.Event()] = is_list, case
        try:
            yield
        finally:
            del self._sending[end]
            end.set()
