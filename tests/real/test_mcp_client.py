"""The mock's MCP client works with a server built on the official SDK, and reports it as Hermes does."""

import asyncio
import socket
import subprocess

import pytest

import lab.hermes
from hermes_testkit.mocks.gateway.home.mcp_client import call_tool
from lab.waiting import free_port, wait_for
from tests.mocks.gateway.stories import connected
from tests.real.side_by_side import side_by_side

SERVER = """
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")

@server.tool(description="Add two numbers")
def add(a: int, b: int) -> int:
    return a + b

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def add_server():
    """The call that registers the running server."""
    port = free_port()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([lab.hermes.venv() / "bin" / "python", "-c", SERVER, str(port)]) as process:
        try:
            wait_for("the MCP server", is_listening)
            yield "mcp.servers.add", {"name": "my-sums", "config": {"url": f"http://127.0.0.1:{port}/mcp"}}
        finally:
            process.kill()


async def test_a_tool_is_called(add_server):
    async with connected() as client:
        await client.play(add_server)
        gateway = client.gateway
        answer = await call_tool(gateway.env, gateway.home.default, "mcp__my_sums__add", {"a": 2, "b": 3})
    assert answer == {"result": "5"}


async def test_both_gateways_report_the_same_server(add_server, start_hermes):
    async def report(caller):
        await caller.request(*add_server)
        tested = await caller.request("mcp.servers.test", {"name": "my-sums"})
        await caller.request("reload.mcp", {"confirm": True})
        [row] = (await caller.request("mcp.servers.status", {}))["result"]["servers"]
        # Hermes counts tools of its own for the server's prompts and resources.
        return tested["result"], row | {"tools": row["tools"] > 0}

    async with side_by_side(start_hermes) as callers:
        real, mock = await asyncio.gather(*map(report, callers))
    assert mock == real
    assert real[1]["status"] == "connected"
