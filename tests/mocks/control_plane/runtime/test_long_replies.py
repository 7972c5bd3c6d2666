"""Replies with more events than Hermes replays come whole."""

import pytest

from tests.mocks.control_plane.runtime.sdk import script, text_of, until
from tests.mocks.control_plane.runtime.test_links import reached, runtime  # noqa: F401

LONG = "word " * 1000


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
@pytest.mark.parametrize("way", ["simulated", "bearer", "bridge"])
async def test_a_long_reply_read_halfway_comes_whole(sdk, runtime, like, way):  # noqa: F811
    async with reached(runtime, way) as spec:
        agent = await sdk.create_instance(None if way == "simulated" else spec)
        gateway = agent.gateway if way == "simulated" else runtime.mock.gateway
        gateway.scripts.pace = 0
        session = await agent.new_session()
        for number in range(2):
            steps = LONG, {"tool": "terminal"}, LONG, {"hold": f"h{number}"}, "end"
            turn = await agent.start(session, script(*steps))
            (live,) = gateway.sessions.values()
            await until(lambda live=live: streamed(live), lambda text: text.count("word") == 2000)
            assert (await sdk.get(turn))["status"] == "running"
            gateway.scripts.release(f"h{number}")
            done = await agent.wait(turn)
            parts = [LONG.strip(), LONG + "end"] if like == "contract" else [LONG + "end"]
            assert (done["status"], [part["text"] for part in done["output"]]) == ("completed", parts)


async def streamed(live):
    return live.turn.streamed


async def test_a_long_message_before_a_tool_is_kept_when_read_only_at_the_end(agent):
    session = await agent.new_session()
    async with agent.events(session) as events:
        turn = await agent.start(session, script("First.", {"tool": "terminal"}, LONG))
        while (await anext(events))["type"] != "message.complete":
            pass
    assert text_of(await agent.wait(turn)) == "First." + LONG.strip()


async def test_a_reply_larger_than_the_whole_replay_comes_whole(sdk, agent):
    text = "x" * 5 * 2**20
    sdk.mock.model.scripts.add(text)
    assert text_of(await agent.run(await agent.new_session(), "Go")) == text


async def test_a_stream_keeps_up_with_more_events_than_may_wait_for_it(sdk, agent):
    sdk.mock.model.scripts.add("a " * 25_000)
    session, deltas = await agent.new_session(), 0
    async with agent.events(session) as events:
        await agent.start(session, "Go")
        while (event := await anext(events))["type"] != "message.complete":
            deltas += event["type"] == "message.delta"
    assert deltas == 25_001
