import json

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hermes_testkit.contracts import InputError, Schema, load, read_document
from hermes_testkit.mocks import HermesMock
from hermes_testkit.mocks.controls.catalog import CONTROLS
from hermes_testkit.mocks.core.settings import MAX_BODY_BYTES

TOKENS = {"secret-token": ("acme", "ann")}
SCENARIO = """\
version: 1
steps:
  - instance: {name: demo}
  - fault: {target: listPools, status: 503}
"""


def names(client, prefix=""):
    return [item["name"] for item in client.get(f"{prefix}/v1/instances").json()["items"]]


def test_controls_work_over_http(hermes_server):
    client = hermes_server.client()
    assert client.post("/__mock__/fault", json={"target": "listPools", "status": 503}).status_code == 204
    assert client.get("/v1/pools").status_code == 503
    assert [call["status"] for call in client.get("/__mock__/calls?target=listPools").json()] == [503]
    failed = client.post("/__mock__/assert_called", json={"target": "createPool"})
    assert (failed.status_code, "latest: listPools" in failed.json()["detail"]) == (409, True)
    refused = client.post("/__mock__/advance", json={"secs": 1})
    assert (refused.status_code, "advance takes: seconds" in refused.json()["detail"]) == (422, True)
    assert client.get("/__mock__/advance").status_code == 405


def test_the_controls_document_describes_every_control(hermes_server, tmp_path):
    (tmp_path / "controls.json").write_bytes(hermes_server.client().get("/__mock__/openapi.json").content)
    operations = load(tmp_path).operations
    assert set(CONTROLS) < set(operations)
    assert operations["fault"].body.is_valid({"target": "*", "drop": "after"})
    assert not operations["fault"].body.is_valid({"target": "*", "drop": "sometime"})


def test_workspaces_share_a_server_and_no_state(hermes_server):
    client = hermes_server.client()
    made = client.post("/__mock__/w/a/__mock__/session").json()
    assert [names(client, prefix) for prefix in ("/__mock__/w/a", "/__mock__/w/b", "")] == [["test"], [], []]
    assert httpx.get(made["url"]).status_code == 200
    with connect(hermes_server.gateway_url.replace("/api/ws", "/__mock__/w/a/api/ws")) as socket:
        assert json.loads(socket.recv(30))["params"]["type"] == "gateway.ready"
    assert client.delete("/__mock__/w/a").status_code == 204
    assert names(client, "/__mock__/w/a") == []


def test_a_scenario_is_played_at_start_at_reset_and_in_each_workspace(tmp_path):
    (file := tmp_path / "s.yaml").write_bytes(b"\xef\xbb\xbf" + SCENARIO.replace("\n", "\r\n\r\n").encode())
    with HermesMock(scenario=file) as mock:
        client = mock.client()
        assert Schema(client.get("/__mock__/scenario.schema.json").json()).problems(read_document(file)) == []
        mock.instance("extra")
        assert client.get("/v1/pools").status_code == 503
        client.post("/__mock__/reset")
        assert names(client) == names(client, "/__mock__/w/x") == ["demo"]
        assert client.get("/v1/pools").status_code == 503


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps:\n- clear:\n- falt: {}", "step 2: no control is called 'falt'; did you mean fault"),
        ("steps:\n- fault: {target: listPools, status: soon}", r"step 1 \(fault\): .*status"),
        ("steps:\n- stub: {target: ping, reply: {pong: 3}}", r"step 1 \(stub\): .*pong"),
        ("steps:\n- hold", "step 1: write one control"),
        ("version: 2\nsteps: []", "version 1, not 2"),
        ("steps: [\n\n  {a: b", "line 4"),
    ],
)
def test_a_scenarios_errors_give_the_place(tmp_path, text, message):
    (file := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=f"s.yaml: .*{message}"), HermesMock(scenario=file):
        pass


def test_a_reset_never_loses_a_database(tmp_path):
    with HermesMock(store=f"sqlite:///{tmp_path}/m.db") as mock:
        mock.instance()
        assert mock.client().post("/__mock__/reset").status_code == 409
        assert names(mock.client()) == ["test"]


@pytest.mark.hermes(tokens=TOKENS)
@pytest.mark.parametrize("path", ["/__mock__/calls", "/__mock__/w/new/v1/pools", "/v1/models", "/v1/pools"])
def test_with_a_token_everything_needs_it(hermes_server, path):
    assert httpx.get(hermes_server.url + path).status_code == 401
    assert hermes_server.client().get(path).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://site.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
    ],
)
def test_a_page_on_another_origin_can_neither_drive_nor_read_it(hermes_server, headers):
    client = hermes_server.client()
    replies = [
        client.post("/__mock__/instance", headers=headers),
        client.get("/v1/instances", headers=headers),
    ]
    assert [(reply.status_code, "access-control-allow-origin" in reply.headers) for reply in replies] == [
        (403, False)
    ] * 2
    assert names(client) == []


def test_sockets_past_the_limit_are_refused(hermes_server, monkeypatch):
    monkeypatch.setattr("hermes_testkit.mocks.adapters.websocket_connection.MAX_CONNECTIONS", 1)
    with connect(hermes_server.gateway_url), pytest.raises(InvalidStatus, match="403"):
        connect(hermes_server.gateway_url)


def test_a_page_on_another_origin_cannot_open_a_socket(hermes_server):
    with pytest.raises(InvalidStatus, match="403"):
        connect(hermes_server.gateway_url, origin="https://site.example")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b" " * (MAX_BODY_BYTES + 1), 413, "16 MiB"),
        (b"[" * 65 + b"]" * 65, 400, "64 levels"),
        (b"[" * 10**6, 400, "JSON"),
    ],
    ids=["large", "deep", "endless"],
)
def test_bodies_past_a_limit_are_refused(hermes_server, body, status, message):
    reply = hermes_server.client().post("/v1/pools", content=body)
    assert (reply.status_code, message in reply.json()["detail"]) == (status, True)


def test_a_control_after_a_request_on_one_connection_is_no_call_of_the_client(hermes_server):
    client = hermes_server.client()
    client.get("/v1/instances").raise_for_status()
    client.post("/__mock__/session").raise_for_status()
    assert hermes_server.native_calls() == []
