"""Declaring wire checks. One that fails closes the way to whatever needs it."""

from collections.abc import Awaitable, Callable, Iterable
from functools import wraps

from ....reports.model import Level
from ...engine.check import MUST, Blocked, Check, NotRun, Unsupported, check, invariant
from .model_run import ModelRun

OPENAI = "OpenAI API: chat completions"
HERMES = "Hermes Agent 0.21.4 source"

Probe = Callable[[ModelRun], Awaitable[None]]


class Unproven(Unsupported):
    """The server gives no way to tell. What needs this check runs all the same."""


def probe(id: str, source: str, needs: Iterable[str] = (), level: Level = MUST) -> Callable[[Probe], Check]:
    """Make a wire check, which runs only if those that it `needs` have passed."""
    needed = tuple(needs)

    def declare(body: Probe) -> Check:
        @check(id, source=source, level=level, kind="wire", needs=needed, every_shard=True)
        @wraps(body)
        async def guarded(run: ModelRun) -> None:
            run.closed[id] = Blocked(f"{id} did not finish")
            try:
                run.require(needed)
                with run.blaming(id):
                    await body(run)
            except NotRun as ending:
                run.closed[id] = ending
                if isinstance(ending, Unproven):
                    del run.closed[id]
                raise
            del run.closed[id]

        return guarded

    return declare


INVARIANTS = [
    invariant("wire.replies", "The requests of the cases get completions too.", source=OPENAI, kind="wire"),
    invariant(
        "wire.output-limit", "No call or answer is lost to an output limit.", source=HERMES, kind="wire"
    ),
    invariant("wire.call-format", "Every call has an id.", source=OPENAI, kind="wire"),
]
