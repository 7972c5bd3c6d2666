"""Stubs outside the contracts, native calls, seeding, logins, tool hosts and reasons."""

import socket

import httpx
import pytest
from websockets.asyncio.client import connect as connect_async
from websockets.sync.client import connect

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import HermesMock
from hermes_testkit.mocks.gateway import RpcError

SAID = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]


def run_turn(mock, text="hi"):
    session, client = mock.session(), mock.client()
    turn = client.post(f"{session['url']}/turns", json={"content": text}).json()
    while turn["status"] == "running":
        turn = client.get(f"{session['url']}/turns/{turn['id']}").json()
    return turn


def test_a_route_outside_the_contracts_is_stubbed_faulted_and_recorded(hermes_mock):
    route, client = "GET /api/boards/{board}", hermes_mock.client()
    hermes_mock.stub(route, lambda arguments: arguments)
    hermes_mock.stub(route, "gone", status=410, headers={"Content-Type": "text/plain"}, match={"board": "x"})
    hermes_mock.fault(route, status=503)
    assert client.get("/api/boards/a").status_code == 503
    reply = client.get("/api/boards/a?limit=2", headers={"Origin": "http://localhost:5173"})
    assert reply.json() == {"board": "a", "limit": "2"}
    assert reply.headers["access-control-allow-origin"] == "http://localhost:5173"
    assert ((reply := client.get("/api/boards/x")).status_code, reply.text) == (410, "gone")
    hermes_mock.assert_called(route, {"board": "a"}, times=2)
    assert hermes_mock.violations() == []
    assert client.post("/api/boards/a").status_code in (404, 405)


def test_a_served_route_is_stubbed_and_one_of_the_contracts_is_held_to_them(hermes_mock):
    client = hermes_mock.client()
    hermes_mock.stub("get /api/status", {"version": "9"}, times=1)
    assert [client.get("/api/status").json()["version"] == "9" for _ in range(2)] == [True, False]
    with pytest.raises(InputError, match="breaks the contract"):
        hermes_mock.stub("GET /v1/instances/one", {})
    hermes_mock.stub("GET /v1/instances/one", {}, off_contract=True)
    assert [client.get(f"/v1/instances/{id}").status_code for id in ("one", "two")] == [200, 404]
    with pytest.raises(InputError, match="a query goes in"):
        hermes_mock.stub("GET /api/status?x=1", {})


def test_a_method_outside_the_catalog_is_stubbed_only_on_purpose(hermes_server):
    with pytest.raises(InputError, match="off_contract"):
        hermes_server.stub("boards.list", {"boards": []})
    hermes_server.stub("boards.list", {"boards": []}, off_contract=True)
    hermes_server.fault("boards.list", error=5000)
    client = hermes_server.connect()
    with pytest.raises(RpcError):
        client.call("boards.list")
    assert client.call("boards.list", limit=1) == {"boards": []}
    hermes_server.assert_called("boards.list", {"limit": 1}, times=1)
    assert hermes_server.violations() == []


def test_the_control_planes_native_calls_are_kept_apart(hermes_mock):
    run_turn(hermes_mock, "What time is it?")
    (call,) = hermes_mock.native_calls("prompt.submit")
    assert (call.arguments["text"], call.status) == ("What time is it?", 0)
    assert hermes_mock.native_calls("session.create") == []  # the test arranged that
    assert hermes_mock.calls("prompt.submit") == []
    assert hermes_mock.client().get("/__mock__/native_calls?method=prompt.submit").json() == [call.shown()]
    assert set(hermes_mock.coverage()["methods"].values()) == {"untried"}


@pytest.mark.hermes(like="both")
def test_a_session_that_starts_with_messages_can_branch_and_resume(hermes_mock):
    client, url = hermes_mock.client(), hermes_mock.profile("work")["url"] + "/sessions"
    session = client.post(
        url, json={"messages": SAID, "profile": "default"}, headers={"Idempotency-Key": "first-key"}
    ).json()
    assert hermes_mock.native_calls("session.create")[0].arguments == {"messages": SAID, "profile": "work"}
    for action in ("branch", "close"):
        client.post(f"{url}/{session['id']}/actions", json={"type": action}).raise_for_status()
    body = {"resumeNativeSessionId": session["stored_session_id"], "cols": 100}
    assert [
        row["text"]
        for row in client.post(url, json=body, headers={"Idempotency-Key": "second-key"}).json()["messages"]
    ] == ["Hello", "Hi"]
    assert hermes_mock.native_calls("session.resume", {"cols": 100})


def test_a_new_profiles_native_params_are_passed_on(hermes_mock):
    body = {"name": "work", "no_alias": True, "colour": "red"}
    hermes_mock.client().post(hermes_mock.instance()["url"] + "/profiles", json=body).raise_for_status()
    assert hermes_mock.native_calls("profiles.create")[0].arguments == {"name": "work", "no_alias": True}


def test_an_open_body_still_takes_fields_that_hermes_would_refuse(hermes_mock):
    body = {"colour": "red", "cols": "wide", "id": "mine"}
    reply = hermes_mock.client().post(hermes_mock.profile()["url"] + "/sessions", json=body)
    assert reply.status_code == 201
    assert reply.json()["id"] != "mine"


def test_a_seeded_conversation_is_listed_and_resumed(hermes_server):
    row = hermes_server.conversation(["Hello", "Hi"], title="Greeting")
    client = hermes_server.connect()
    assert [(item["id"], item["title"]) for item in client.call("session.list")["sessions"]] == [
        (row["id"], "Greeting")
    ]
    resumed = client.call("session.resume", session_id=row["id"])
    assert [{"role": item["role"], "content": item["text"]} for item in resumed["messages"]] == SAID
    assert hermes_server.session(messages=SAID)["message_count"] == 2
    with pytest.raises(InputError, match="message 2"):
        hermes_server.conversation(["Hello", {"role": "robot", "content": "Hi"}])


@pytest.mark.hermes(like="both")
def test_the_next_logins_are_settled_in_order(hermes_mock):
    client, url = hermes_mock.client(), hermes_mock.profile()["url"] + "/providers/nous/logins"
    client.post("/__mock__/next_login", json={"outcome": "deny"}).raise_for_status()
    hermes_mock.next_login()
    ids = [client.post(url, headers={"Idempotency-Key": f"login-{n:04}"}).json()["id"] for n in range(3)]
    assert [client.get(f"{url}/{id}").json()["status"] for id in ids] == ["denied", "approved", "pending"]


def test_a_served_app_has_its_lifespan_and_may_use_the_controls():
    seen = []

    async def app(scope, receive, send):
        while scope["type"] == "lifespan":
            seen.append(kind := (await receive())["type"])
            await send({"type": f"{kind}.complete"})
            if kind == "lifespan.shutdown":
                return
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": mock.instance("made")["name"].encode()})

    with HermesMock() as mock:
        assert httpx.get(mock.serve(app), trust_env=False).text == "made"
    assert seen == ["lifespan.startup", "lifespan.shutdown"]


def test_an_app_that_fails_to_start_is_refused(hermes_mock):
    async def app(scope, receive, send):
        await send({"type": "lifespan.startup.failed"})

    with pytest.raises(InputError, match="did not start"):
        hermes_mock.serve(app)


def test_an_approval_that_nobody_can_answer_has_a_reason(hermes_mock, caplog):
    hermes_mock.script([{"approval": "rm -r build"}])
    run_turn(hermes_mock)
    (reason,) = hermes_mock.reasons()
    assert "approval request" in reason
    assert "client.capabilities" in reason
    assert reason in caplog.text


def test_an_approval_that_times_out_has_a_reason(hermes_server):
    hermes_server.script([{"approval": "rm -r build"}])
    client = hermes_server.connect()
    client.call("client.capabilities", server_requests=True)
    client.call("prompt.submit", session_id=client.call("session.create")["session_id"], text="hi")
    client.event("tool.start")
    hermes_server.advance(301)
    (reason,) = hermes_server.reasons()
    assert "no client answered it in time" in reason


def test_an_unused_script_has_a_reason(caplog):
    with HermesMock() as mock:
        mock.script("Sunny.", match="weather")
        mock.script("Always.", match="again", repeat=True)
        run_turn(mock, "Weather?")
        missed, unused = mock.reasons()
    assert missed.endswith("contains none of: 'weather'")
    assert "unused" in unused
    assert unused in caplog.text


async def test_a_websocket_on_the_mock_in_process_names_the_other_fixture():
    look_up = socket.getaddrinfo
    with HermesMock() as mock:
        url = mock.profile()["gatewayUrl"]
        with pytest.raises(OSError, match="hermes_server"):
            connect(url, proxy=None)
        with pytest.raises(OSError, match="hermes_server"):
            await connect_async(url, proxy=None)
        with pytest.raises(httpx.ConnectError, match="hermes_server"):
            mock.client().get("/api/ws", headers={"Upgrade": "websocket"})
        with pytest.raises(AttributeError, match="hermes_server"):
            mock.connect()
    assert socket.getaddrinfo is look_up
