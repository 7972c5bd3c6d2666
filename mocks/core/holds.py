"""Slow work finishes at once, unless a test holds it and steps it forward."""

import asyncio

from ...contracts import InputError
from .clock import settle

KINDS = ("jobs", "builds", "turns")


class Holds:
    """The kinds of work that are held, and the work that waits at each."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[asyncio.Event]] = {}

    def held(self, kind: str) -> bool:
        return kind in self._waiting

    async def gate(self, kind: str) -> None:
        """Work calls this before each of its steps."""
        if kind in self._waiting:
            opened = asyncio.Event()
            self._waiting[kind].append(opened)
            await opened.wait()

    def hold(self, kind: str) -> None:
        if kind not in KINDS:
            raise InputError(f"cannot hold {kind!r}; use one of: {', '.join(KINDS)}")
        self._waiting.setdefault(kind, [])

    async def step(self, kind: str, steps: int = 1) -> int:
        """Let all held work of a kind take some steps. Returns how many were taken in all."""
        if kind not in self._waiting:
            raise InputError(f"{kind} are not held, so there is nothing to step")
        taken = 0
        await settle()
        for _ in range(steps):
            if not self._waiting.get(kind):
                break
            waiting, self._waiting[kind] = self._waiting[kind], []
            taken += await _open(waiting)
        return taken

    async def release(self, kind: str) -> None:
        await _open(self._waiting.pop(kind, []))


async def _open(gates: list[asyncio.Event]) -> int:
    for gate in gates:
        gate.set()
    await settle()
    return len(gates)
