"""Turns: the order of their events, their text, and how they end."""

from ...clients.target import Target
from ...engine.check import Blocked, Failed
from ...safety.fields import dig
from .scripted import ObservedTurn, learn_model, playing, require_status, script, turn_gateway
from .under_test import PROTOCOL, gateway_check

SOURCE = f"{PROTOCOL}: turns"
SUBMIT = ["prompt.submit"]
PIECES = ["One ", "naïve ", "☤ ", "answer."]
STALL = ({"text": ["Wait ", "for it"]}, {"wait": 600})


def require_order(turn: ObservedTurn, *kinds: str) -> None:
    """Each of `kinds` comes once, and in this order."""
    turn.require([kind for kind in turn.kinds if kind in kinds] == list(kinds), ", then ".join(kinds))


@gateway_check("native.turn.order", source=SOURCE, subjects=SUBMIT)
async def turn_events_are_in_order(target: Target) -> None:
    """A turn is one `message.start`, its deltas, and one `message.complete`."""
    async with playing(target, "Reply with the word OK, and use no tool.", find=turn_gateway) as turn:
        try:
            await turn.end()
        except Failed:
            if await learn_model(target):
                raise
            raise Blocked("the model did not finish its turn in time", "--timeout") from None
        await turn.client.settle()
        require_order(turn, "message.start", "message.complete")
        text = [kind for kind in turn.kinds if kind in ("message.start", "message.delta", "message.complete")]
        turn.require((text[0], text[-1]) == ("message.start", "message.complete"), "every delta between them")


@gateway_check("native.turn.text", source=SOURCE, subjects=SUBMIT)
async def turn_carries_the_text(target: Target) -> None:
    """The deltas add up to the model's text, which the last event has in full."""
    async with playing(target, script({"text": PIECES})) as turn:
        ending, said = await turn.end(), "".join(PIECES)
        require_status(turn, ending, "complete")
        turn.require(dig(ending, "text") == said, "the model's text in message.complete", "another text")
        deltas = "".join(str(dig(payload, "text")) for payload in turn.payloads("message.delta"))
        turn.require(deltas.strip() in ("", said), "deltas that add up to the text", "other deltas")


@gateway_check("native.turn.history", source=SOURCE, subjects=["session.history"])
async def turn_is_remembered(target: Target) -> None:
    """After a turn, the history has the prompt and then the answer."""
    prompt = script("Remembered.")
    async with playing(target, prompt) as turn:
        await turn.end()
        answer = (await turn.client.call("session.history", turn.session.ids)).expect_ok()
        said = [(row.get("role"), row.get("text")) for row in answer.rows("messages")]
        wanted = [("user", prompt), ("assistant", "Remembered.")]
        answer.require(said == wanted, "the prompt and the answer", f"{len(said)} messages that differ")


@gateway_check("native.turn.tool", source=SOURCE, subjects=SUBMIT)
async def tool_events_pair_up(target: Target) -> None:
    """A tool call is a `tool.start` and a `tool.complete` with one id, inside the turn."""
    call = {"tool": "terminal", "arguments": {"command": "echo hermes-testkit"}}
    async with playing(target, script(call, "Done.")) as turn:
        await turn.end()
        require_order(turn, "message.start", "tool.start", "tool.complete", "message.complete")
        started, ended = (dig(turn.payloads(kind)[0], "tool_id") for kind in ("tool.start", "tool.complete"))
        turn.require(started and started == ended, "one tool_id in both events", "two ids")


@gateway_check("native.turn.model-error", source=SOURCE, subjects=SUBMIT)
async def model_error_ends_the_turn(target: Target) -> None:
    """When the model refuses the request, the turn ends with the status `error`."""
    async with playing(target, script({"error": 400})) as turn:
        require_status(turn, await turn.end(), "error")


@gateway_check("native.turn.interrupt", source=SOURCE, subjects=["session.interrupt"])
async def interrupt_ends_the_turn(target: Target) -> None:
    """`session.interrupt` ends a running turn with the status `interrupted`."""
    async with playing(target, script(*STALL)) as turn:
        await turn.event("message.start")
        (await turn.client.call("session.interrupt", turn.session.ids)).expect_ok()
        require_status(turn, await turn.end(), "interrupted")


@gateway_check("native.turn.queue", source=SOURCE, subjects=SUBMIT)
async def queued_prompt_runs_next(target: Target) -> None:
    """A prompt that is queued during a turn gets a turn of its own afterwards."""
    async with playing(target, script({"clarify": "Go on?"}, "First."), opt_in=True) as turn:
        client, question = turn.client, await turn.needed_request("clarify")
        queued = turn.session.ids | {"text": target.allow_literal(script("Second.")), "queued": True}
        answer = (await client.call("prompt.submit", queued)).expect_ok()
        answer.require(answer.get("status") == "queued", "the status queued", "another status")
        await client.respond(question, result={"answers": {"q0": "Yes"}})
        await client.wait(
            lambda _: len(turn.payloads("message.complete")) > 1, "a turn for the queued prompt"
        )
        texts = [dig(ending, "text") for ending in turn.payloads("message.complete")]
        turn.require(texts == ["First.", "Second."], "both answers, in order", "other texts")
