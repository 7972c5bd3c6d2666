"""The mixes of requests, and sending them."""

import asyncio
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import aiohttp
import httpx

from lab import LabError

CONNECTIONS = 16
Request = tuple[str, str, Any]
OWNER = {"tenantId": "local", "subjectId": "local-user"}
BUNDLE = {
    "name": "tools",
    "transport": "callback",
    "callback": {"url": "http://127.0.0.1:9/call"},
    "tools": [{"name": "add", "description": "Adds", "inputSchema": {"type": "object"}}],
}
_SCRIPT = """
local mix, count = {%s}, 0
request = function()
  count = count + 1
  local item = mix[count %% #mix + 1]
  local headers = {["Content-Type"] = item[3], ["Idempotency-Key"] = "key-%d-" .. count}
  return wrk.format(item[1], item[2], headers, item[4])
end
"""


def http_mix(url: str, adding: bool = True) -> list[Request]:
    """Reads and writes of objects made here on our mock. Without `adding`, none makes a new one."""
    with httpx.Client(base_url=url) as client:
        session = client.post("/__mock__/session").json()["url"].removeprefix(url)
        profile = session.partition("/sessions")[0]
        instance = profile.partition("/profiles")[0]
        turn = client.post(f"{session}/turns", json={"content": "Hi"}).json()["id"]
        template = {"name": "pool", "template": {"runtime": {"kind": "process"}}, "minimumSize": 2}
        pool = "/v1/pools/" + client.post("/v1/pools", json=template).json()["id"]
        bundle = "/v1/tool-bundles/" + client.post("/v1/tool-bundles", json=BUNDLE).json()["id"]
    reads = ["/v1/instances", instance, f"{instance}/connection", f"{instance}/profiles", profile]
    reads += [f"{profile}/sessions", f"{session}/turns/{turn}", pool, bundle]
    writes: list[Request] = [
        ("PUT", bundle, BUNDLE),
        ("PATCH", pool, {"strategy": "random"}),
        ("PATCH", profile, {"description": "Changed"}),
    ]
    additions: list[Request] = [
        (
            "POST",
            "/v1/image-recipes",
            {"owner": OWNER, "name": "r", "baseImage": "nousresearch/hermes-agent"},
        ),
        ("POST", "/v1/mcp-servers", {"name": "m", "transport": "sse", "url": "http://127.0.0.1:9/mcp"}),
    ]
    return [*(("GET", path, None) for path in reads), *writes, *additions * adding]


def with_new_instances(mix: list[Request]) -> list[Request]:
    """Return the mix with a `createInstance` after every second request."""
    create: Request = ("POST", "/v1/instances", {"owner": OWNER, "name": "i", "runtime": {"kind": "process"}})
    return [request for start in range(0, len(mix), 2) for request in (*mix[start : start + 2], create)]


def native_mix(session_id: str) -> list[tuple[str, dict[str, Any]]]:
    """Inline and pooled methods, stateful and generated ones."""
    in_session = ("session.history", "session.usage", "approval.pending", "subagent.list")
    alone = ("ping", "profiles.list", "session.list", "projects.list", "agents.list")
    return [
        *((name, {"session_id": session_id}) for name in in_session),
        *((name, {}) for name in alone),
        ("config.get", {"key": "reasoning"}),
        ("session.title", {"session_id": session_id, "title": "Bench"}),
    ]


def wrk(url: str, mix: list[Request], seconds: int) -> int:
    """Send the mix for a while, and return how many replies came. Every one must be a success."""
    items = (
        (
            method,
            path,
            f"application/{'merge-patch+' * (method == 'PATCH')}json",
            *([json.dumps(body)] if body else []),
        )
        for method, path, body in mix
    )
    table = ", ".join("{" + ", ".join(map(json.dumps, item)) + "}" for item in items)
    with tempfile.TemporaryDirectory() as scratch:
        (script := Path(scratch, "mix.lua")).write_text(_SCRIPT % (table, time.time_ns()))
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s", "-s", script, url]
        output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise LabError(f"not every request succeeded:\n{output}")
    return int(re.findall(r"(\d+) requests in", output)[0])


async def call(socket: aiohttp.ClientWebSocketResponse, method: str, params: dict[str, Any]) -> Any:
    await socket.send_str(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    while "id" not in (frame := await socket.receive_json()):
        pass
    return frame["result"]


async def over_websockets(url: str, seconds: int) -> int:
    """As `wrk`: each connection has one call in flight."""

    async def client(http: aiohttp.ClientSession) -> int:
        async with http.ws_connect(f"{url}/api/ws") as socket:
            session_id = (await call(socket, "session.create", {}))["session_id"]
            mix, done = native_mix(session_id), 0
            mix[-1][1]["title"] = session_id
            while time.monotonic() < end:
                await call(socket, *mix[done % len(mix)])
                done += 1
            await call(socket, "session.close", {"session_id": session_id})
            return done

    end = time.monotonic() + seconds
    async with aiohttp.ClientSession() as http:
        return sum(await asyncio.gather(*(client(http) for _ in range(CONNECTIONS))))
