"""Turns and event streams beyond what the SDK's happy paths show."""

import pytest

from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.core.messages import Request
from hermes_testkit.mocks.gateway import MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES
from tests.mocks.control_plane.runtime.sdk import TOKEN, script, text_of, until

edith = pytest.mark.parametrize("like", ["edith-0.4"])
SLOW = script({"text": "one two"}, {"wait": 600}, {"text": " three"})


async def test_output_accumulates(sdk, agent):
    steps = {"text": "Looking."}, {"tool": "terminal"}, {"text": "one two"}, {"wait": 600}, {"text": " three"}
    turn = await agent.start(await agent.new_session(), script(*steps))
    assert [part["text"] for part in (await sdk.get(turn))["output"]] == ["Looking.", "one two"]
    await sdk.mock.env.clock.advance(600)
    assert [part["text"] for part in (await agent.wait(turn))["output"]] == ["Looking.", "one two three"]


@edith
async def test_edith_withholds_output_and_confuses_overlapping_turns(sdk, agent):
    session = await agent.new_session()
    first, second = [await agent.start(session, content) for content in (SLOW, "b")]
    assert (await sdk.get(first))["output"] == []
    await sdk.mock.env.clock.advance(600)
    assert [text_of(await agent.wait(turn)) for turn in (first, second)] == ["one two three"] * 2


async def test_overlapping_turns_are_kept_apart(sdk, agent):
    session = await agent.new_session()
    turns = [await agent.start(session, content) for content in (SLOW, "b", "dropped", "b")]
    assert [(await sdk.get(turn))["status"] for turn in turns] == ["running", "queued", "queued", "queued"]
    await sdk.post(f"{turns[2]}/actions", {"type": "stop"})
    assert (await sdk.get(turns[0]))["status"] == "running"
    await sdk.mock.env.clock.advance(600)
    texts = [text_of(await sdk.get(turn)) for turn in reversed(turns)]
    assert texts == ["You said: b", "", "You said: b", "one two three"]


async def test_a_queued_turn_starts_without_being_polled(sdk, agent):
    session = await agent.new_session()
    async with agent.events(session) as events:
        for content in (SLOW, "b"):
            await agent.start(session, content)
        await sdk.mock.env.clock.advance(600)
        ended = await until(lambda: anext(events), lambda event: event["data"].get("text") == "You said: b")
        assert ended["nativeMethod"] == "event"


async def test_a_turn_waits_for_one_that_was_started_natively(sdk, agent):
    session = await agent.new_session()
    await agent.native("prompt.submit", session_id=session.rpartition("/")[2], text=SLOW)
    turn = await agent.start(session, "mine")
    await sdk.mock.env.clock.advance(600)
    assert text_of(await agent.wait(turn)) == "You said: mine"


async def test_a_steering_turn_joins_the_running_one(agent):
    session = await agent.new_session()
    first = await agent.start(session, SLOW)
    second = await agent.start(session, "instead", mode="steer")
    assert text_of(await agent.wait(first)) == text_of(await agent.wait(second)) != ""


@pytest.mark.parametrize(("like", "status"), [("contract", "running"), ("edith-0.4", "stopped")])
async def test_stopping_a_finished_turn(sdk, agent, status):
    session = await agent.new_session()
    await agent.wait(finished := await agent.start(session, "a"))
    running = await agent.start(session, SLOW)
    await sdk.post(f"{finished}/actions", {"type": "stop"})
    assert (await sdk.get(running))["status"] == status


async def test_closing_a_session_stops_its_turns(sdk, agent):
    session = await agent.new_session()
    turns = [await agent.start(session, content) for content in (SLOW, "b")]
    await sdk.post(f"{session}/actions", {"type": "close"})
    assert [(await sdk.get(turn))["status"] for turn in turns] == ["stopped", "stopped"]


@pytest.mark.parametrize("restart", [True, False])
async def test_lost_events_fail_the_turn(sdk, agent, restart):
    session = await agent.new_session()
    turn = await agent.start(session, SLOW)
    if restart:
        agent.gateway.restart()
    else:
        agent.gateway.overflow_replay(session.rpartition("/")[2])
    assert (await agent.wait(turn))["error"]["title"] == "Event history unavailable"


async def read_turn(events):
    seen = [await anext(events)]
    while seen[-1]["type"] != "message.complete":
        seen.append(await anext(events))
    return seen


async def test_a_stream_resumes_after_any_of_its_events(agent):
    session, other = await agent.new_session(), await agent.new_session()
    async with agent.events(session) as events:
        await agent.run(other, "Not this")
        await agent.start(session, "This")
        seen = await read_turn(events)
    schema = pinned().operations["streamSessionEvents"].stream_item
    assert all(schema.is_valid(event) for event in seen)
    assert "Not this" not in str(seen)
    ids = [event["id"] for event in seen]
    assert len(set(ids)) == len(ids)
    for at in (0, len(ids) - 2):
        async with agent.events(session, after=ids[at]) as events:
            assert [event["id"] for event in await read_turn(events)] == ids[at + 1 :]


async def test_a_stream_says_when_events_were_lost(sdk, agent):
    session = await agent.new_session()
    await agent.run(session, "Hello")
    agent.gateway.overflow_replay(session.rpartition("/")[2])
    async with agent.events(session, after="0") as events:
        assert (await anext(events))["type"] == "stream.gap"
    assert await sdk.refusal("GET", f"{session}/events?after=junk") == (400, "Invalid cursor")


async def test_a_stream_follows_a_resumed_session_and_ends_with_the_instance(sdk, agent):
    session = await agent.new_session()
    await agent.run(session, "Hello")
    async with agent.events(session) as events:
        for type in ("close", "resume"):
            await sdk.post(f"{session}/actions", {"type": type})
        await agent.run(session, "Back")
        await sdk.mock.env.clock.advance(15)
        assert (await read_turn(events))[-1]["data"]["text"] == "You said: Back"
        gateway = agent.gateway
        await sdk.delete(agent.instance)
        assert "message.start" not in [event["type"] async for event in events]
    assert not gateway.connections


@edith
async def test_edith_streams_raw_frames_and_ignores_the_cursor(agent):
    session = await agent.new_session()
    async with agent.events(session, after="junk") as events:
        assert (await until(lambda: anext(events), lambda frame: "id" in frame))["id"] == "activate"


@pytest.mark.parametrize(("padding", "kept"), [(0, MAX_BACKLOG_FRAMES), (MAX_BACKLOG_BYTES // 8, 8)])
async def test_a_reader_that_never_reads_is_cut_off_and_holds_up_no_other(sdk, agent, padding, kept):
    session = await agent.new_session()
    request = Request("GET", f"{session}/events", headers={"authorization": f"Bearer {TOKEN}"})
    stalled, reading = [(await sdk.mock.handle(request)).stream for _ in range(2)]
    await anext(reading)
    (live,) = agent.gateway.sessions.values()
    for number in range(kept + 100):
        live.emit("message.delta", {"text": f"<{number}>" + " " * padding})
        assert f"<{number}>".encode() in await anext(reading)
    assert len([chunk async for chunk in stalled]) <= kept + 1
    await reading.aclose()


async def test_an_answered_approval_is_over_even_if_the_runtime_still_lists_it(sdk, agent, monkeypatch):
    session = await agent.new_session()
    async with agent.connect() as duplex:
        await duplex.call("session.activate", session_id=session.rpartition("/")[2])
        turn = await agent.start(session, script({"approval": "rm -rf ./x"}))
        assert (await agent.wait(turn))["status"] == "waiting_for_approval"
        (request,) = agent.gateway.requests.open.values()
        monkeypatch.setattr(
            agent.gateway.requests, "cancel", lambda *_: None
        )  # Hermes does it a little later
        action = {"type": "approval", "requestId": request.params["request_id"], "decision": "deny"}
        assert await sdk.post(f"{turn}/actions", action) == {"resolved": 1}
        assert (await sdk.get(turn))["status"] == "running"
