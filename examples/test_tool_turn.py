"""A turn in which the model calls a Python tool of yours."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class ToolHost(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(call)
        product = call["arguments"]["a"] * call["arguments"]["b"]
        result = {
            "callId": call["callId"],
            "isError": False,
            "content": [{"type": "text", "text": str(product)}],
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())


@pytest.fixture
def tool_host():
    with HTTPServer(("127.0.0.1", 0), ToolHost) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_turn_calls_a_tool(hermes_mock, tool_host):
    client, session = hermes_mock.client(), hermes_mock.session()
    bundle = {
        "name": "maths",
        "transport": "callback",
        "callback": {"url": f"http://127.0.0.1:{tool_host.server_port}/"},
        "tools": [{"name": "multiply", "description": "a times b", "inputSchema": {"type": "object"}}],
    }
    bundle_id = client.post("/v1/tool-bundles", json=bundle).json()["id"]
    scope = {"level": "profile", "instanceId": session["instanceId"], "profileId": session["profileId"]}
    client.post("/v1/tool-bindings", json={"bundleId": bundle_id, "scope": scope}).raise_for_status()

    hermes_mock.script([{"tool": "multiply", "arguments": {"a": 12, "b": 8}}, "It is 96."])
    turn = client.post(f"{session['url']}/turns", json={"content": "What is 12 times 8?"}).json()
    while turn["status"] in ("queued", "running"):
        turn = client.get(f"{session['url']}/turns/{turn['id']}").json()

    assert [call["arguments"] for call in tool_host.calls] == [{"a": 12, "b": 8}]
    assert turn["output"] == [{"type": "text", "text": "It is 96."}]
