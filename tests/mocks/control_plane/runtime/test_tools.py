"""Bindings, callbacks and MCP server actions."""

import hmac

import httpx
import pytest

from hermes_testkit.mocks.core.messages import Response
from tests.mocks.control_plane.runtime.sdk import script, tool_host, tool_step


def tool_call(agent, tool="multiply"):
    return {"callId": "c1", "tool": tool, "arguments": {"a": 2, "b": 3}, "target": agent.scope}


async def test_a_callback_is_signed(sdk, agent, host):
    await agent.add_tools(host, {"secretRef": "hook"})
    assert (await sdk.post("/v1/tool-calls", tool_call(agent)))["structuredContent"] == {"result": 6}
    (request,) = host.requests
    assert request.json() == tool_call(agent)
    assert request.bearer == "hook-secret"
    expected = hmac.new(b"hook-secret", request.body, "sha256").hexdigest()
    assert request.headers["x-hermes-signature"] == f"sha256={expected}"


@pytest.mark.parametrize(("like", "winner"), [("contract", 5), ("edith-0.4", 6)])
async def test_priority(sdk, agent, host, winner):
    await agent.add_tools(host)
    async with tool_host(multiply=lambda a, b: a + b) as preferred:
        await agent.add_tools(preferred, priority=1)
        assert (await sdk.post("/v1/tool-calls", tool_call(agent)))["structuredContent"] == {"result": winner}


async def test_only_enabled_tools_of_the_target_are_called(sdk, agent, host):
    await agent.add_tools(host, enabledTools=["other"])
    await (await agent.sibling("second")).add_tools(host)
    assert await sdk.refusal("POST", "/v1/tool-calls", tool_call(agent)) == (404, "Tool not found")


@pytest.mark.parametrize("reply", [Response(500), Response(200, {"callId": "c1"}), Response(200, raw=b"<p>")])
async def test_a_failing_host_is_tried_once(sdk, agent, reply):
    async with tool_host(multiply=lambda a, b: reply) as host:
        binding = await agent.add_tools(host)
        assert (await sdk.refusal("POST", "/v1/tool-calls", tool_call(agent)))[0] == 502
        turn = await agent.run(await agent.new_session(), script(tool_step(binding, "multiply", a=1, b=1)))
        assert (turn["status"], len(host.requests)) == ("completed", 2)


async def test_the_mcp_endpoint_needs_the_bindings_secret(sdk, agent, host):
    binding = await agent.add_tools(host)
    config = agent.gateway.home.find("main").mcp_servers[binding["nativeServerName"]]
    assert config["headers"]["Authorization"].removeprefix("Bearer ") not in str(binding)

    async def status(headers):
        frame = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return (await sdk.http.post(config["url"], json=frame, headers=headers)).status_code

    assert [await status({}), await status(config["headers"])] == [401, 200]
    await sdk.delete(f"/v1/tool-bundles/{binding['bundleId']}")
    assert await status(config["headers"]) == 410
    await sdk.delete(f"/v1/tool-bindings/{binding['id']}")
    assert await status(config["headers"]) == 404


@pytest.mark.parametrize(("decision", "calls"), [("deny", 0), ("allow_once", 1), ("allow_session", 2)])
async def test_an_approval_policy_holds_the_callback(sdk, agent, host, decision, calls):
    step = tool_step(await agent.add_tools(host, approvalPolicy="always"), "multiply", a=1, b=2)
    session = await agent.new_session()
    turn = await agent.start(session, script(step))
    asked = (await agent.wait(turn))["pendingToolCall"]
    assert (asked["arguments"], host.requests) == ({"a": 1, "b": 2}, [])
    await sdk.post(
        f"{turn}/actions", {"type": "approval", "requestId": asked["requestId"], "decision": decision}
    )
    assert (await agent.wait(turn))["status"] == "completed"
    again = await agent.run(session, script(step))
    assert again["status"] == ("completed" if decision == "allow_session" else "waiting_for_approval")
    assert len(host.requests) == calls


async def bound_server(sdk, agent, **server):
    server = await sdk.post("/v1/mcp-servers", {"name": "words", "transport": "streamable_http"} | server)
    bundle = await sdk.post(
        "/v1/tool-bundles", {"name": "words", "transport": "mcp", "mcpServerId": server["id"]}
    )
    await sdk.post("/v1/tool-bindings", {"bundleId": bundle["id"], "scope": agent.scope})
    return f"/v1/mcp-servers/{server['id']}", bundle["id"]


async def test_mcp_server_test_and_reload(sdk, agent, host):
    name = (await agent.add_tools(host))["nativeServerName"]
    config = agent.gateway.home.find("main").mcp_servers[name]
    server, bundle_id = await bound_server(sdk, agent, url=config["url"], headers=config["headers"])
    assert (await sdk.post(f"{server}/actions", {"type": "test"}))["status"] == "ready"
    assert [tool["name"] for tool in (await sdk.get(server))["discoveredTools"]] == ["multiply"]
    second = await sdk.post("/v1/tool-bindings", {"bundleId": bundle_id, "scope": agent.scope})
    assert await sdk.refusal("POST", f"{server}/actions", {"type": "reload"}) == (409, "MCP target required")
    assert await sdk.post(f"{server}/actions", {"type": "reload", "bindingId": second["id"]}) is None


async def test_mcp_oauth(sdk, agent):
    server, _ = await bound_server(sdk, agent, url=f"{sdk.mock.env.url}/absent", auth="oauth")
    actions = f"{server}/actions"
    assert await sdk.refusal("POST", actions, {"type": "poll_oauth"}) == (422, "OAuth flow required")
    begun = await sdk.post(actions, {"type": "begin_oauth"})
    assert begun["status"] == "needs_auth"
    assert await sdk.refusal("POST", actions, {"type": "begin_oauth"}) == (409, "OAuth flow in progress")
    flow = {"sessionId": begun["result"]["session_id"]}
    state = httpx.URL(begun["result"]["auth_url"]).params["state"]
    await sdk.post(actions, {"type": "complete_oauth", "code": "c", "state": state} | flow)
    assert (await sdk.post(actions, {"type": "poll_oauth"} | flow))["status"] == "ready"
