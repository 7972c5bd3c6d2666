"""The pace of a turn, and trouble between a gateway and its client."""

import asyncio
import json

import pytest
from websockets.asyncio.client import connect

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import HermesServer
from hermes_testkit.mocks.gateway.turns import pace


def start_turn(client, text="hi"):
    session_id = client.call("session.create")["session_id"]
    client.call("prompt.submit", session_id=session_id, text=text)
    return session_id


def deltas(client):
    events = [frame.get("params", {}) for frame in client.unread]
    return [event for event in events if event.get("type") == "message.delta"]


def texts(events):
    return [event["payload"]["text"] for event in events if event["type"] == "message.delta"]


async def largest_backlog(url):
    """Return how far a caller falls behind a task that queues each frame, and the text that it gets."""
    async with connect(url) as socket:
        queue = asyncio.Queue()

        async def read():
            async for text in socket:
                queue.put_nowait(json.loads(text))

        async def call(method, **params):
            await socket.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            while "result" not in (frame := await queue.get()):
                pass
            return frame["result"]

        reader = asyncio.create_task(read())
        await call("prompt.submit", session_id=(await call("session.create"))["session_id"], text="hi")
        events, backlog = [], 0
        while not events or events[-1]["type"] != "message.complete":
            events.append((await queue.get())["params"])
            backlog = max(backlog, queue.qsize() + 1)
        reader.cancel()
        return backlog, "".join(texts(events))


@pytest.mark.parametrize("relayed", [False, True])
async def test_a_long_reply_never_fills_a_queue_of_256(hermes_server, relayed):
    hermes_server.script("word " * 1200)
    url = hermes_server.profile()["gatewayUrl"] if relayed else hermes_server.gateway_url
    backlog, text = await largest_backlog(url)
    assert backlog < 256
    assert text == "word " * 1200


@pytest.mark.parametrize(("words", "seconds"), [(100, None), (1000, 0)])
def test_a_short_turn_never_pauses_nor_any_at_a_pace_of_0(hermes_server, monkeypatch, words, seconds):
    monkeypatch.setattr(pace, "BATCH_SECONDS", 3600)
    hermes_server.pace(seconds)
    hermes_server.script("word " * words)
    start_turn(client := hermes_server.connect())
    assert client.event("message.complete")["payload"]["status"] == "complete"


@pytest.mark.hermes(now="2030-01-01T00:00:00Z")
def test_a_pace_follows_the_clock_and_can_be_interrupted(hermes_server):
    hermes_server.pace(0.5)
    hermes_server.script("one two three four")
    session_id = start_turn(client := hermes_server.connect())
    hermes_server.advance(1)
    client.call("session.interrupt", session_id=session_id)
    assert client.event("message.complete")["payload"]["text"] == "one two"


@pytest.mark.parametrize(
    ("control", "seen"), [("lose_event", ["a", " c"]), ("repeat_event", ["a", " b", " b", " c"])]
)
def test_a_lost_or_repeated_event_leaves_the_replay_whole(tmp_path, control, seen):
    steps = [{"script": {"steps": "a b c"}}, {control: {"type": "message.delta", "match": {"text": " b"}}}]
    (path := tmp_path / "scenario.json").write_text(json.dumps({"version": 1, "steps": steps}))
    with HermesServer(scenario=path) as server:
        session_id = start_turn(client := server.connect())
        client.event("message.complete")
        replay = client.call("session.events.since", session_id=session_id, last_seen=0)["events"]
        assert texts(deltas(client)) == seen
        assert texts(replay) == ["a", " b", " c"]
        assert {event["seq"] for event in deltas(client)} <= {event["seq"] for event in replay}


def test_a_silent_socket_stays_open_and_carries_nothing(hermes_server):
    client = hermes_server.connect()
    client.call("ping")
    hermes_server.silence_sockets()
    client.timeout = 0.1
    with pytest.raises(TimeoutError):
        client.call("session.create")
    assert hermes_server.connect().call("session.active_list")["sessions"] == []
    assert hermes_server.calls("session.create") == []


def test_a_socket_goes_silent_in_mid_turn_and_the_turn_goes_on(hermes_server):
    hermes_server.script(["a b", {"hold": "rest"}, " c"])
    hermes_server.silence_sockets(after="message.delta")
    session_id = start_turn(client := hermes_server.connect())
    assert client.event("message.delta")["payload"] == {"text": "a"}
    (other := hermes_server.connect()).call("session.activate", session_id=session_id)
    hermes_server.resume("rest")
    assert other.event("message.complete")["payload"]["text"] == "a b c"
    client.timeout = 0.1
    with pytest.raises(TimeoutError):
        client.event("message.delta")


def test_trouble_that_cannot_happen_is_refused(hermes_server):
    with pytest.raises(InputError, match=r"message\.delta"):
        hermes_server.lose_event("message.detla")
    with pytest.raises(InputError, match="no socket is open"):
        hermes_server.silence_sockets()
