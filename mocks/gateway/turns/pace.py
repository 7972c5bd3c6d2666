"""How fast a turn's events leave."""

import asyncio

from ...script import Scripts
from ..live.session import Session
from ..live.turn import Turn

# The EDITH SDK closes a connection at 256 unread frames, and takes in all that have arrived before its
# caller reads one. So a turn sends half as many at once, and the rest in batches, in real time.
FIRST_BURST = 128
BATCH, BATCH_SECONDS = 16, 0.016


class Pace:
    """Keeps one turn from outrunning its readers, or holds it to the pace that a test has set."""

    def __init__(self, scripts: Scripts, session: Session, turn: Turn) -> None:
        self._scripts, self._session, self._turn = scripts, session, turn
        self._pause_at = session.replay.latest + FIRST_BURST

    async def before_delta(self) -> None:
        """Wait until the next piece of text is due."""
        if self._scripts.pace:
            await self._turn.wait(self._session.env.clock.sleep(self._scripts.pace))
        else:
            await self.let_readers_catch_up()

    async def let_readers_catch_up(self) -> None:
        """Pause if a batch is full. With no reader outside the mock, that only yields to other work."""
        sent = self._session.replay.latest
        if sent >= self._pause_at:
            self._pause_at = sent + BATCH
            slowed = self._scripts.pace != 0 and any(client.remote for client in self._session.clients)
            await asyncio.sleep(BATCH_SECONDS if slowed else 0)
            self._turn.stop_if_cut()
