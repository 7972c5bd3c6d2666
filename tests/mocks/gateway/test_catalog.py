"""Every frame that the default mock sends is valid by the catalog."""

import pytest

from hermes_testkit.contracts import pinned, sample
from hermes_testkit.mocks import Mock, serve
from tests.mocks.gateway.peer import kind_of, served
from tests.mocks.gateway.scenarios import SCENARIOS, play

CATALOG = pinned()


def problems(peer):
    """What is wrong with the frames that a client got."""
    found = []
    for frame in peer.frames:
        kind = kind_of(frame)
        assert frame["jsonrpc"] == "2.0"
        if "error" in frame:
            assert isinstance(frame["error"]["code"], int) and frame["error"]["message"]
            assert frame["error"]["code"] != -32603, peer.methods[frame["id"]]
            continue
        if kind is None:
            kind = peer.methods[frame["id"]]
            schema, value = CATALOG.methods[kind].result, frame["result"]
        elif "id" in frame:
            schema, value = CATALOG.server_requests[kind].params, frame["params"]
        else:
            schema, value = CATALOG.notifications[kind], frame["params"].get("payload", {})
        found += [f"{kind}: {problem}" for problem in schema.problems(value)]
    return found


@pytest.mark.parametrize("name", SCENARIOS)
async def test_the_frames_of_each_turn_scenario(name):
    async with serve(Mock()) as server:
        mock = server.mock
        trace, peers = await play(
            name, server.gateway_url, mock.model.scripts, mock.gateway.home.default.config.set
        )
    assert [problem for peer in peers for problem in problems(peer)] == []
    assert "message.complete" in dict(trace["events"])
    events = [frame.get("params", {}) for peer in peers for frame in peer.frames]
    numbered = [event for event in events if "seq" in event]
    numbers = [event["seq"] for event in numbered if event["session_id"] == numbered[0]["session_id"]]
    assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize(("optional", "defects"), [(False, ["equipped-host"]), (True, [])])
async def test_the_answers_to_every_method(optional, defects):
    async with served(defects=defects) as (_, peer):
        for name, method in CATALOG.methods.items():
            live = await peer.call("session.create", messages=[{"role": "user", "text": "Hi"}])
            params = sample(method.params, optional=optional, direction="request")
            params.pop("profile", None)
            if "session_id" in params:
                params["session_id"] = live["session_id"]
            await peer.request(name, **params)
        assert problems(peer) == []
        assert len({peer.methods[frame["id"]] for frame in peer.frames if "result" in frame}) > 140


async def test_a_script_can_send_every_event_and_server_request():
    async with served() as (server, peer):
        requests = [{"request": name} for name in CATALOG.server_requests]
        server.mock.model.scripts.add(
            [*requests, *({"event": kind} for kind in CATALOG.notifications), "End"]
        )
        await peer.call("client.capabilities", server_requests=True)
        live = await peer.call("session.create")
        await peer.call("prompt.submit", session_id=live["session_id"], text="Go")
        for name in CATALOG.server_requests:
            await peer.answer(await peer.until(name), {})
        for kind in [*CATALOG.notifications, "message.complete"]:
            await peer.until(kind)
        assert problems(peer) == []


async def test_an_invalid_frame_would_be_noticed():
    async with served(like="edith-0.4") as (_, peer):
        await peer.call("profiles.list")
        assert "previous_names" in problems(peer)[0]
