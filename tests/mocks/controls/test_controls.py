import inspect
import json
from dataclasses import fields

import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import HermesMock, HermesServer, Settings
from hermes_testkit.mocks.controls.catalog import CONTROLS
from hermes_testkit.mocks.controls.handle import MockOptions
from hermes_testkit.mocks.controls.journal import MAX_ENTRIES

BUNDLE = {"name": "b", "transport": "callback", "callback": {"url": "http://127.0.0.1:9/x"}, "tools": []}
KEY = {"Idempotency-Key": "key-0001"}


@pytest.fixture(params=[HermesMock, HermesServer])
def mock(request):
    with request.param() as running:
        yield running


def rpc(profile, method, **params):
    return httpx.post(
        f"{profile['url']}/rpc", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    ).json()


def call(socket, method, **params):
    socket.send(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}))
    while (frame := json.loads(socket.recv(30))).get("id") != method:
        pass
    return frame


def test_every_control_is_a_method_of_the_fixture():
    assert [name for name in CONTROLS if not inspect.getdoc(getattr(HermesMock, name))] == []
    assert list(inspect.signature(HermesMock.step).parameters) == ["self", "work", "steps"]


def test_arranged_objects_nest_and_stay_out_of_the_journal(hermes_mock):
    instance, profile, session = (
        hermes_mock.instance(kind="container"),
        hermes_mock.profile("work"),
        hermes_mock.session("t"),
    )
    assert (session["instanceId"], session["profileId"]) == (instance["id"], profile["id"])
    assert hermes_mock.calls() == []
    assert httpx.get(session["url"]).json()["title"] == "t"


@pytest.mark.hermes(tokens={"token-a": ("acme", "ann"), "token-b": ("acme", "bob")})
def test_arranging_for_another_owner(hermes_mock):
    theirs = hermes_mock.instance(owner="acme/bob")
    assert hermes_mock.client().get(theirs["url"]).status_code == 404
    assert httpx.get(theirs["url"], headers={"Authorization": "Bearer token-b"}).status_code == 200


def test_stubs_match_arguments_and_run_out(hermes_mock):
    client = hermes_mock.client()
    hermes_mock.stub("listInstances", {"items": [], "nextCursor": "always"}, match={"limit": 5})
    hermes_mock.stub("listInstances", {"items": [], "nextCursor": "once"}, match={"limit": 5}, times=1)
    cursors = [client.get("/v1/instances", params={"limit": n}).json()["nextCursor"] for n in (6, 5, 5, 5)]
    assert cursors == [None, "once", "always", "always"]


def test_a_stub_of_either_twin_answers_their_route(hermes_mock):
    hermes_mock.stub("getInstanceRuntimeCapabilities", {"odd": 1}, off_contract=True)
    assert hermes_mock.client().get("/v1/instances/x/capabilities").json() == {"odd": 1}


def test_a_method_stub_answers_through_rpc(hermes_mock):
    hermes_mock.stub("ping", {"pong": False}, times=1)
    profile = hermes_mock.profile()
    assert [rpc(profile, "ping")["result"]["pong"] for _ in range(2)] == [False, True]


def test_a_stream_can_be_stubbed(hermes_mock):
    hermes_mock.stub("streamImageBuildLogs", [{"line": "a"}, {"line": "b"}])
    assert (
        hermes_mock.client().get("/v1/image-builds/x/logs").text
        == 'data: {"line":"a"}\n\ndata: {"line":"b"}\n\n'
    )


@pytest.mark.parametrize(
    ("control", "arguments", "message"),
    [
        ("stub", {"target": "listPools", "reply": {"items": 3}}, "items must be of type array"),
        (
            "stub",
            {"target": "listPools", "reply": {"items": []}, "status": 201},
            "does not declare the status 201",
        ),
        ("stub", {"target": "ping", "reply": {"pong": 1}}, "pong must be of type boolean"),
        ("stub", {"target": "listPool"}, "did you mean listPools"),
        ("stub", {"target": "listPools", "reply": {"items": []}, "headers": {"a": "b\r\nc: d"}}, "one line"),
        ("fault", {"target": "listPools"}, "say what goes wrong"),
        ("fault", {"target": "listPools", "error": 4001}, "is an operation"),
        ("fault", {"target": "ping", "status": 503}, "is a method"),
        ("fault", {"target": "*", "status": 200}, "status"),
        ("advance", {"seconds": -1}, "seconds"),
        ("step", {"work": "jobs"}, "not held"),
        ("emit", {"type": "no.such"}, "not an event"),
        ("login", {}, "no such login"),
        ("waive", {"rule": "nope"}, "unknown rule"),
    ],
)
def test_bad_set_up_is_refused_at_once(hermes_mock, control, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(hermes_mock, control)(**arguments)


def test_a_status_fault_has_retry_after_and_no_effect(mock):
    mock.fault("createToolBundle", status=429, retry_after=7, times=2)
    replies = [mock.client().post("/v1/tool-bundles", json=BUNDLE) for _ in range(3)]
    assert [(reply.status_code, reply.headers.get("retry-after")) for reply in replies] == [
        (429, "7"),
        (429, "7"),
        (201, None),
    ]
    assert len(mock.client().get("/v1/tool-bundles").json()["items"]) == 1


@pytest.mark.parametrize(("moment", "stored"), [("before", 0), ("after", 1)])
def test_a_connection_drops_before_or_after_the_effect(mock, moment, stored):
    mock.fault("createToolBundle", drop=moment)
    with pytest.raises(httpx.RemoteProtocolError):
        mock.client().post("/v1/tool-bundles", json=BUNDLE)
    assert len(mock.client().get("/v1/tool-bundles").json()["items"]) == stored


def test_a_delayed_call_times_out_and_still_takes_effect(mock):
    mock.fault("createToolBundle", delay=3600)
    with pytest.raises(httpx.ReadTimeout):
        mock.client().post("/v1/tool-bundles", json=BUNDLE, timeout=httpx.Timeout(30, read=0.2))
    mock.advance(3600)
    assert len(mock.client().get("/v1/tool-bundles").json()["items"]) == 1


@pytest.mark.parametrize(
    ("fault", "error"), [("cut_after", httpx.RemoteProtocolError), ("stall_after", httpx.ReadTimeout)]
)
def test_a_stream_is_cut_or_stalls(mock, fault, error):
    mock.stub("streamImageBuildLogs", [{"line": "a"}, {"line": "b"}, {"line": "c"}])
    mock.fault("streamImageBuildLogs", **{fault: 2})
    lines = []
    with pytest.raises(error), mock.client(timeout=1).stream("GET", "/v1/image-builds/x/logs") as stream:
        for line in stream.iter_lines():
            lines += [line] * bool(line)
    assert lines == ['data: {"line":"a"}', 'data: {"line":"b"}']


def test_a_rate_follows_the_seed():
    def statuses(seed):
        with HermesMock(seed=seed) as mock:
            mock.fault("*", status=503, rate=0.5)
            return [mock.client().get("/v1/pools").status_code for _ in range(30)]

    assert statuses(1) == statuses(1) != statuses(2)
    assert set(statuses(1)) == {200, 503}


def test_an_rpc_error_reaches_the_client_and_the_control_plane(hermes_mock):
    profile = hermes_mock.profile()
    hermes_mock.fault("session.create", error=5032, message="no agent", times=2)
    assert rpc(profile, "session.create")["error"] == {"code": 5032, "message": "no agent"}
    assert httpx.post(f"{profile['url']}/sessions", json={}).status_code == 502


def test_a_socket_closes_in_mid_turn(hermes_server):
    hermes_server.script("one two three four five")
    hermes_server.fault("prompt.submit", close_after=3)
    events = []
    with connect(hermes_server.gateway_url) as socket, pytest.raises(ConnectionClosed):
        session = call(socket, "session.create")["result"]["session_id"]
        socket.send(
            json.dumps(
                {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "prompt.submit",
                    "params": {"session_id": session, "text": "go"},
                }
            )
        )
        while True:
            events.append(json.loads(socket.recv(30)).get("params", {}).get("type"))
    assert "message.start" in events
    assert "message.complete" not in events


def test_the_replay_overflows_and_the_gateway_restarts(hermes_server):
    with connect(hermes_server.gateway_url) as socket:
        session = call(socket, "session.create")["result"]["session_id"]
        before = call(socket, "session.events.since", session_id=session, last_seen=0)["result"]
        hermes_server.fault("session.events.since", overflow_replay="before")
        after = call(socket, "session.events.since", session_id=session, last_seen=0)["result"]
        hermes_server.fault("ping", restart_gateway="before")
        with pytest.raises(ConnectionClosed):
            call(socket, "ping")
    assert (before["truncated"], after["truncated"]) == (False, True)
    with connect(hermes_server.gateway_url) as socket:
        assert json.loads(socket.recv(30))["params"]["payload"]["replay_epoch"] != before["epoch"]
        assert call(socket, "session.history", session_id=session)["error"]["code"] == 4001


def test_a_script_waits_at_its_hold(hermes_mock):
    hermes_mock.script(["So far", {"hold": "middle"}, " so good"])
    turns = hermes_mock.session()["url"] + "/turns"
    url = f"{turns}/{httpx.post(turns, json={'content': 'go'}).json()['id']}"
    held = httpx.get(url).json()
    hermes_mock.resume("middle")
    assert (held["status"], httpx.get(url).json()["output"][0]["text"]) == ("running", "So far so good")


def test_a_held_job_moves_only_when_stepped(hermes_mock):
    client = hermes_mock.client()
    hermes_mock.hold("jobs")
    body = {
        "owner": {"tenantId": "local", "subjectId": "local-user"},
        "name": "x",
        "runtime": {"kind": "process"},
    }
    path = (
        "/v1/provisioning-jobs/" + client.post("/v1/provisioning-jobs", json=body, headers=KEY).json()["id"]
    )
    phases = [client.get(path).json()["phase"]]
    hermes_mock.step("jobs")
    phases.append(client.get(path).json()["phase"])
    hermes_mock.release("jobs")
    phases.append(client.get(path).json()["phase"])
    assert (phases[0], len(set(phases)), phases[2]) == ("queued", 3, "ready")


@pytest.mark.parametrize(
    ("outcome", "status"), [("approve", "approved"), ("deny", "denied"), ("expire", "expired")]
)
def test_a_login_is_settled_by_the_test(hermes_mock, outcome, status):
    logins = hermes_mock.profile()["url"] + "/providers/nous/logins"
    login = httpx.post(logins, headers=KEY).json()
    hermes_mock.login(outcome)
    assert httpx.get(f"{logins}/{login['id']}").json()["status"] == status


def test_a_failed_assertion_shows_the_nearest_call_without_secrets(hermes_mock):
    for name in ("far", "near"):
        body = {"name": name, "transport": "stdio", "command": name, "environment": {"K": "hunter2hunter2"}}
        hermes_mock.client().post("/v1/mcp-servers", json=body)
    hermes_mock.assert_called("createMcpServer", {"name": "near"}, times=1)
    with pytest.raises(AssertionError) as failure:
        hermes_mock.assert_called("createMcpServer", {"name": "near", "command": "other"})
    assert 'command: expected "other", was "near"' in str(failure.value)
    assert "hunter2" not in str(failure.value) + repr(hermes_mock.calls())
    assert hermes_mock.calls()[0].body["environment"] == {"K": "hunter2hunter2"}


def test_the_journal_is_bounded_and_says_so(hermes_mock):
    client = hermes_mock.client()
    client.get("/v1/images")
    for _ in range(MAX_ENTRIES):
        client.get("/v1/pools")
    assert len(hermes_mock.calls()) == MAX_ENTRIES
    with pytest.raises(AssertionError, match="has dropped 1"):
        hermes_mock.assert_called("listManagedImages", times=0)


@pytest.mark.hermes(like="both")
def test_http_violations_are_recorded_on_either_personality(hermes_mock):
    client, profile = hermes_mock.client(), hermes_mock.profile()
    client.get("/v1/instances", params={"limit": 0})
    client.post(
        "/v1/mcp-servers", json={"name": "x", "transport": "pigeon", "command": "c", "url": "http://a/"}
    )
    client.patch(profile["url"], json={"description": "d"})
    client.get("/v2/things")
    rpc(profile, "ping", extra=1)
    rpc(profile, "no.such")
    found = [(item["rule"], item["subject"]) for item in hermes_mock.violations()]
    assert found == [
        ("parameters", "listInstances"),
        ("body", "createMcpServer"),
        ("media-type", "updateProfile"),
        ("unknown-route", "GET /v2/things"),
        ("params", "ping"),
        ("unknown-method", "no.such"),
    ]
    for rule, subject in found:
        with pytest.raises(AssertionError, match=rule):
            hermes_mock.assert_no_violations()
        hermes_mock.waive(rule, subject)
    hermes_mock.assert_no_violations()


def test_frames_are_recorded_and_checked(hermes_server):
    hermes_server.script([{"approval": "rm -rf x"}])
    with connect(hermes_server.gateway_url) as socket:
        call(socket, "client.capabilities", server_requests=True)
        session = call(socket, "session.create")["result"]["session_id"]
        call(socket, "prompt.submit", session_id=session, text="go")
        while (request := json.loads(socket.recv(30))).get("method") != "approval":
            pass
        socket.send(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"choice": "no"}}))
        socket.send(json.dumps({"id": 1, "method": "ping"}))
        call(socket, "ping")
    assert [item["rule"] for item in hermes_server.violations()] == ["answer", "envelope"]
    assert {"sender": "server", "frame": request} in hermes_server.frames()


def test_coverage_counts_the_clients_calls_and_not_the_control_planes(hermes_mock):
    profile = hermes_mock.profile()
    httpx.post(f"{profile['url']}/sessions", json={})
    httpx.get(f"{hermes_mock.url}/v1/pools/none")
    rpc(profile, "ping")
    seen = {
        kind: {n: d for n, d in depths.items() if d != "untried"}
        for kind, depths in hermes_mock.coverage().items()
    }
    assert seen == {
        "operations": {"createSession": "succeeded", "getPool": "probed", "invokeHermesRpc": "succeeded"},
        "methods": {"ping": "succeeded"},
    }


def test_a_stub_may_be_a_function(mock):
    async def pong(arguments):
        return {"pong": False}

    profile = mock.profile()
    mock.stub("ping", pong)
    mock.stub(
        "listInstances", lambda given: {"items": [], "nextCursor": f"{given['limit']}/{len(mock.calls())}"}
    )
    assert httpx.get(f"{mock.url}/v1/instances?limit=7").json()["nextCursor"] == "7/1"
    assert rpc(profile, "ping")["result"] == {"pong": False}


@pytest.mark.parametrize(
    ("function", "error"), [(lambda _: {"items": 5}, InputError), (lambda _: 1 / 0, ZeroDivisionError)]
)
def test_the_failure_of_a_stub_function_reaches_the_client_and_the_test(function, error):
    with pytest.raises(error), HermesMock() as mock:
        mock.stub("listPools", function)
        status = httpx.get(f"{mock.url}/v1/pools").status_code
    assert status == 500


def test_the_typed_options_are_the_settings():
    assert MockOptions.__annotations__.keys() == {"scenario", *(field.name for field in fields(Settings))}
