"""What a check can reach: the target's documented members, and nothing that sends without the guard."""

import ast
from contextlib import aclosing
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hermes_testkit import conformance
from hermes_testkit.conformance.clients.gateway import GatewayClient
from hermes_testkit.conformance.clients.link import TargetLink
from hermes_testkit.conformance.clients.transport import Transport, UpgradeRefused
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.open_target import open_target

UNGUARDED = (
    TargetLink,
    Transport,
    aiohttp.ClientSession,
    aiohttp.ClientResponse,
    aiohttp.ClientWebSocketResponse,
)
WAYS_OUT = {"link", "link_of", "_link", "transport", "_transport", "_socket", "open_relay"}
LIBRARIES = {"aiohttp", "httpx", "websockets"}
ROOT = Path(conformance.__file__).parent


def reachable(*roots):
    """Every object that public attributes lead to."""
    seen, waiting = {}, list(roots)
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list | tuple | set):
            waiting += value
        elif type(value).__module__.startswith(conformance.__name__):
            waiting += [item for name, item in getattr(value, "__dict__", {}).items() if name[0] != "_"]
    return list(seen.values())


async def test_no_public_attribute_leads_to_the_transport():
    async with open_target(Options()) as target:
        gateway = GatewayClient(target, url=target.state.gateway_url)
        async with gateway.connect() as connection:
            replies = await connection.call("ping"), await target.http.call("listPools")
            found = reachable(target, target.anonymous, connection, *replies)
    assert any(value is target.state.guard for value in found)
    assert [value for value in found if isinstance(value, UNGUARDED)] == []


def ways_out(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from {alias.name.partition(".")[0] for alias in node.names} & LIBRARIES
        elif isinstance(node, ast.ImportFrom):
            parts = {*(node.module or "").split("."), *(alias.name for alias in node.names)}
            if not parts & {"web"}:  # aiohttp's server
                yield from parts & (WAYS_OUT if "clients" in parts else LIBRARIES)
        elif isinstance(node, ast.Attribute) and node.attr[0] == "_":
            yield from {node.attr} & WAYS_OUT


def test_no_check_imports_a_way_round_the_guard():
    files = [
        file for folder in ("suites", "resources", "generation") for file in (ROOT / folder).rglob("*.py")
    ]
    found = {file.name: ways for file in files if (ways := set(ways_out(file)))}
    assert found == {"open_target.py": {"link_of"}}


async def test_a_redirected_upgrade_is_not_followed():
    asked = []

    async def redirect(request):
        asked.append(request.path)
        raise web.HTTPFound("/elsewhere")

    async with RawTestServer(redirect) as server, aclosing(Transport(5)) as transport:
        with pytest.raises(UpgradeRefused) as refusal:
            await transport.open_socket(str(server.make_url("/ws")), {})
    assert (refusal.value.status, asked) == (302, ["/ws"])
