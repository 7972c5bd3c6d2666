"""The routes beside the contracts, and what stays closed to a caller without a token."""

import re

import pytest

from hermes_testkit.mocks.core.messages import Request
from hermes_testkit.mocks.core.routing import ROUTES, SOCKET
from tests.mocks.control_plane.helpers import Client, client

TOKENS = {"token": ("local", "local-user")}
OPEN = {"/health/live", "/health/ready", "/openapi.json", "/docs", "/api/health", "/api/status"}
OPEN |= {
    "/",
    "/login",
    "/api/dashboard/plugins",
    "/api/model/info",
    "/api/config/defaults",
    "/api/config/schema",
}
BUNDLE = {
    "name": "tools",
    "transport": "callback",
    "callback": {"url": "http://hermes.mock/v1/tool-calls"},
    "tools": [{"name": "add", "description": "Adds", "inputSchema": {"type": "object"}}],
}


async def bound(api):
    job = await api.provision()
    ids = {"instanceId": job["instanceId"], "profileId": job["profileId"]}
    bundle = await api("createToolBundle", BUNDLE)
    await api("createToolBinding", {"bundleId": bundle["id"], "scope": {"level": "profile", **ids}})
    return {"level": "profile", **ids}


async def test_only_health_and_descriptions_need_no_token():
    async with client(tokens=TOKENS) as api:
        routes = [*ROUTES, *((item.method, item.path) for item in api.mock.env.contracts.operations.values())]
        statuses = {
            path: (await api.mock.handle(Request(method, re.sub(r"\{.*?\}", "x", path)))).status
            for method, path in routes
            if method not in (SOCKET, "OPTIONS") and not path.startswith(("/auth/", "/api/auth/providers"))
        }
    unrefused = {path: status for path, status in statuses.items() if status != 401}
    assert unrefused == dict.fromkeys(OPEN, 200) | {"/internal/mcp/{bindingId}": 404}


async def test_the_seed_gives_ids_but_no_secrets():
    async def run():
        async with client(tokens=TOKENS) as anonymous:
            api = Client(anonymous.mock, authorization="Bearer token")
            ids = await bound(api)
            gateway = api.mock.plane.providers["process"].gateway(ids["instanceId"])
            [server] = gateway.home.default.mcp_servers.values()
            return ids, {gateway.token, server["headers"]["Authorization"]}

    (first_ids, first_secrets), (second_ids, second_secrets) = await run(), await run()
    assert first_ids == second_ids
    assert first_secrets.isdisjoint(second_secrets)


async def test_the_bearer_prefix_is_case_sensitive():
    async with client(tokens=TOKENS) as api:
        assert (await api.send("listPools", headers={"authorization": "bearer token"})).status == 401


async def test_the_mock_describes_every_route_of_its_contracts(api):
    document = (await api.mock.handle(Request("GET", "/openapi.json"))).json()
    page = (await api.mock.handle(Request("GET", "/docs"))).content.decode()
    for item in api.mock.env.contracts.operations.values():
        assert document["paths"][item.path][item.method.lower()]["operationId"] in (item.id, *item.twins)
        assert item.id in page


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
async def test_a_trailing_slash_redirects_to_a_known_route(like):
    async with client(like=like) as api:
        moved = await api.mock.handle(Request("GET", "/v1/instances/", "limit=1"))
        assert (moved.status, moved.headers["location"]) == (307, "/v1/instances?limit=1")
        assert (await api.mock.handle(Request("GET", "/v1/nothing/"))).status == 404
        assert (await api.mock.handle(Request("POST", "/v1/cloud/invoke"))).status == 503


async def test_a_callback_to_the_mock_itself_ends(api):
    call = {"callId": "1", "tool": "add", "arguments": {}, "target": await bound(api)}
    response = await api.send("executeToolCall", call)
    assert (response.status, response.data["detail"]) == (502, "The tool host answered HTTP 422")


async def test_a_bundle_that_names_no_server_is_refused_and_not_called_missing(api):
    bundle = await api("createToolBundle", BUNDLE)
    broken = {"name": "tools", "transport": "mcp", "mcpServerId": "unknown"}
    assert await api.refusal("replaceToolBundle", broken, bundleId=bundle["id"]) == (
        422,
        "Unknown MCP server",
    )
    assert await api("getToolBundle", bundleId=bundle["id"]) == bundle
