"""A recording holds no credential, and a mock that replays it answers as the target did."""

import json
from contextlib import contextmanager

import httpx
import pytest

from hermes_testkit.contracts import InputError, pinned
from hermes_testkit.mocks import HermesServer
from hermes_testkit.mocks.controls.recording import Masker, RecordingWriter
from hermes_testkit.mocks.controls.replay import Replayer
from hermes_testkit.mocks.controls.replay_script import ReplayScript
from tests.conformance.proxy.helpers import gateway_client, proxied

HEADER = '{"format":"hermes-testkit-recording","version":1}\n'


@contextmanager
def replaying(file):
    with HermesServer(seed=7) as server:
        server.mock.replayer = Replayer(ReplayScript(file, pinned()))
        yield server


def converse(url, *, polls=False, choice="deny"):
    """Return a session's id, and the events and server requests of a turn with an approval."""
    with gateway_client(url) as client:
        request = client.asked(session := client.start())
        if polls:
            client.call("session.usage", session_id=session)
        client.call("ping")
        assert "tool.complete" not in str(client.frames)
        client.answer(request, choice=choice)
        client.event("message.complete")
        return session, [frame for frame in client.frames if frame.get("params", {}).get("session_id")]


@pytest.fixture(scope="module")
def turn(tmp_path_factory):
    file = tmp_path_factory.mktemp("recording") / "turn.jsonl"
    with HermesServer() as server, proxied(server.url, record=file) as proxy:
        server.script([{"approval": "rm -rf build"}, "I left it alone."])
        return file, *converse(proxy.gateway_url, polls=True)


def test_a_turn_is_played_again_and_waits_for_the_answer(turn):
    file, session, frames = turn
    with replaying(file) as server:
        assert converse(server.gateway_url) == (session, frames)
        assert (server.mock.replayer.missed, server.advice()) == ({}, [])


def test_a_second_session_gets_the_turn_under_its_own_ids(turn):
    with replaying(turn[0]) as server:
        converse(server.gateway_url)
        session, frames = converse(server.gateway_url, choice="once")
        assert server.mock.replayer.missed == {"session.create": 1, "another answer to a server request": 1}
    assert {frame["params"]["session_id"] for frame in frames} == {session} != {turn[1]}
    assert frames[-1]["params"]["payload"]["text"] == "I left it alone."


def test_what_was_not_recorded_falls_to_the_mock_in_the_recorded_session(turn):
    with replaying(turn[0]) as server, gateway_client(server.gateway_url) as client:
        server.script("From the mock.")
        client.send("prompt.submit", session_id=client.start(), text="Something else")
        event = client.event("message.complete")
        assert (event["session_id"], event["payload"]["text"]) == (turn[1], "From the mock.")
        assert server.mock.replayer.missed == {"prompt.submit": 1}


def test_a_recording_as_an_editor_saves_it_is_the_same(turn, tmp_path):
    saved = tmp_path / "saved.jsonl"
    saved.write_bytes(b"\xef\xbb\xbf" + turn[0].read_bytes().replace(b"\n", b"\r\n\r\n"))
    with replaying(saved) as server:
        assert converse(server.gateway_url) == turn[1:]


def test_responses_and_streams_are_played_in_order(hermes_server, tmp_path):
    path = hermes_server.session()["url"].removeprefix(hermes_server.url)

    def use(url):
        with httpx.Client(base_url=url) as client:
            seen = [
                client.get("/v1/mcp-servers").json(),
                client.post(f"{path}/turns", json={"content": "Hi"}).json(),
            ]
            client.post("/v1/mcp-servers", json={"name": "m", "transport": "stdio", "command": "m"})
            with client.stream("GET", f"{path}/events") as stream:
                seen.append(next(line for line in stream.iter_lines() if line.startswith("data:")))
            return [*seen, client.get("/v1/mcp-servers").json()]

    with proxied(hermes_server.url, record=tmp_path / "r.jsonl") as proxy:
        first = use(proxy.url)
    with replaying(tmp_path / "r.jsonl") as server:
        assert use(server.url) == first
        assert first[0] != first[-1]
        assert httpx.get(f"{server.url}/v1/pools").json()["items"] == []
        assert server.mock.replayer.missed == {"listPools": 1}


@pytest.mark.hermes(tokens={"hush-token": ("acme", "ann")})
def test_no_credential_is_recorded(hermes_server, tmp_path):
    hermes_server.script([{"request": "sudo", "params": {}}, "You said hush-token and hush-sudo."])
    with proxied(hermes_server.url, record=tmp_path / "r.jsonl") as proxy:
        httpx.get(f"{proxy.url}/v1/pools", headers={"Authorization": "Bearer hush-token"})
        with gateway_client(f"{proxy.gateway_url}?token=hush-token") as client:
            client.call("model.save_key", slug="openai", api_key="hush-key")
            client.call("mcp.servers.set_api_key", name="a", value="hush-mcp")
            client.call("mcp.servers.add", name="a", config={"headers": {"X-Mine": "hush-header"}})
            client.call("vault.add", kind="card", label="a", secret={"number": "hush-card"})
            client.answer(client.asked(client.start(), method="sudo"), value="hush-sudo")
            client.event("message.complete")
    text = (tmp_path / "r.jsonl").read_text()
    assert "You said [redacted] and [redacted]." in text
    assert "hush" not in text


def test_a_masker_forgets_old_secrets_but_not_one_in_use():
    masker = Masker()
    for number in range(1000):
        masker.add("the-token", f"ticket-{number:04}")
    assert masker.text("the-token ticket-0000 ticket-0999") == "[redacted] ticket-0000 [redacted]"


def test_a_file_is_never_overwritten(turn):
    before = turn[0].read_bytes()
    with pytest.raises(InputError, match="exists"):
        RecordingWriter(turn[0])
    assert turn[0].read_bytes() == before


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "not a hermes-testkit recording"),
        (HEADER.replace("1", "2"), "version 1, not 2"),
        (HEADER + '{"socket":1,"cli', "line 2: cut off"),
        (HEADER + json.dumps({"socket": 1, "client": 3}), "line 2: .*client"),
    ],
)
def test_a_bad_recording_is_refused_by_name(tmp_path, text, complaint):
    (tmp_path / "r.jsonl").write_text(text)
    with pytest.raises(InputError, match=complaint):
        ReplayScript(tmp_path / "r.jsonl", pinned())
