"""Clients that we did not write, and the examples that pytest does not collect."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks import HermesMock

ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ASK = {"model": "Hermes-4-70B", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.mark.parametrize("base", ["/v1", "/v1/inference"])
def test_the_openai_package_completes_and_streams(hermes_server, base):
    client = openai.OpenAI(base_url=hermes_server.url + base, api_key="unused")
    hermes_server.script("Hello there, you.", repeat=True)
    assert client.chat.completions.create(**ASK).choices[0].message.content == "Hello there, you."
    chunks = client.chat.completions.create(**ASK, stream=True)
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
        == "Hello there, you."
    )
    assert client.completions.create(model="Hermes-4-70B", prompt="Hi").choices[0].text == "Hello there, you."


def test_the_openai_package_reassembles_a_tool_call(hermes_server):
    client = openai.OpenAI(base_url=f"{hermes_server.url}/v1", api_key="unused")
    hermes_server.script([{"tool": "add", "arguments": {"a": 1, "b": 2}}])
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
    with client.chat.completions.stream(**ASK, tools=tools) as stream:
        (call,) = stream.get_final_completion().choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("add", {"a": 1, "b": 2})
    assert "scripted" in [model.id for model in client.models.list()]


def test_a_generated_client_works_unmodified(hermes_mock, tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    command = ["openapi-python-client", "generate", "--meta", "none", "--config", tmp_path / "config.yaml"]
    subprocess.run(
        [*command, "--path", PINNED / "runtime.json", "--output-path", tmp_path / "made"], env=ENV, check=True
    )
    monkeypatch.syspath_prepend(tmp_path)
    client, models = (
        importlib.import_module("made").Client(hermes_mock.url),
        importlib.import_module("made.models"),
    )

    def call(name, *args, **keywords):
        return importlib.import_module(f"made.api.{name}").sync(*args, client=client, **keywords)

    instance = hermes_mock.instance()
    hermes_mock.script("Generated.")
    ids = [instance["id"], instance["profileId"]]
    session = call("sessions.create_session", *ids, body=models.CreateSessionRequest(title="t"))
    turn = call("turns.submit_turn", *ids, session.id, body=models.SubmitTurnRequest(content="Hi"))
    while turn.status in ("queued", "running"):
        turn = call("turns.get_turn", *ids, session.id, turn.id)
    assert turn.output[0].text == "Generated."
    assert call("sessions.get_session", *ids, "unknown").status == 404
    hermes_mock.assert_no_violations()


def test_the_scenario_example(pytestconfig):
    with HermesMock(scenario=pytestconfig.rootpath / "examples/scenario.yaml") as mock:
        assert [mock.client().get("/v1/pools").status_code for _ in range(2)] == [503, 200]
