"""Turns: their output, their end states, and stopping and steering them."""

from typing import Any

import orjson

from ...clients.http_response import HttpResponse
from ...engine.check import SHOULD
from ...resources import ResourceFactory
from ...resources.profile_under_test import ENDED, HOLD, ProfileUnderTest, output_of
from ...safety.fields import dig
from .declare import any_profile_check, factory_check, profile_check
from .http.round_trip import BEYOND_ASCII

CONTRACT = "runtime contract"
GET, ACT = ["getTurn"], ["actOnTurn"]
# The runtime has already said it, so a target that follows the turn at all shows it soon.
CATCH_UP_SECONDS = 2


def _expect(turn: HttpResponse, status: str, *, has: str = "", lacks: str | None = None) -> None:
    turn.require(turn.get("status") == status, f"the status {status}", turn.show(turn.get("status")))
    output, shown = output_of(turn), turn.show(turn.get("output"))
    turn.require(has in output, f"output with {has[:60]!r}", shown)
    turn.require(lacks is None or lacks not in output, f"output without another turn's {lacks!r}", shown)


@any_profile_check("turns.complete", source=f"{CONTRACT}: getTurn", subjects=GET)
async def turn_completes_for_good(tested: ProfileUnderTest) -> None:
    """A turn ends `completed` with exactly its answer as output, and a later turn changes neither."""
    answer = 'Ünï "quoted"\n\ndata: 🙂 done.'
    session = await tested.session()
    turn = await tested.submit(session, {"reasoning": "Private thought."}, answer)
    first = await tested.ended(turn)
    _expect(first, "completed", has=answer)
    first.require(output_of(first).count(answer) == 1, "the answer once", first.show(first.get("output")))
    _expect(await tested.run(session, "Second."), "completed", has="Second.", lacks=answer)
    again = await tested.read_turn(turn)
    for field in ("status", "output", "completedAt"):
        again.require(
            again.get(field) == first.get(field), f"the same {field} as before", again.show(again.get(field))
        )


@factory_check("turns.ends", source=f"{CONTRACT}: getTurn", subjects=GET)
async def turn_ends_on_any_runtime(factory: ResourceFactory) -> None:
    """A plain prompt gives a turn of its session that ends, on the named runtime if there is one."""
    session = await (factory.named or factory).fresh("session")
    turn = await factory.fresh("turn", session)
    reply = (await factory.http.call("getTurn", turn.path)).need()
    reply.require(
        reply.get("sessionId") == session.id, "its session's id", reply.show(reply.get("sessionId"))
    )
    reply.require(
        reply.get("status") != "completed" or output_of(reply), "some output", "completed with none"
    )


@profile_check("turns.output.accumulates", source=f"{CONTRACT}: getTurn", subjects=GET)
async def output_grows_while_running(tested: ProfileUnderTest) -> None:
    """A turn in progress is `running`, and shows the output gathered so far."""
    turn = await tested.submit_held(await tested.session(), "So far", " and the rest.")
    try:
        reply = await tested.target.poll(
            lambda: tested.read_turn(turn),
            lambda reply: "So far" in output_of(reply) or reply.get("status") in ENDED,
            "the text that the runtime has streamed, as output",
            CATCH_UP_SECONDS,
        )
        _expect(reply, "running", has="So far")
    finally:
        tested.release()
    _expect(await tested.ended(turn), "completed", has="So far and the rest.")


@profile_check("turns.output.whole", source=f"{CONTRACT}: getTurn", subjects=GET, level=SHOULD)
async def output_spans_tool_calls(tested: ProfileUnderTest) -> None:
    """The output of a turn holds what was said before a tool call as well as after it."""
    turn = await tested.run(
        await tested.session(), "Let me look.", {"tool": "web_search", "result": "x"}, "Found."
    )
    _expect(turn, "completed", has="Found.")
    _expect(turn, "completed", has="Let me look.")


@profile_check("turns.output.long", source=f"{CONTRACT}: getTurn", subjects=GET)
async def long_answer_is_whole(tested: ProfileUnderTest) -> None:
    """An answer of more events than the runtime keeps for replay still arrives whole."""
    words = " ".join(f"w{number}" for number in range(600))
    session = await tested.session()
    turn = await tested.submit(session, words)
    stored = tested.live(session).stored
    await tested.wait(lambda: len(stored.messages) > 1, "the runtime to answer")
    _expect(await tested.ended(turn), "completed", has=words)


@profile_check("turns.content.parts", source=f"{CONTRACT}: SubmitTurnRequest", subjects=["submitTurn"])
async def every_text_part_is_prompted(tested: ProfileUnderTest) -> None:
    """Content given as parts reaches the runtime, every text in its order."""
    texts = [tested.target.name("first"), tested.target.name("second")]
    content = [{"type": "text", "text": text} for text in texts]
    reply = (
        await tested.http.call("submitTurn", (await tested.session()).path, json={"content": content})
    ).expect_ok()
    await tested.wait(lambda: tested.double.calls("prompt.submit"), "the prompt on the runtime")
    prompt = orjson.dumps(tested.double.calls("prompt.submit")[-1].get("text")).decode()
    reply.require(
        0 <= prompt.find(texts[0]) < prompt.find(texts[1]), "both texts in the prompt", prompt[:200]
    )


@any_profile_check("turns.failure", source=f"{CONTRACT}: Turn", subjects=GET)
async def model_error_fails_the_turn(tested: ProfileUnderTest) -> None:
    """A turn whose model call fails ends `failed`, and the session takes another."""
    session = await tested.session()
    _expect(await tested.run(session, {"error": 400, "message": "No such model"}), "failed")
    _expect(await tested.run(session, "Recovered."), "completed", has="Recovered.")


@profile_check("turns.runtime-restart", source=f"{CONTRACT}: getTurn", subjects=GET, level=SHOULD)
async def lost_turn_ends(tested: ProfileUnderTest) -> None:
    """A turn that is lost in a restart of the runtime ends, and not as `completed`."""
    turn = await tested.submit_held(await tested.session(), "Never finished")
    tested.double.restart()
    await tested.wait(lambda: not tested.double.sockets, "the sockets to close")
    reply = await tested.target.poll(
        lambda: tested.http.call("getTurn", turn.path, upstream_fails=True),
        lambda reply: reply.get("status") in ENDED,
        "the turn to end",
    )
    reply.require(reply.get("status") != "completed", "the status failed or stopped", "completed")


@profile_check("turns.overlap", source=f"{CONTRACT}: getTurn", subjects=GET)
async def queued_turn_gets_its_own_answer(tested: ProfileUnderTest) -> None:
    """A turn that is enqueued behind a running one leaves it alone, and gets its own answer."""
    session = await tested.session()
    first = await tested.submit_held(session, "First", " answer.")
    try:
        second = await tested.submit(session, "Second answer.")
    finally:
        tested.release()
    _expect(await tested.ended(first), "completed", has="First answer.", lacks="Second")
    _expect(await tested.ended(second), "completed", has="Second answer.", lacks="First")


@profile_check("turns.read-late", source=f"{CONTRACT}: getTurn", subjects=GET)
async def unread_turn_keeps_its_answer(tested: ProfileUnderTest) -> None:
    """A turn that is first read after its session was closed, resumed and used again has its own answer."""
    session = await tested.session()
    first, stored = await tested.submit(session, "First answer."), tested.live(session).stored
    await tested.wait(lambda: len(stored.messages) > 1, "the runtime to answer")
    await tested.close(session)
    await tested.resume(session)
    await tested.run(session, "Second answer.")
    _expect(await tested.ended(first), "completed", has="First answer.", lacks="Second")


@profile_check("turns.stop", source=f"{CONTRACT}: actOnTurn", subjects=ACT)
async def stop_interrupts_the_runtime(tested: ProfileUnderTest) -> None:
    """`stop` interrupts the runtime, in its text or in a tool, and the turn ends `stopped`."""
    session = await tested.session()
    live = tested.live(session)
    # Hermes ends a turn that is cut in a tool call with a null text.
    for steps in (("Talking", HOLD), ("Working", {"tool": "terminal", "duration": 3600})):
        turn = await tested.submit(session, *steps)
        await tested.wait(lambda: live.turn and live.turn.streamed, "the turn to start")
        before = len(tested.double.calls("session.interrupt"))
        reply = (await tested.http.call("actOnTurn", turn.path, json={"type": "stop"})).expect_ok()
        ended = await tested.ended(turn)
        reply.require(ended.get("status") == "stopped", "the status stopped", ended.show(ended.get("status")))
        reply.require(
            tested.double.calls("session.interrupt")[before:], "an interrupt on the runtime", "none"
        )
        await tested.wait(lambda: live.turn is None, "the runtime's turn to end")


@profile_check("turns.steer", source=f"{CONTRACT}: actOnTurn", subjects=ACT)
async def steer_reaches_the_running_turn(tested: ProfileUnderTest) -> None:
    """The content of `steer` reaches the turn that is running."""
    advice = tested.target.name("advice")
    session = await tested.session()
    turn = await tested.submit_held(session, "Going")
    live = tested.live(session)
    running = live.turn
    try:
        reply = (
            await tested.http.call("actOnTurn", turn.path, json={"type": "steer", "content": advice})
        ).expect_ok()
        await tested.wait(lambda: running and running.corrections, "the steering on the runtime")
        heard = [text for text, _ in running.corrections] if running else []
        reply.require(heard == [advice], f"the runtime to be told {advice!r}", str(heard))
    finally:
        tested.release()


@profile_check(
    "turns.actions.finished",
    source=f"{CONTRACT}: actOnTurn",
    subjects=ACT,
)
async def finished_turn_has_no_power(tested: ProfileUnderTest) -> None:
    """Stopping a turn that has ended does not stop the one that runs now."""
    session = await tested.session()
    old = await tested.submit(session, "Done.")
    await tested.ended(old)
    new = await tested.submit_held(session, "Still", " going.")
    reply = await tested.http.call("actOnTurn", old.path, json={"type": "stop"})
    tested.release()
    status = (await tested.ended(new)).get("status")
    reply.require(status == "completed", "the later turn to complete", f"it ended {status}")


@profile_check("turns.tool-bindings", source=f"{CONTRACT}: submitTurn", subjects=["submitTurn"])
async def unknown_binding_is_not_ignored(tested: ProfileUnderTest) -> None:
    """`toolBindingIds` are switched on before the prompt or refused, so one that names nothing is refused."""
    body = {"content": tested.script("Unarmed."), "toolBindingIds": [tested.target.unknown_id()]}
    reply = await tested.http.call("submitTurn", (await tested.session()).path, json=body)
    reply.expect_refusal("the binding does not exist")
    reply.require(
        not tested.double.calls("prompt.submit"), "no prompt after the refusal", "the runtime got it"
    )


@factory_check("turns.mode.steer", source="runtime contract: SubmitTurnRequest", subjects=["submitTurn"])
async def steering_does_not_wait(factory: ResourceFactory) -> None:
    """With `mode: steer`, content reaches the runtime while a turn runs, and is not queued behind it."""
    tested = await ProfileUnderTest.of(factory.target)
    turn = await tested.submit_held(session := await tested.session(), "Going")

    def frames_with(text: str) -> list[Any]:
        return [frame for frame in tested.double.frames if dig(frame, "params", "text") == text]

    try:
        for operation, path, fields in (
            *[("actOnTurn", turn.path, {"type": "steer"})] * 2,
            ("submitTurn", session.path, {"mode": "steer"}),
        ):
            advice = tested.target.name("advice") + BEYOND_ASCII
            reply = (await tested.http.call(operation, path, json=fields | {"content": advice})).expect_ok()
            await tested.wait(
                lambda text=advice: frames_with(text), f"the content of {operation} on the runtime"
            )
            queued = any(dig(frame, "params", "queued") for frame in frames_with(advice))
            reply.require(not queued, "the running turn to be steered", "the prompt was queued")
    finally:
        tested.release()
