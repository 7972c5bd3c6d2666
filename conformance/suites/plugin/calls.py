"""The runs that only a claims file asks for: tool calls against the stub, and recipes."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ...doubles.upstream import UpstreamRequest
from ...engine.once import once
from .claims import ClaimedCall, ClaimedStep, filled
from .homes import PluginHome
from .plugin_runs import Loading, PluginRuns, load
from .process import Died, Probe


@dataclass
class ToolOutcome:
    """A claimed call's result, and the requests that it sent upstream."""

    step: ClaimedStep  # with its placeholders filled
    result: Any
    requests: list[UpstreamRequest]
    blocked: bool = False
    refused: Sequence[str] = ()  # by the guard


async def perform(probe: Probe, home: PluginHome, step: ClaimedStep) -> ToolOutcome:
    """Call a step's tool while the stub gives the step's replies."""
    step, standing, before = filled(step, home.values), home.upstream.replies, len(home.upstream.received)
    home.upstream.replies = [*step.replies, *standing]
    impatient = any(reply.fault == "hang" for reply in step.replies)
    call, heard = {"tool": step.tool, "arguments": step.arguments, "impatient": impatient}, len(probe.notes)
    try:
        if step.has_stand_in:
            returns = {} if step.returns is msgspec.UNSET else step.returns
            outcome = await probe.ask("intercept", returns=returns, **call)
        else:
            outcome = {"result": await probe.ask("call", **call)}
    finally:
        home.upstream.replies = standing
    refused = [what for note in probe.notes[heard:] for what in note.get("refused", ())]
    return ToolOutcome(step, requests=home.upstream.received[before:], refused=refused, **outcome)


@once
async def make_calls(runs: PluginRuns, without_modules: tuple[str, ...]) -> dict[str, ToolOutcome | Died]:
    """Make the claimed calls that lack these modules, in order and in one process while it lives."""
    homes, answers, own = runs.homes, {}, await runs.own_tools()
    waiting: deque[ClaimedCall] = deque(
        call
        for call in runs.claims.calls
        if tuple(call.without_modules) == without_modules and (call.has_stand_in or call.tool in own)
    )
    async with homes.home(homes.mode) as home:
        while waiting:
            async with homes.probe("calls", home, settings={"without_modules": without_modules}) as probe:
                await load(probe, home.keys)
                while waiting and not probe.death:
                    call = waiting.popleft()
                    try:
                        answers[call.name] = await perform(probe, home, call)
                    except Died as death:
                        answers[call.name] = death
    return answers


@once
async def load_recipe(runs: PluginRuns, name: str) -> Loading:
    """Load a recipe of the claims file as a plugin of its own."""
    homes = runs.homes
    if homes.mode:
        await runs.keyless()
    async with homes.home("", keys=["recipe"]) as home:
        home.add_plugin("recipe", runs.claims.recipes[name])
        async with homes.probe("recipe", home) as probe:
            return await load(probe, home.keys)
