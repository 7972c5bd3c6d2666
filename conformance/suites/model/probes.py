"""Declaring wire checks. One that fails closes the way to whatever needs it."""

from collections.abc import Awaitable, Callable, Iterable
from functools import wraps

from ....reports.model import Level
from ...engine.check import MUST, Blocked, NotRun, Suite, Unsupported
from .model_run import ModelRun

OPENAI = "OpenAI API: chat completions"
HERMES = "Hermes Agent 0.21.4 source"

Probe = Callable[[ModelRun], Awaitable[None]]

wire = Suite("model")
NEEDS: dict[str, tuple[str, ...]] = {}


class Unproven(Unsupported):
    """The server gives no way to tell. What needs this check runs all the same."""


def probe(id: str, source: str, needs: Iterable[str] = (), level: Level = MUST) -> Callable[[Probe], Probe]:
    NEEDS[id] = tuple(needs)

    def declare(body: Probe) -> Probe:
        @wire.check(id, source=source, level=level, kind="wire")
        @wraps(body)
        async def guarded(bench: ModelRun) -> None:
            bench.closed[id] = Blocked(f"{id} did not finish")
            try:
                bench.require(NEEDS[id])
                with bench.blaming(id):
                    await body(bench)
            except NotRun as ending:
                bench.closed[id] = ending
                if isinstance(ending, Unproven):
                    del bench.closed[id]
                raise
            del bench.closed[id]

        return body

    return declare


wire.watch("wire.replies", "The requests of the cases get completions too.", source=OPENAI, kind="wire")
wire.watch("wire.output-limit", "No call or answer is lost to an output limit.", source=HERMES, kind="wire")
wire.watch(
    "wire.call-format", "Calls have distinct ids, and arguments in a string.", source=OPENAI, kind="wire"
)
