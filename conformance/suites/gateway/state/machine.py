"""A family's steps in any order, for Hypothesis. Importing this module imports Hypothesis."""

from contextlib import AsyncExitStack

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from ....clients.target import Target
from ....generation.worker import Machine, blocking, run_machine
from .family import Family, StateModel, StateStep
from .playing import admit, opened


async def shuffle(target: Target, family: Family) -> None:
    """Play random sequences of a family's steps, and raise the `Failed` of the shortest that fails."""
    profile = await admit(target, family)

    class FamilyMachine(Machine):
        model: StateModel

        def __init__(self) -> None:
            super().__init__()
            self.stack = AsyncExitStack()

        @initialize()
        @blocking
        async def start(self) -> None:
            stem = target.name(family.name)
            self.model = await self.stack.enter_async_context(opened(target, family, profile, stem))
            await self.model.begin(family.opening)

        @rule(step=st.sampled_from([*family.steps, *family.opening]))
        @blocking
        async def take(self, step: StateStep) -> None:
            self.steps.append(repr(step))
            await self.model.take(step)

        async def close(self) -> None:
            await self.stack.aclose()

    examples = max(target.options.examples // 4, 2)
    await run_machine(FamilyMachine, seed=target.seed, examples=examples, steps=10, shrinks=15)
