"""What a client can do to a turn that runs. A question to the user holds the turn still meanwhile."""

from typing import Any

from ....contracts import Contracts
from ...clients.rpc_response import Frame, RpcResponse
from ...clients.target import Target
from ...safety.fields import dig
from .clarify import answer_to
from .native_open_requests import QUESTION
from .scripted import ObservedTurn, playing, require_status, script, scripted_gateway
from .turns import SOURCE
from .under_test import gateway_check

_MODELS = ("scripted", "mock-model")  # those that the scripted model lists


async def _finish(turn: ObservedTurn, question: Frame) -> None:
    await turn.client.respond(question, result=answer_to(question, "Yes"))
    require_status(turn, await turn.end(), "complete")


def _corrections(contracts: Contracts) -> list[str]:
    return [name for name in ("session.steer", "session.redirect") if name in contracts.methods]


@gateway_check("native.turn.correction", source=SOURCE, each=_corrections)
async def correction_follows_the_tool(target: Target, method: str) -> None:
    """A correction that arrives while a tool runs enters the transcript once, within the same turn."""
    word = target.name("correction")
    async with playing(target, QUESTION, opt_in=True) as turn:
        question = await turn.needed_request("clarify")
        await turn.call(method, text=word)
        await _finish(turn, question)
        idle = await turn.idle()
        said = [word in str(row.get("text")) for row in idle.rows("messages")]
        idle.require(sum(said) == 1 and not said[-1], "the correction once, before the answer", "not so")
        turn.require(turn.kinds.count("message.start") == 1, "one turn")


@gateway_check("native.turn.interrupt-queue", source=SOURCE, subjects=["session.interrupt"])
async def interrupt_drops_the_queue(target: Target) -> None:
    """A queued prompt shows to a client that comes back, and does not run after an interrupt."""
    prompt = script(answer := target.name("queued"))
    async with playing(target, QUESTION, opt_in=True) as turn:
        await turn.needed_request("clarify")
        await turn.call("prompt.submit", text=prompt, queued=True)
        waiting = await turn.call("session.activate")
        waiting.require(waiting.get("queued", "user") == prompt, "the prompt in queued", "it is not there")
        await turn.call("session.interrupt")
        require_status(turn, await turn.end(), "interrupted")
        idle = await turn.idle()
        has_run = any(row.get("text") == answer for row in idle.rows("messages"))
        idle.require(not (has_run or idle.get("queued")), "the queued prompt never to run", "it was kept")


async def _switch(turn: ObservedTurn, model: Any, *, deferred: bool) -> None:
    answer = await turn.call("config.set", key="model", value=f"{model} --session")
    shown = answer.get("value"), bool(answer.get("confirm_required")), bool(answer.get("deferred"))
    when = "deferred, during a turn" if deferred else "made at once, between turns"
    answer.require(shown == (model, False, deferred), f"the switch to be {when}", "another answer")
    _require_model(await turn.call("session.activate"), model)


def _require_model(state: RpcResponse, model: Any) -> None:
    state.require(state.get("info", "model") == model, "the chosen model in info", "another")


@gateway_check("native.turn.model-switch", source=SOURCE, subjects=["config.set"])
async def model_switch_waits_for_the_turn(target: Target) -> None:
    """A session's model switches at once between turns. During one it is `deferred`, and the turn goes on."""
    (await scripted_gateway(target)).policy.admit_method("config.set")
    async with playing(target, QUESTION, opt_in=True) as turn:
        question = await turn.needed_request("clarify")
        current = (await turn.call("session.activate")).get("info", "model")
        other, last = sorted(_MODELS, key=lambda name: name == current)
        await _switch(turn, other, deferred=True)
        await _finish(turn, question)
        await turn.idle()
        following = await ObservedTurn.submit(turn.client, turn.session, script("Switched."))
        used = dig(await following.end(), "usage", "model")
        following.require(used == other, "the next turn to use the chosen model", "it used another")
        await following.idle()
        await _switch(following, last, deferred=False)
