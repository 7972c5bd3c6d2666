"""Losing the socket in mid-turn, and catching up from the replay."""

import json

import pytest
from gateway_client import call, send
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect


def test_no_text_is_lost(hermes_server):
    hermes_server.script("One two three four five six.")
    hermes_server.fault("prompt.submit", close_after=6)
    events = []
    with connect(hermes_server.gateway_url) as socket, pytest.raises(ConnectionClosed):
        call(socket, "client.capabilities", server_requests=True)
        session = call(socket, "session.create")["session_id"]
        send(socket, "prompt.submit", session_id=session, text="Count")
        for frame in map(json.loads, socket):
            events += [frame["params"]] if "seq" in frame.get("params", {}) else []

    with connect(hermes_server.gateway_url) as socket:
        while not any(event["type"] == "message.complete" for event in events):
            replay = call(socket, "session.events.since", session_id=session, last_seen=events[-1]["seq"])
            assert not replay["truncated"]
            events += replay["events"]

    deltas = [event["payload"]["text"] for event in events if event["type"] == "message.delta"]
    assert "".join(deltas) == "One two three four five six."
