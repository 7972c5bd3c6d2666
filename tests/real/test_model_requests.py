"""What `model` assumes of Hermes's requests, held against a real turn."""

import subprocess

import lab.hermes
from hermes_testkit.conformance.suites.model.cases import standard_tools
from hermes_testkit.conformance.suites.model.model_run import MINIMUM_CONTEXT
from hermes_testkit.mocks.controls.handle import HermesServer


def chat(server, home):
    env = lab.hermes.prepare(home, model_url=f"{server.url}/v1") | {"AWS_EC2_METADATA_DISABLED": "true"}
    argv = [lab.hermes.venv() / "bin" / "hermes", "chat", "--quiet", "-q", "Read the notes."]
    done = subprocess.run(
        argv, env=env, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    return done.stdout + done.stderr


def test_hermes_asks_as_the_runner_does(tmp_path):
    with HermesServer() as server:
        server.script([{"tool": "read_file", "arguments": {"path": "notes.txt"}}, "All read."])
        assert "All read." in chat(server, tmp_path)
        request = [request for request in server.mock.model.requests if request.get("tools")][-1]
    assert (request["stream"], request["stream_options"]) == (True, {"include_usage": True})
    assert request["reasoning_effort"] == "medium"
    assert not request.keys() & {"tool_choice", "parallel_tool_calls", "max_tokens", "max_completion_tokens"}
    assert [message["role"] for message in request["messages"]] == ["system", "user", "assistant", "tool"]
    assert request["messages"][2]["content"] == ""

    theirs = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request["tools"]}
    shared = standard_tools().keys() & theirs.keys()
    assert shared >= {"terminal", "read_file", "write_file", "patch", "search_files"}
    for name in shared:
        ours = standard_tools()[name].schema
        assert list(ours.required) == theirs[name]["required"]
        for argument, schema in ours.properties.items():
            assert schema["type"] == theirs[name]["properties"][argument]["type"]


def test_hermes_refuses_a_small_context(tmp_path):
    with HermesServer(defects=("small-context",)) as server:
        assert f"{MINIMUM_CONTEXT:,}" in chat(server, tmp_path)
        assert not [request for request in server.mock.model.requests if request.get("tools")]
