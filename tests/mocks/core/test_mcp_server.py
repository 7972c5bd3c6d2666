"""The MCP endpoint that bindings and the suites' tool host share."""

import orjson
import pytest

from hermes_testkit.mocks.core.mcp_server import answer_mcp
from hermes_testkit.mocks.core.messages import Problem, Request

TOOL = {"name": "add", "inputSchema": {"type": "object"}}


async def post(frame):
    async def call_tool(tool, arguments, call_id):
        return {"called": [tool["name"], arguments, call_id]}

    request = Request("POST", "/mcp", body=orjson.dumps(frame))
    return await answer_mcp(request, {"name": "sums", "version": "1"}, [TOOL], call_tool)


async def ask(method, params):
    reply = await post({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
    assert (reply.status, reply.json()["id"]) == (200, 7)
    return reply.json()


@pytest.mark.parametrize(
    ("method", "params", "result"),
    [
        ("ping", None, {}),
        ("tools/list", {"cursor": "any"}, {"tools": [TOOL]}),
        (
            "tools/call",
            {"name": "add", "arguments": {"a": 1}, "_meta": {}},
            {"called": ["add", {"a": 1}, "7"]},
        ),
        ("tools/call", {"name": "add", "arguments": None}, {"called": ["add", {}, "7"]}),
    ],
)
async def test_results(method, params, result):
    assert (await ask(method, params))["result"] == result


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("resources/list", {}, -32601),
        ("tools/call", {"name": "subtract"}, -32601),
        ("tools/call", {"name": "add", "arguments": [1]}, -32602),
    ],
)
async def test_errors(method, params, code):
    assert (await ask(method, params))["error"]["code"] == code


async def test_a_notification_is_accepted_and_a_batch_is_not():
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert (await post(notification)).status == 202
    with pytest.raises(Problem, match="one JSON-RPC object"):
        await post([notification])
