"""What a phone client does on first use. It must hold on the mock and on real Hermes alike."""

import json
from base64 import urlsafe_b64encode
from hashlib import sha256

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

USER, PASSWORD = "ann", "open:sesame"
LOGIN = {"provider": "basic", "username": USER, "password": PASSWORD}


def socket_of(http, query="", **options):
    return connect(f"ws{str(http.base_url).rstrip('/')[4:]}/api/ws{query}", open_timeout=60, **options)


def ticket(http, **options):
    return http.post("/api/auth/ws-ticket", **options).json()["ticket"]


def until(socket, wanted):
    while not wanted(frame := json.loads(socket.recv(timeout=120))):
        pass
    return frame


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


STORIES = pytest.mark.parametrize("story", [log_in_and_fetch_tickets, log_in_as_a_native_app])
