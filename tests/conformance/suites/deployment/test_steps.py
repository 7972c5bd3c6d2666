"""Steps that several checks share."""

import asyncio

import pytest

from hermes_testkit.conformance.engine.check import Blocked, Failed
from hermes_testkit.conformance.engine.once import Once, once


class Steps:
    def __init__(self, shielded):
        self.shared, self.started, self.go = Once(shielded=shielded), [], asyncio.Event()

    @once
    async def take(self, name):
        self.started.append(name)
        await self.go.wait()
        if name == "bad":
            raise Failed("this", "that")
        return name


async def cancel_first_caller(steps):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(steps.take("a"), 0.01)
    steps.go.set()


async def test_a_result_and_a_failure_are_both_kept():
    steps = Steps(shielded=True)
    steps.go.set()
    for _ in range(2):
        assert await steps.take("a") == "a"
        with pytest.raises(Failed):
            await steps.take("bad")
    assert steps.started == ["a", "bad"]


async def test_shielded_work_outlives_the_check_that_started_it():
    await cancel_first_caller(steps := Steps(shielded=True))
    assert (await steps.take("a"), steps.started) == ("a", ["a"])


async def test_a_step_that_was_cut_short_blocks_the_next_check():
    await cancel_first_caller(steps := Steps(shielded=False))
    with pytest.raises(Blocked, match="did not finish"):
        await steps.take("a")
