"""Denying a dangerous command over WebSocket."""

import json

import pytest
from gateway_client import call, event, send, until
from websockets.sync.client import connect


@pytest.mark.hermes(like="both")
def test_a_denied_command_does_not_run(hermes_server):
    hermes_server.script([{"approval": "rm -rf build"}, "I left it alone."])
    with connect(hermes_server.gateway_url) as socket:
        call(socket, "client.capabilities", server_requests=True)  # without this, nobody is asked
        session = call(socket, "session.create")["session_id"]
        send(socket, "prompt.submit", session_id=session, text="Clean up")

        request = until(socket, lambda frame: frame.get("method") == "approval")
        assert request["params"]["command"] == "rm -rf build"
        socket.send(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"choice": "deny"}}))

        assert event(socket, "tool.complete")["payload"]["result"]["status"] == "blocked"
    hermes_server.assert_no_violations()
