"""The gateway as a child process: with controls beside it, and in place of Hermes's own entry point."""

import json
import os
import subprocess
import sys

import httpx
import pytest

MOCK = [sys.executable, "-m", "hermes_testkit.conformance", "mock"]
PYTHON = [sys.executable, "-m", "hermes_testkit.conformance.cli.stand_in"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"text": True}


def line(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})


def reply_to_a_prompt(child):
    frames = map(json.loads, child.stdout)
    assert "heartbeat" not in next(frames)["params"]["payload"]  # only a WebSocket has one
    print(line("session.create"), file=child.stdin, flush=True)
    session = next(frame for frame in frames if "result" in frame)["result"]["session_id"]
    print(line("prompt.submit", session_id=session, text="Hi"), file=child.stdin, flush=True)
    events = (frame["params"] for frame in frames if "params" in frame)
    return next(event for event in events if event["type"] == "message.complete")["payload"]["text"]


@pytest.mark.parametrize("ending", ["input", "restart"])
def test_controls_beside_stdio(ending):
    with subprocess.Popen([*MOCK, "--stdio", "--port", "0"], **PIPES) as child:
        controls = f"{child.stderr.readline().strip()}/__mock__"
        httpx.post(f"{controls}/script", json={"steps": "Hello!"}).raise_for_status()
        assert reply_to_a_prompt(child) == "Hello!"
        assert "prompt.submit" in httpx.get(f"{controls}/calls").text
        if ending == "input":
            child.stdin.close()
        else:
            assert httpx.post(f"{controls}/reset").status_code == 409
            httpx.post(f"{controls}/restart_gateway").raise_for_status()
        assert child.wait(30) == 0


def test_the_stand_in_relays_to_the_mock_of_a_test(hermes_server):
    hermes_server.script("Hello!")
    env = os.environ | {"HERMES_TESTKIT_GATEWAY_URL": hermes_server.gateway_url}
    with subprocess.Popen([*PYTHON, "-u", "-m", "tui_gateway.entry"], env=env, **PIPES) as child:
        assert reply_to_a_prompt(child) == "Hello!"
        assert '"sessions"' in child.communicate(line("session.list"), timeout=30)[0]
    assert child.returncode == 0


def test_the_stand_in_starts_a_mock_and_is_otherwise_python():
    served = subprocess.check_output(
        [*PYTHON, "-m", "tui_gateway.entry"], input=line("session.list"), text=True
    )
    assert json.loads(served.splitlines()[-1])["result"] == {"sessions": []}
    assert subprocess.call([*PYTHON, "-c", "raise SystemExit(7)"]) == 7
