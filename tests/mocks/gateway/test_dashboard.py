"""The dashboard: its login, the web pages that may use it, and its routes."""

import asyncio

import httpx
import pytest

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import Settings
from hermes_testkit.mocks.adapters.hermes_command import StandIn
from hermes_testkit.mocks.adapters.server import address, bind, listening
from hermes_testkit.mocks.gateway import RpcError
from tests.mocks.gateway.dashboard_story import (
    LOGIN,
    PASSWORD,
    STORIES,
    USER,
    is_admitted,
    log_in_and_fetch_tickets,
    ticket,
)

behind_login = pytest.mark.hermes(login=(USER, PASSWORD))


@STORIES
@behind_login
def test_a_story_that_also_holds_on_hermes(hermes_server, story):
    story(hermes_server.client())
    hermes_server.assert_no_violations()
    assert PASSWORD not in hermes_server.client().get("/__mock__/calls").text


@behind_login
def test_tickets_cookies_and_attempts_follow_the_clock(hermes_server):
    http = hermes_server.client()
    assert [http.post("/auth/password-login", json=LOGIN).status_code for _ in range(11)] == [200] * 10 + [
        429
    ]
    late = ticket(http)
    hermes_server.advance(61)
    assert not is_admitted(http, f"?ticket={late}")
    assert http.post("/auth/password-login", json=LOGIN).status_code == 200
    hermes_server.advance(13 * 3600)
    assert "hermes_session_at" in http.get("/api/auth/me").cookies
    hermes_server.advance(31 * 24 * 3600)
    assert http.get("/api/auth/me").json()["error"] == "session_expired"
    assert not http.cookies


@behind_login
def test_a_restart_ends_the_login(hermes_server):
    http = hermes_server.client()
    http.post("/auth/password-login", json=LOGIN).raise_for_status()
    hermes_server.restart_gateway()
    assert http.get("/api/auth/me").status_code == 401


@pytest.mark.hermes(allow_origins=["HTTPS://App.example:443/"])
@pytest.mark.parametrize("prefix", ["", "/__mock__/w/one"])
@pytest.mark.parametrize(
    ("origin", "answered", "readable"),
    [
        ("http://localhost:5173", True, True),
        ("https://app.example", True, True),
        ("tauri://localhost", True, False),
        ("file://", True, False),
        ("null", False, False),
        ("http://localhost.site.example", False, False),
    ],
)
def test_pages_reach_the_gateway_and_nothing_else(hermes_server, prefix, origin, answered, readable):
    http = hermes_server.client(base_url=hermes_server.url + prefix, headers={"Origin": origin})
    assert is_admitted(http, origin=origin) == answered
    reply = http.get("/api/status")
    assert (reply.is_success, "access-control-allow-origin" in reply.headers) == (answered, readable)
    asking = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "authorization"}
    allowed = http.options("/api/credentials/pool", headers=asking).headers
    assert (allowed.get("access-control-allow-headers") == "authorization") == readable
    for path in ("/__mock__/reset", "/v1/instances", "/v1/chat/completions"):
        assert http.post(path).status_code == 403


def test_a_page_cannot_load_a_control_as_an_image(hermes_mock):
    assert (
        hermes_mock.client().get("/__mock__/calls", headers={"Sec-Fetch-Site": "cross-site"}).status_code
        == 403
    )


@pytest.mark.hermes(tokens={"secret": ("t", "s")})
def test_the_front_page_keeps_a_token_secret(hermes_mock):
    assert "TOKEN" not in hermes_mock.client().get("/").text


@pytest.mark.parametrize(
    "given",
    [{"login": ("ann", "")}, {"login": "ab"}, {"allow_origins": ["*"]}, {"allow_origins": ["http://a/b"]}],
)
def test_unusable_settings_are_refused(given):
    with pytest.raises(InputError, match=r"login|origin"):
        Settings(**given)


def test_the_stand_in_for_hermes_serve_takes_the_login_from_its_variables(tmp_path):
    given = {"HERMES_DASHBOARD_BASIC_AUTH_USERNAME": USER, "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD": PASSWORD}
    standin = StandIn(given | {"HERMES_HOME": str(tmp_path)})

    async def serve_a_story():
        with bind("127.0.0.1", 0) as listener, httpx.Client(base_url=address(listener)) as http:
            async with standin.mock, listening(standin, listener):
                await asyncio.to_thread(log_in_and_fetch_tickets, http)

    asyncio.run(serve_a_story())


def test_the_blocking_client_answers_requests_and_names_what_it_missed(hermes_server):
    hermes_server.script([{"approval": "rm -rf build"}, "Done."])
    gateway = hermes_server.connect()
    gateway.call("prompt.submit", session_id=gateway.call("session.create")["session_id"], text="Hi")
    assert gateway.answer("approval", choice="deny")["command"] == "rm -rf build"
    assert gateway.event("message.complete")["payload"]["text"] == "Done."
    assert gateway.event("tool.complete")["payload"]["result"]["status"] == "blocked"  # which came earlier
    with pytest.raises(RpcError, match="unknown method"):
        gateway.call("no.such")
    gateway.timeout = 0
    with pytest.raises(TimeoutError, match=r"no mesage\.start event .* message\.start"):
        gateway.event("mesage.start")


def test_routes_follow_a_branch_a_model_change_and_deletions(hermes_server):
    http, gateway = hermes_server.client(), hermes_server.connect()
    chosen = {"provider": "custom", "model": "other"}
    http.post("/api/model/set", json=chosen | {"scope": "main"}).raise_for_status()
    assert http.get("/api/model/info").json().items() >= chosen.items()
    first = gateway.call("session.create")
    gateway.call("prompt.submit", session_id=first["session_id"], text="Hi")
    used = gateway.event("message.complete")["payload"]["usage"]
    (model,) = http.get("/api/analytics/models").json()["models"]
    assert (model["model"], model["input_tokens"], model["api_calls"]) == ("other", used["input"], 1)

    ids = [
        first["stored_session_id"],
        gateway.call("session.branch", session_id=first["session_id"])["stored_session_id"],
    ]
    assert http.get(f"/api/sessions/{ids[0]}/latest-descendant").json()["path"] == ids
    http.patch(f"/api/sessions/{ids[0]}", json={"pinned": True}).raise_for_status()
    assert [row["id"] for row in http.get("/api/sessions?limit=1").json()["sessions"]] == ids[::-1]
    assert http.delete("/api/sessions/empty").json()["deleted"] == 0
    assert http.post("/api/sessions/bulk-delete", json={"ids": [*ids, *ids, "x"]}).json()["deleted"] == 2
    assert gateway.call("session.list")["sessions"] == []
