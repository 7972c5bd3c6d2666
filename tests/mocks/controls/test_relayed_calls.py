"""The rules for clients know that the control plane puts `profile` into the calls that it relays."""

import json

import pytest
from websockets.sync.client import connect

from hermes_testkit.contracts import pinned, sample

NEED_PROFILE = [
    name
    for name, method in pinned().methods.items()
    if "profile" in sample(method.params, optional=False, direction="request")
]


def frame_of(name):
    params = sample(pinned().methods[name].params, optional=False, direction="request")
    del params["profile"]
    return {"jsonrpc": "2.0", "id": "mine", "method": name, "params": params}


def over_socket(url, frame):
    with connect(url) as socket:
        socket.send(json.dumps(frame))
        while (reply := json.loads(socket.recv(30))).get("id") != "mine":
            pass
    return reply


@pytest.mark.parametrize("name", NEED_PROFILE)
def test_a_relayed_call_needs_no_profile(hermes_server, name):
    profile, frame = hermes_server.profile(), frame_of(name)
    posted = hermes_server.client().post(f"{profile['url']}/rpc", json=frame).json()
    for reply in (posted, over_socket(profile["gatewayUrl"], frame)):
        assert reply.get("error", {}).get("code") != -32602
        assert reply["id"] == "mine"
    assert hermes_server.violations() == []


def test_a_direct_call_needs_it(hermes_server):
    over_socket(hermes_server.gateway_url, frame_of("bot_relay.deliver"))
    (violation,) = hermes_server.violations()
    assert "profile is required" in str(violation)
    hermes_server.waive("params")
