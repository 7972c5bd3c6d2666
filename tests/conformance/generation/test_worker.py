"""Hypothesis in a worker thread: seeds, shrinking, cancellation and isolation."""

import asyncio
import subprocess
import sys

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from hermes_testkit.conformance.engine.check import Blocked, Failed
from hermes_testkit.conformance.generation.worker import Machine, blocking, for_all, run_machine, step


async def values(seed):
    seen = []

    async def note(value):
        seen.append(value)

    await for_all(st.integers(), note, seed=seed)
    return seen


async def test_a_seed_fixes_the_values():
    assert await values(1) == await values(1) != await values(2)


async def test_the_simplest_failure_is_raised():
    async def small(value):
        if value > 100:
            raise Failed("better", f"too big: {value}")

    with pytest.raises(Failed, match="too big: 101"):
        await for_all(st.integers(0, 10_000), small, seed=0, shrinks=200)


async def test_shrinking_is_bounded():
    failures = []

    async def never(value):
        if value or failures:
            failures.append(value)
            raise Failed("better", "no")

    with pytest.raises(Failed):
        await for_all(st.lists(st.integers()), never, seed=0, shrinks=3)
    assert len(failures) <= 4


async def test_a_failure_that_does_not_repeat_still_stands():
    calls = []

    async def once(value):
        calls.append(value)
        if len(calls) == 3:
            raise Failed("better", "seen once")

    with pytest.raises(Failed, match="seen once"):
        await for_all(st.integers(), once, seed=0)


async def test_other_outcomes_are_not_shrunk():
    calls = []

    async def blocked(value):
        calls.append(value)
        raise Blocked("no instance")

    with pytest.raises(Blocked):
        await for_all(st.integers(), blocked, seed=0)
    assert len(calls) == 1


async def test_cancelling_stops_the_search():
    started, calls = asyncio.Event(), []

    async def hang(value):
        calls.append(value)
        started.set()
        await asyncio.Event().wait()

    search = asyncio.create_task(for_all(st.integers(), hang, seed=0))
    await started.wait()
    search.cancel()
    with pytest.raises(asyncio.CancelledError):
        await search
    assert len(calls) == 1


class Counter(Machine):
    def __init__(self, closed):
        super().__init__()
        self.count, self.closed = 0, closed

    @rule()
    @step
    async def add(self):
        self.count += 1

    @rule(times=st.integers(0, 3))
    @step
    async def idle(self, times):
        await asyncio.sleep(0)

    @invariant()
    @blocking
    async def stays_low(self):
        if self.count == 2:
            raise Failed("better", "reached two")

    async def close(self):
        self.closed.append(self)


async def test_a_machine_fails_with_its_shortest_sequence():
    closed = []
    with pytest.raises(Failed) as caught:
        await run_machine(lambda: Counter(closed), seed=0, shrinks=200)
    assert caught.value.observed == "reached two, after: add(); add()"
    assert closed


SCRIPT = """
import asyncio, secret_module
from hypothesis import strategies as st
from hermes_testkit.conformance.generation.worker import for_all
async def show(value): print(ascii(value))
asyncio.run(for_all(st.text(), show, seed=0, examples=400))
"""


def test_the_users_folder_is_neither_written_nor_read(tmp_path):
    (tmp_path / "secret_module.py").write_text('KEY = "hunter2"')
    run = subprocess.run([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, capture_output=True, check=True)
    assert b"hunter2" not in run.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["secret_module.py"]
