"""The gateway really lists and calls the tools of an MCP server, and runs no stdio server."""

import sys

import pytest
from aiohttp import web

from hermes_testkit.mocks.gateway.home.mcp_client import call_tool
from tests.mocks.gateway.stories import connected
from tests.mocks.gateway.stories_state import BEE, DOCS, FLOW, SERVER, SIGN_IN, come_back_with_a_code


async def answer_mcp(request):
    """Wants a key and its own session id back. `/events` streams, and tools come in two pages."""
    message = await request.json()
    params = message.get("params", {})
    if request.headers.get("authorization") != "Bearer key":
        return web.Response(status=401)
    if message["method"] != "initialize" and request.headers.get("mcp-session-id") != "s1":
        return web.Response(status=400)
    if "id" not in message:
        return web.Response(status=202)
    if request.path == "/broken":
        return web.Response(text="<html>")
    results = {
        "initialize": {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": [{"name": "fail"}]}
        if "cursor" in params
        else {"tools": [{"name": "look-up", "description": "Find"}], "nextCursor": "2"},
        "tools/call": {
            "content": [{"type": "text", "text": f"{params.get('name')} {params.get('arguments')}"}],
            "isError": params.get("name") == "fail",
        },
    }
    reply = web.json_response(
        {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]},
        headers={"mcp-session-id": "s1"},
    )
    if request.path == "/events":
        reply.text = (
            f': hello\r\n\r\ndata: {{"method": "ping"}}\r\n\r\nevent: message\r\ndata: {reply.text}\r\n\r\n'
        )
        reply.content_type = "text/event-stream"
    return reply


@pytest.fixture
async def url():
    runner = web.ServerRunner(web.Server(answer_mcp))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    await runner.cleanup()


@pytest.fixture
async def client():
    async with connected() as client:
        yield client


def add(url, **params):
    return "mcp.servers.add", DOCS | {"config": {"url": url}, "bearer_token": "key"} | params


async def use(client, tool, profile="default"):
    return await call_tool(
        client.gateway.env, client.gateway.home.find(profile), f"mcp__docs__{tool}", {"q": 1}
    )


@pytest.mark.parametrize("path", ["/json", "/events"])
async def test_tools_are_listed_and_called(client, url, path):
    tested = await client.play(add(url + path), ("mcp.servers.test", DOCS))
    assert tested["tools"] == [
        {"name": "look-up", "description": "Find"},
        {"name": "fail", "description": ""},
    ]
    assert await use(client, "look_up") == {"result": "look-up {'q': 1}"}
    assert await use(client, "fail") == {"error": "fail {'q': 1}"}


async def test_a_failed_test_names_the_cause(client, url):
    wrong_key = await client.play(add(f"{url}/broken", bearer_token="wrong"), ("mcp.servers.test", DOCS))
    assert (wrong_key["ok"], "HTTP 401" in wrong_key["error"]) == (False, True)
    not_mcp = await client.play(
        ("mcp.servers.set_api_key", DOCS | {"value": "key"}), ("mcp.servers.test", DOCS)
    )
    assert "not JSON" in not_mcp["error"]


async def test_a_stdio_server_is_never_run(client, tmp_path):
    mark = tmp_path / "ran"
    config = {"command": sys.executable, "args": ["-c", f"open({str(mark)!r}, 'w')"]}
    await client.play(("mcp.servers.add", DOCS | {"config": config}), ("reload.mcp", {"confirm": True}))
    assert not (await client.call("mcp.servers.test", DOCS))["ok"]
    assert not mark.exists()


async def test_tools_belong_to_one_profile(client, url):
    await client.play(BEE, add(url, profile="bee"))
    assert "result" in await use(client, "look_up", "bee")
    assert "Unknown tool" in (await use(client, "look_up"))["error"]


@pytest.mark.parametrize(
    "change",
    [("mcp.servers.remove", DOCS), ("tools.configure", {"action": "disable", "names": ["docs:look-up"]})],
)
async def test_a_change_takes_effect_at_a_confirmed_reload(client, url, change):
    await client.play(add(url), ("reload.mcp", {"confirm": True}), change)
    assert (await client.call("reload.mcp"))["status"] == "confirm_required"
    assert "result" in await use(client, "look_up")
    await client.call("reload.mcp", {"confirm": True})
    assert "Unknown tool" in (await use(client, "look_up"))["error"]


async def test_a_listing_shows_no_secret(client):
    config = {"url": "http://hermes.mock/mcp", "env": {"A": "secret"}, "headers": {"X-Key": "secret"}}
    listed = await client.play(("mcp.servers.add", DOCS | {"config": config}), ("mcp.servers.list", {}))
    assert listed["servers"][0]["env"] == ["A"]
    assert "secret" not in str(listed)


async def test_oauth_takes_one_callback_with_the_right_state(client):
    forged = ("mcp.servers.oauth.callback", FLOW | {"code": "c", "state": "other"})
    assert not (await client.play(SERVER, SIGN_IN, forged))["ok"]
    assert (await client.call("mcp.servers.oauth.poll", FLOW))["status"] == "pending"
    assert (await come_back_with_a_code(client))["ok"]
    assert not (await come_back_with_a_code(client))["ok"]
    assert (await client.call("mcp.servers.list"))["servers"][0]["oauth_tokens_present"]


async def test_an_abandoned_oauth_flow_expires(client):
    await client.play(SERVER, SIGN_IN)
    await client.env.clock.advance(301)
    assert (await client.call("mcp.servers.oauth.poll", FLOW))["status"] == "error"
    assert (await client.call(*SIGN_IN))["ok"]
