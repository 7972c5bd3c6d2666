import asyncio
import subprocess
import sys

import httpx
import pytest
import respx

from hermes_testkit.mocks import HermesMock, HermesServer


def test_any_sync_client_reaches_the_mock(hermes_mock):
    instance = hermes_mock.instance("demo")
    assert [item["id"] for item in httpx.get(f"{hermes_mock.url}/v1/instances").json()["items"]] == [
        instance["id"]
    ]


async def test_any_async_client_reaches_the_mock(hermes_mock):
    instance = hermes_mock.instance()
    async with httpx.AsyncClient() as client:
        replies = await asyncio.gather(*(client.get(instance["url"]) for _ in range(20)))
    assert {reply.json()["status"] for reply in replies} == {"ready"}


@pytest.mark.parametrize("round", [1, 2])
def test_each_test_gets_a_fresh_mock(hermes_mock, round):
    assert hermes_mock.client().get("/v1/instances").json()["items"] == []
    hermes_mock.instance()


def test_two_mocks_share_nothing():
    with HermesMock() as first, HermesMock() as second:
        first.instance()
        counts = [len(httpx.get(f"{mock.url}/v1/instances").json()["items"]) for mock in (first, second)]
    assert counts == [1, 0]


def test_a_closed_mock_refuses_connections():
    with HermesMock() as mock:
        client = httpx.Client(transport=mock.transport)
    with pytest.raises(httpx.ConnectError):
        client.get(f"{mock.url}/v1/pools")


def test_other_hosts_are_left_alone(hermes_mock, hermes_server):
    hermes_server.instance("real")
    assert httpx.get(f"{hermes_server.url}/v1/instances").json()["items"][0]["name"] == "real"
    assert hermes_mock.calls() == []


def test_the_users_routes_live_beside_ours(hermes_mock, respx_mock):
    respx_mock.get("https://other.example/x").respond(418)
    assert httpx.get("https://other.example/x").status_code == 418
    assert httpx.get(f"{hermes_mock.url}/v1/pools").json() == {"items": []}
    with pytest.raises(AssertionError, match="not mocked"):
        httpx.get("https://other.example/unknown")


def test_a_lax_router_never_answers_for_the_mock():
    with respx.mock(assert_all_mocked=False), HermesMock() as mock:
        reply = httpx.get(f"{mock.url}/v1/nothing")
    assert (reply.status_code, reply.headers["content-type"]) == (404, "application/problem+json")


def test_a_clients_own_transport_wrapper_still_runs(hermes_mock):
    seen = []

    class Logging(httpx.HTTPTransport):
        def handle_request(self, request):
            response = super().handle_request(request)
            seen.append(response.status_code)
            return response

    httpx.Client(transport=Logging()).get(f"{hermes_mock.url}/v1/pools")
    assert seen == [200]


@pytest.mark.parametrize("kind", [HermesMock, HermesServer])
def test_streams_arrive_while_they_are_open(kind):
    with kind() as mock:
        session = mock.session()
        with httpx.stream("GET", f"{session['url']}/events") as stream:
            lines = stream.iter_lines()
            for text in ("first-mark", "second-mark"):
                mock.emit("message.delta", {"text": text}, session_id=session["id"])
                assert any(text in line for line in lines)


async def test_async_streams_arrive_while_they_are_open(hermes_mock):
    session = hermes_mock.session()
    async with httpx.AsyncClient() as client, client.stream("GET", f"{session['url']}/events") as stream:
        hermes_mock.emit("message.delta", {"text": "a-mark"}, session_id=session["id"])
        lines = stream.aiter_lines()
        while "a-mark" not in (line := await anext(lines)):
            pass
    assert line.startswith("data:")


def test_a_server_closes_quietly_with_calls_in_flight(caplog):
    with HermesServer() as server:
        server.fault("listPools", delay=3600)
        with pytest.raises(httpx.ReadTimeout):
            httpx.get(f"{server.url}/v1/pools", timeout=httpx.Timeout(30, read=0.2))
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_loading_the_plugin_imports_nothing_heavy():
    code = "import sys, hermes_testkit.mocks.pytest_plugin; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"httpx", "respx", "jsonschema_rs", "uvicorn", "msgspec", "hermes_testkit.mocks.mock"}
