"""The state of one turn: what it has streamed, and whether its user has cut it short."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from ...core.environment import Environment

Result = TypeVar("Result")


class Cut(Exception):
    """An interrupt or a redirect ended a turn's wait."""


class Turn:
    """What a session's clients can see and change of a turn, while an `Agent` plays it."""

    def __init__(self, env: Environment, prompt: str, note: str = "") -> None:
        self.prompt: str = prompt
        self.note: str = note  # what only the model reads, before the prompt
        self.started_at: float = env.clock.now()
        self.deltas: list[str] = []
        self.corrections: list[tuple[str, int]] = []
        self.failure: dict[str, Any] = {}
        self.in_tools: bool = False
        self.interrupted: bool = False
        self._holds = env.holds
        self._redirects: list[str] = []
        self._cut: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def streamed(self) -> str:
        return "".join(self.deltas)

    def interrupt(self) -> None:
        self.interrupted = True
        self._cut_short()

    def note_correction(self, text: str) -> None:
        self.corrections.append((text, len(self.streamed)))

    def redirect(self, text: str) -> None:
        self.note_correction(text)
        self._redirects.append(text)
        self._cut_short()

    def take_redirects(self) -> str:
        """Let a redirected turn go on, and return its new prompt."""
        redirects, self._redirects = self._redirects, []
        self._cut = asyncio.get_running_loop().create_future()
        return "\n\n".join(redirects)

    def inflight(self) -> dict[str, Any]:
        """What a client that comes back has missed."""
        state: dict[str, Any] = {
            "user": self.prompt,
            "assistant": self.streamed,
            "streaming": not self.failure,
        }
        if self.corrections:
            state["corrections"] = [text for text, _ in self.corrections]
            state["correction_offsets"] = [offset for _, offset in self.corrections]
        return state | self.failure

    async def wait(self, work: Awaitable[Result]) -> Result:
        """Await `work`, unless the turn is cut short first."""
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task, self._cut], return_when=asyncio.FIRST_COMPLETED)
            self.stop_if_cut()
            return task.result()
        finally:
            task.cancel()

    async def checkpoint(self) -> None:
        """Pause while a test holds turns, and give other clients their share of the loop."""
        holds = self._holds
        await (self.wait(holds.gate("turns")) if holds.held("turns") else asyncio.sleep(0))
        self.stop_if_cut()

    def stop_if_cut(self) -> None:
        if self._cut.done():
            raise Cut

    def _cut_short(self) -> None:
        if not self._cut.done():
            self._cut.set_result(None)
