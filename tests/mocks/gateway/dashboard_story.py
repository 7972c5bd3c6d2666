"""What a phone client does on first use. It must hold on the mock and on real Hermes alike."""

import json
from base64 import urlsafe_b64encode
from hashlib import sha256

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hermes_testkit.mocks.adapters.gateway_client import BlockingClient

USER, PASSWORD = "ann", "open:sesame"
LOGIN = {"provider": "basic", "username": USER, "password": PASSWORD}


def socket_of(http, query="", **options):
    return connect(f"ws{str(http.base_url).rstrip('/')[4:]}/api/ws{query}", open_timeout=60, **options)


def ticket(http, **options):
    return http.post("/api/auth/ws-ticket", **options).json()["ticket"]


def is_admitted(http, query="", **options):
    try:
        with socket_of(http, query, **options) as socket:
            return json.loads(socket.recv(timeout=60))["params"]["type"] == "gateway.ready"
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 403
        return False


def log_in_and_fetch_tickets(http):
    assert http.get("/api/status").json()["auth_required"] is True
    assert [item["name"] for item in http.get("/api/auth/providers").json()["providers"]] == ["basic"]
    refused = http.post("/api/auth/ws-ticket")
    assert (refused.status_code, refused.json()) == (
        401,
        {"error": "unauthenticated", "detail": "Unauthorized", "reason": "no_cookie", "login_url": "/login"},
    )
    for change, status in [({"password": "x"}, 401), ({"provider": "x"}, 404), ({"username": None}, 422)]:
        assert http.post("/auth/password-login", json=LOGIN | change).status_code == status
    assert not http.cookies

    assert http.post("/auth/password-login", json=LOGIN).json() == {"ok": True, "next": "/"}
    assert set(http.cookies) == {"hermes_session_at", "hermes_session_rt", "hermes_session_provider"}
    del http.cookies["hermes_session_at"]  # as when it expires
    assert http.get("/api/auth/me").json()["user_id"] == USER
    assert "hermes_session_at" in http.cookies

    once = f"?ticket={ticket(http)}"
    assert [is_admitted(http, query) for query in (once, once, "", "?token=x")] == [True, False, False, False]
    with socket_of(
        http, subprotocols=["hermes-gateway-v1", f"hermes-gateway-ticket.{ticket(http)}"]
    ) as socket:
        assert socket.subprotocol == "hermes-gateway-v1"
    for origin in ("http://localhost:5173", "file://", "tauri://localhost", "null", "https://site.example"):
        assert is_admitted(http, f"?ticket={ticket(http)}", origin=origin) == ("example" not in origin), (
            origin
        )

    assert http.post("/auth/logout").headers["location"] == "/login"
    assert http.get("/api/auth/me").status_code == 401


def log_in_as_a_native_app(http):
    verifier = "v" * 43
    challenge = urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")
    asked = {"code_challenge": challenge, "code_challenge_method": "S256", "state": "s1"}
    start = "/auth/native/authorize"
    assert http.get(start, params=asked | {"redirect_uri": "http://site.example/"}).status_code == 400
    assert http.get(start, params=asked | {"redirect_uri": "http://127.0.0.1:5/cb"}).status_code == 302
    back = httpx.URL(http.post("/auth/password-login", json=LOGIN).json()["next"])
    assert (back.path, back.params["state"], dict(http.cookies)) == ("/cb", "s1", {})

    proof = {"code": back.params["code"], "code_verifier": verifier}
    tokens = http.post("/auth/native/token", json=proof).json()
    assert http.post("/auth/native/token", json=proof).status_code == 400
    assert (
        http.post("/auth/native/refresh", json={"refresh_token": tokens["access_token"]}).status_code == 401
    )
    tokens = http.post("/auth/native/refresh", json={"refresh_token": tokens["refresh_token"]}).json()
    bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
    assert is_admitted(http, f"?ticket={ticket(http, headers=bearer)}")
    assert (
        http.get("/api/auth/me", headers={"Authorization": "Bearer x"}).json()["error"] == "session_expired"
    )


def take_a_turn(http):
    """Log in and play a turn with one tool call. Returns the id of the stored session."""
    http.post("/auth/password-login", json=LOGIN).raise_for_status()
    script = [
        {"tool": "terminal", "arguments": {"command": "echo hi"}, "result": {"output": "hi"}},
        "Marvellous!",
    ]
    with socket_of(http, f"?ticket={ticket(http)}") as socket:
        gateway = BlockingClient(socket, timeout=120)
        session = gateway.call("session.create")
        gateway.call("prompt.submit", session_id=session["session_id"], text=f"@script {json.dumps(script)}")
        assert gateway.event("message.complete")["payload"]["text"] == "Marvellous!"
    return session["stored_session_id"]


def read_a_turn_as_history(http):
    id = take_a_turn(http)
    path = f"/api/sessions/{id}"
    newest = http.get("/api/sessions").json()["sessions"][0]
    assert (newest["id"], newest["message_count"], newest["tool_call_count"]) == (id, 4, 1)
    asked, calling, tool, answer = rows = http.get(f"{path}/messages").json()["messages"]
    assert [row["role"] for row in rows] == ["user", "assistant", "tool", "assistant"]
    assert (asked["content"][:7], answer["content"]) == ("@script", "Marvellous!")
    (call,) = calling["tool_calls"]
    assert (call["id"], json.loads(call["function"]["arguments"])) == (
        tool["tool_call_id"],
        {"command": "echo hi"},
    )
    assert json.loads(tool["content"])["output"] == "hi"
    for query, page in [
        ("limit=2&offset=1", rows[1:3]),
        ("limit=3&order=latest", rows[1:]),
        ("offset=1", rows[:3]),
    ]:
        assert http.get(f"{path}/messages?{query}").json()["messages"] == page
    for query, status in [("limit=x", 422), ("limit=101", 422), ("order=x", 400), ("profile=nobody", 404)]:
        assert http.get(f"/api/sessions?{query}").status_code == status

    def listed(query):
        return id in [row["id"] for row in http.get(f"/api/sessions?{query}").json()["sessions"]]

    hits = http.get("/api/sessions/search?q=marvel").json()["results"]
    assert ">>>Marvellous<<<" in next(hit["snippet"] for hit in hits if hit["id"] == id)
    change = {"title": "Put away", "archived": True}
    assert http.patch(path, json=change).json() == {"ok": True} | change
    assert [listed(query) for query in ("", "archived=only", "archived=only&source=cli")] == [
        False,
        True,
        False,
    ]
    assert http.patch(path, json={"title": ""}).json() == {"ok": True, "title": ""}
    assert [http.delete(path).json() for _ in "12"] == [{"ok": True}, {"ok": True, "already_absent": True}]
    assert http.get(f"{path}/messages").status_code == 404


def change_settings_on_one_side_and_read_the_other(http):
    http.post("/auth/password-login", json=LOGIN).raise_for_status()
    with socket_of(http, f"?ticket={ticket(http)}") as socket:
        gateway = BlockingClient(socket, timeout=120)
        assert http.post("/api/profiles", json={"name": "work"}).json()["name"] == "work"
        assert http.post("/api/profiles", json={"name": "work"}).status_code == 400
        http.put("/api/profiles/work/soul", json={"content": "Be brief."}).raise_for_status()
        assert gateway.call("profiles.describe", name="work")["soul"] == "Be brief."

        http.params = {"profile": "work"}
        http.put("/api/config", json={"config": {"display": {"busy_input_mode": "queue"}}}).raise_for_status()
        assert gateway.call("config.get", key="busy", profile="work")["value"] == "queue"
        assert "busy_input_mode: queue" in http.get("/api/config/raw").json()["yaml"]
        http.put("/api/env", json={"key": "MY_KEY", "value": "0123456789abcdef"}).raise_for_status()
        assert http.get("/api/env").json()["MY_KEY"]["redacted_value"] == "0123...cdef"
        http.put("/api/tools/toolsets/memory", json={"enabled": False}).raise_for_status()
        assert {row["name"]: row["enabled"] for row in http.get("/api/tools/toolsets").json()}[
            "memory"
        ] is False
        chosen = {"provider": "custom", "model": "small"}
        http.post("/api/model/set", json=chosen | {"scope": "auxiliary", "task": "vision"}).raise_for_status()
        assert http.get("/api/model/auxiliary").json()["tasks"][0].items() >= chosen.items()

        job = gateway.call(
            "cron.manage", action="add", name="n", schedule="every 2h", prompt="Hi", profile="work"
        )
        (row,) = http.get("/api/cron/jobs").json()
        assert (row["id"], row["prompt"], row["schedule"]["kind"]) == (job["job_id"], "Hi", "interval")
        gateway.call("mcp.servers.add", name="docs", config={"url": "http://127.0.0.1:1/"}, profile="work")
        assert [row["transport"] for row in http.get("/api/mcp/servers").json()["servers"]] == ["http"]


STORIES = pytest.mark.parametrize(
    "story",
    [
        log_in_and_fetch_tickets,
        log_in_as_a_native_app,
        read_a_turn_as_history,
        change_settings_on_one_side_and_read_the_other,
    ],
)
