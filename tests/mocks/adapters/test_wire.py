"""What real clients and servers send that a plain test does not: upgrade offers, redirects, odd JWTs."""

import http.client
import json
import socket
import time
from urllib.parse import urlsplit

import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from hermes_testkit.mocks import HermesMock, Mock
from hermes_testkit.mocks.gateway.home.mcp_client import call_tool


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("upgrade", ["h2c", "TLS/1.2"])
def test_an_offer_to_upgrade_keeps_its_body_and_its_connection(hermes_server, upgrade, chunked):
    connection = http.client.HTTPConnection(hermes_server.url.removeprefix("http://"), timeout=30)
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": upgrade, "HTTP2-Settings": "AAEAAEAA"}
    for soul in ("short", "long " * 100_000):
        body = json.dumps({"content": soul}).encode()
        connection.request("PUT", "/api/profiles/default/soul", iter([body]) if chunked else body, headers)
        assert json.load(connection.getresponse()) == {"ok": True}
        connection.request("GET", "/api/profiles/default/soul", headers=headers)
        assert json.load(connection.getresponse())["content"] == soul
    connection.close()


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_reply_leaves_in_one_piece(hermes_server, method):
    address = urlsplit(hermes_server.url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(f"{method} /v1/instances HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
        head, _, body = connection.recv(65536).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 ")
    assert body == (b'{"items":[],"nextCursor":null}' if method == "GET" else b"")


def test_a_jwt_needs_no_key_id_and_may_come_from_a_fast_clock(tmp_path):
    edwards, (first, last, stranger) = (
        ed25519.Ed25519PrivateKey.generate(),
        (ec.generate_private_key(ec.SECP256R1()) for _ in "123"),
    )
    keys = [jwt.algorithms.OKPAlgorithm.to_jwk(edwards.public_key(), as_dict=True)]
    keys += [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) for key in (first, last)]
    (tmp_path / "keys.json").write_text(
        json.dumps({"keys": [key | {"kid": str(at)} for at, key in enumerate(keys)]})
    )

    def status(key=last, kid=None, **times):
        claims = {"iss": "i", "aud": "a", "sub": "s", "tenant_id": "t"}
        claims |= {name: int(time.time()) + ahead for name, ahead in ({"exp": 900} | times).items()}
        token = jwt.encode(claims, key, "ES256", kid and {"kid": kid})
        return mock.client().get("/v1/pools", headers={"Authorization": f"Bearer {token}"}).status_code

    with HermesMock(oidc_issuer="i", oidc_audience="a", oidc_jwks=str(tmp_path / "keys.json")) as mock:
        assert [status(), status(first), status(kid="2"), status(iat=30, nbf=30)] == [200] * 4
        assert [status(stranger), status(kid="1"), status(iat=600), status(exp=-2)] == [401] * 4


class ForgetfulMcpServer:
    def __init__(self):
        self.session, self.calls, self.elsewhere = 0, [], ""

    async def answer(self, request):
        moves = {"/307": "mcp", "/308": "/mcp", "/loop": "/loop", "/away": self.elsewhere}
        if request.path in moves:
            return web.Response(
                status=308 if request.path == "/308" else 307, headers={"location": moves[request.path]}
            )
        message = await request.json()
        if message["method"] == "initialize" and "mcp-session-id" not in request.headers:
            self.session += 1
        elif request.headers.get("mcp-session-id") != str(self.session):
            return web.Response(status=404)
        if message["method"] == "tools/call":
            self.calls.append(request.headers.get("x-api-key"))
        result = {"tools": [{"name": "look"}], "content": [{"text": "found"}]}
        return web.json_response(
            {"id": message.get("id"), "result": result}, headers={"mcp-session-id": str(self.session)}
        )


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("/mcp", ["key"] * 2),
        ("/307", ["key"] * 2),
        ("/308", ["key"] * 2),
        ("/away", [None] * 2),
        ("/loop", []),
    ],
)
async def test_the_mcp_client_follows_redirects_and_outlives_its_session(path, keys):
    mcp, apps = ForgetfulMcpServer(), [web.Application(), web.Application()]
    for app in apps:
        app.router.add_post("/{path}", mcp.answer)
    async with Server(apps[0]) as here, Server(apps[1]) as there, Mock() as mock:
        mcp.elsewhere, profile = str(there.make_url("/mcp")), mock.gateway.home.default
        profile.config.set(
            "mcp_servers.docs", {"url": str(here.make_url(path)), "headers": {"x-api-key": "key"}}
        )
        for _ in range(2):
            assert (await call_tool(mock.env, profile, "mcp__docs__look", {}) == {"result": "found"}) == bool(
                keys
            )
            mcp.session += 1  # as after a restart
    assert mcp.calls == keys
