"""Turns: their output, their end states, and stopping and steering them."""

import orjson

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD
from ...resources import ResourceFactory
from ...resources.profile_under_test import ENDED, HOLD, ProfileUnderTest, output_of
from ..contract_suite import suite

CONTRACT = "runtime contract"
GET, ACT = ["getTurn"], ["actOnTurn"]
# The runtime has already said it, so a target that follows the turn at all shows it soon.
CATCH_UP_SECONDS = 2


def _expect(turn: HttpResponse, status: str, *, has: str = "", lacks: str | None = None) -> None:
    turn.require(turn.get("status") == status, f"the status {status}", turn.show(turn.get("status")))
    output, shown = output_of(turn), turn.show(turn.get("output"))
    turn.require(has in output, f"output with {has[:60]!r}", shown)
    turn.require(lacks is None or lacks not in output, f"output without another turn's {lacks!r}", shown)


@suite.check("turns.complete", source=f"{CONTRACT}: getTurn", subjects=GET)
async def turn_completes_for_good(target: Target) -> None:
    """A turn ends `completed` with exactly its answer as output, and a later turn changes neither."""
    stage, answer = await ProfileUnderTest.of(target), 'Ünï "quoted"\n\ndata: 🙂 done.'
    session = await stage.session()
    turn = await stage.submit(session, {"reasoning": "Private thought."}, answer)
    first = await stage.ended(turn)
    _expect(first, "completed", has=answer)
    first.require(output_of(first).count(answer) == 1, "the answer once", first.show(first.get("output")))
    _expect(await stage.run(session, "Second."), "completed", has="Second.", lacks=answer)
    again = await stage.read_turn(turn)
    for field in ("status", "output", "completedAt"):
        again.require(
            again.get(field) == first.get(field), f"the same {field} as before", again.show(again.get(field))
        )


@suite.check("turns.ends", source=f"{CONTRACT}: getTurn", subjects=GET)
async def turn_ends_on_any_runtime(target: Target) -> None:
    """A plain prompt gives a turn of its session that ends, on the named runtime if there is one."""
    world = await ResourceFactory.of(target)
    session = await (world.named or world).fresh("session")
    turn = await world.fresh("turn", session)
    reply = (await world.http.call("getTurn", turn.path)).need()
    reply.require(
        reply.get("sessionId") == session.id, "its session's id", reply.show(reply.get("sessionId"))
    )
    reply.require(
        reply.get("status") != "completed" or output_of(reply), "some output", "completed with none"
    )


@suite.check("turns.output.accumulates", source=f"{CONTRACT}: getTurn", subjects=GET)
async def output_grows_while_running(target: Target) -> None:
    """A turn in progress is `running`, and shows the output gathered so far."""
    stage = await ProfileUnderTest.of(target)
    turn = await stage.submit_held(await stage.session(), "So far", " and the rest.")
    try:
        reply = await target.poll(
            lambda: stage.read_turn(turn),
            lambda reply: "So far" in output_of(reply) or reply.get("status") in ENDED,
            "the text that the runtime has streamed, as output",
            CATCH_UP_SECONDS,
        )
        _expect(reply, "running", has="So far")
    finally:
        stage.release()
    _expect(await stage.ended(turn), "completed", has="So far and the rest.")


@suite.check("turns.output.whole", source=f"{CONTRACT}: getTurn", subjects=GET)
async def output_spans_tool_calls(target: Target) -> None:
    """The output of a turn holds what was said before a tool call as well as after it."""
    stage = await ProfileUnderTest.of(target)
    turn = await stage.run(
        await stage.session(), "Let me look.", {"tool": "web_search", "result": "x"}, "Found."
    )
    _expect(turn, "completed", has="Found.")
    _expect(turn, "completed", has="Let me look.")


@suite.check("turns.output.long", source=f"{CONTRACT}: getTurn", subjects=GET)
async def long_answer_is_whole(target: Target) -> None:
    """An answer of more events than the runtime keeps for replay still arrives whole."""
    stage, words = await ProfileUnderTest.of(target), " ".join(f"w{number}" for number in range(600))
    session = await stage.session()
    turn = await stage.submit(session, words)
    stored = stage.live(session).stored
    await stage.wait(lambda: len(stored.messages) > 1, "the runtime to answer")
    _expect(await stage.ended(turn), "completed", has=words)


@suite.check("turns.content.parts", source=f"{CONTRACT}: SubmitTurnRequest", subjects=["submitTurn"])
async def every_text_part_is_prompted(target: Target) -> None:
    """Content given as parts reaches the runtime, every text in its order."""
    stage, texts = await ProfileUnderTest.of(target), [target.name("first"), target.name("second")]
    content = [{"type": "text", "text": text} for text in texts]
    reply = (
        await stage.http.call("submitTurn", (await stage.session()).path, json={"content": content})
    ).expect_ok()
    await stage.wait(lambda: stage.double.calls("prompt.submit"), "the prompt on the runtime")
    prompt = orjson.dumps(stage.double.calls("prompt.submit")[-1].get("text")).decode()
    reply.require(
        0 <= prompt.find(texts[0]) < prompt.find(texts[1]), "both texts in the prompt", prompt[:200]
    )


@suite.check("turns.failure", source=f"{CONTRACT}: Turn", subjects=GET)
async def model_error_fails_the_turn(target: Target) -> None:
    """A turn whose model call fails ends `failed`, and the session takes another."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    _expect(await stage.run(session, {"error": 400, "message": "No such model"}), "failed")
    _expect(await stage.run(session, "Recovered."), "completed", has="Recovered.")


@suite.check("turns.runtime-restart", source=f"{CONTRACT}: getTurn", subjects=GET, level=SHOULD)
async def lost_turn_ends(target: Target) -> None:
    """A turn that is lost in a restart of the runtime ends, and not as `completed`."""
    stage = await ProfileUnderTest.of(target)
    turn = await stage.submit_held(await stage.session(), "Never finished")
    stage.double.gateway.restart()
    await stage.wait(lambda: not stage.double.sockets, "the sockets to close")
    reply = await target.poll(
        lambda: stage.http.call("getTurn", turn.path, upstream_fails=True),
        lambda reply: reply.get("status") in ENDED,
        "the turn to end",
    )
    reply.require(reply.get("status") != "completed", "the status failed or stopped", "completed")


@suite.check("turns.overlap", source=f"{CONTRACT}: getTurn", subjects=GET)
async def queued_turn_gets_its_own_answer(target: Target) -> None:
    """A turn that is enqueued behind a running one leaves it alone, and gets its own answer."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    first = await stage.submit_held(session, "First", " answer.")
    try:
        second = await stage.submit(session, "Second answer.")
    finally:
        stage.release()
    _expect(await stage.ended(first), "completed", has="First answer.", lacks="Second")
    _expect(await stage.ended(second), "completed", has="Second answer.", lacks="First")


@suite.check("turns.read-late", source=f"{CONTRACT}: getTurn", subjects=GET)
async def unread_turn_keeps_its_answer(target: Target) -> None:
    """A turn that is first read after its session was closed, resumed and used again has its own answer."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    first, stored = await stage.submit(session, "First answer."), stage.live(session).stored
    await stage.wait(lambda: len(stored.messages) > 1, "the runtime to answer")
    await stage.close(session)
    await stage.resume(session)
    await stage.run(session, "Second answer.")
    _expect(await stage.ended(first), "completed", has="First answer.", lacks="Second")


@suite.check("turns.stop", source=f"{CONTRACT}: actOnTurn", subjects=ACT)
async def stop_interrupts_the_runtime(target: Target) -> None:
    """`stop` interrupts the runtime, in its text or in a tool, and the turn ends `stopped`."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    live = stage.live(session)
    # Hermes ends a turn that is cut in a tool call with a null text.
    for steps in (("Talking", HOLD), ("Working", {"tool": "terminal", "duration": 3600})):
        turn = await stage.submit(session, *steps)
        await stage.wait(lambda: live.turn and live.turn.streamed, "the turn to start")
        before = len(stage.double.calls("session.interrupt"))
        reply = (await stage.http.call("actOnTurn", turn.path, json={"type": "stop"})).expect_ok()
        ended = await stage.ended(turn)
        reply.require(ended.get("status") == "stopped", "the status stopped", ended.show(ended.get("status")))
        reply.require(stage.double.calls("session.interrupt")[before:], "an interrupt on the runtime", "none")
        await stage.wait(lambda: live.turn is None, "the runtime's turn to end")


@suite.check("turns.steer", source=f"{CONTRACT}: actOnTurn", subjects=ACT)
async def steer_reaches_the_running_turn(target: Target) -> None:
    """The content of `steer` reaches the turn that is running."""
    stage, advice = await ProfileUnderTest.of(target), target.name("advice")
    session = await stage.session()
    turn = await stage.submit_held(session, "Going")
    live = stage.live(session)
    running = live.turn
    try:
        reply = (
            await stage.http.call("actOnTurn", turn.path, json={"type": "steer", "content": advice})
        ).expect_ok()
        await stage.wait(lambda: running and running.corrections, "the steering on the runtime")
        heard = [text for text, _ in running.corrections] if running else []
        reply.require(heard == [advice], f"the runtime to be told {advice!r}", str(heard))
    finally:
        stage.release()


@suite.check("turns.actions.finished", source=f"{CONTRACT}: actOnTurn", subjects=ACT, level=SHOULD)
async def finished_turn_has_no_power(target: Target) -> None:
    """Stopping a turn that has ended does not stop the one that runs now."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    old = await stage.submit(session, "Done.")
    await stage.ended(old)
    new = await stage.submit_held(session, "Still", " going.")
    reply = await stage.http.call("actOnTurn", old.path, json={"type": "stop"})
    stage.release()
    status = (await stage.ended(new)).get("status")
    reply.require(status == "completed", "the later turn to complete", f"it ended {status}")


@suite.check("turns.tool-bindings", source=f"{CONTRACT}: submitTurn", subjects=["submitTurn"])
async def unknown_binding_is_not_ignored(target: Target) -> None:
    """`toolBindingIds` are switched on before the prompt or refused, so one that names nothing is refused."""
    stage = await ProfileUnderTest.of(target)
    body = {"content": stage.script("Unarmed."), "toolBindingIds": [target.unknown_id()]}
    reply = await stage.http.call("submitTurn", (await stage.session()).path, json=body)
    reply.expect_refusal("the binding does not exist")
    reply.require(
        not stage.double.calls("prompt.submit"), "no prompt after the refusal", "the runtime got it"
    )
