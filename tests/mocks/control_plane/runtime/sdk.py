"""A client that sends what EDITH's Python SDK 0.4.0 sends, and reads only what it reads."""

import asyncio
import json
from contextlib import asynccontextmanager
from uuid import uuid4

import httpx
from websockets.asyncio.client import connect

from hermes_testkit.mocks import Mock, Settings
from hermes_testkit.mocks.adapters.server import address, bind, listening, serve
from hermes_testkit.mocks.core.messages import Response

TOKEN = "sdk-token"
OWNER = {"tenantId": "local", "subjectId": "local-user"}
KEYED = ("/provisioning-jobs", "/sessions", "/turns", "/logins")
SETTLED = ("completed", "failed", "stopped", "waiting_for_approval")


class SdkError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status, self.title, self.body = status, body.get("title"), body


def script(*steps):
    return "@script " + json.dumps(steps)


def text_of(turn):
    return "".join(part["text"] for part in turn["output"] if part["type"] == "text")


async def until(read, wanted):
    async with asyncio.timeout(120):
        while not wanted(value := await read()):
            await asyncio.sleep(0.02)
    return value


class Sdk:
    def __init__(self, mock, http):
        self.mock, self.http = mock, http

    async def send(self, method, path, body=None, **headers):
        if method == "POST" and (path.endswith(KEYED) or "/actions/" in path):
            headers["Idempotency-Key"] = str(uuid4())
        reply = await self.http.request(method, path, json=body, headers=headers)
        if reply.status_code >= 400:
            raise SdkError(reply.status_code, reply.json())
        return reply.json() if reply.content else None

    async def get(self, path):
        return await self.send("GET", path)

    async def post(self, path, body=None):
        return await self.send("POST", path, body)

    async def delete(self, path):
        return await self.send("DELETE", path)

    async def refusal(self, method, path, body=None):
        try:
            answer = await self.send(method, path, body)
        except SdkError as error:
            return error.status, error.title
        raise AssertionError(f"not refused: {answer}")

    async def create_instance(self, runtime=None, **profile):
        """`soul=None` leaves the soul out, so that a `default` profile needs no call to the runtime."""
        profile = {"name": "main", "soul": ""} | profile
        bootstrap = {"profile": {key: value for key, value in profile.items() if value is not None}}
        body = {
            "owner": OWNER,
            "name": "one",
            "runtime": runtime or {"kind": "process"},
            "bootstrap": bootstrap,
        }
        path = f"/v1/provisioning-jobs/{(await self.post('/v1/provisioning-jobs', body))['id']}"
        job = await until(
            lambda: self.get(path), lambda job: job["phase"] in ("ready", "failed", "cancelled")
        )
        assert job["phase"] == "ready", job["error"]
        return Agent(self, job["instanceId"], job["profileId"])


class Agent:
    def __init__(self, sdk, instance_id, profile_id):
        self.sdk = sdk
        self.scope = {"level": "profile", "instanceId": instance_id, "profileId": profile_id}
        self.instance = f"/v1/instances/{instance_id}"
        self.path = f"{self.instance}/profiles/{profile_id}"

    @property
    def gateway(self):
        """The mock gateway behind a simulated instance."""
        return self.sdk.mock.plane.providers["process"].gateway(self.scope["instanceId"])

    async def sibling(self, name):
        profile = await self.sdk.post(f"{self.instance}/profiles", {"name": name, "soul": ""})
        return Agent(self.sdk, self.scope["instanceId"], profile["id"])

    async def new_session(self, **body):
        return f"{self.path}/sessions/{(await self.sdk.post(f'{self.path}/sessions', body))['id']}"

    async def start(self, session, content, **body):
        return (
            f"{session}/turns/{(await self.sdk.post(f'{session}/turns', {'content': content} | body))['id']}"
        )

    async def wait(self, turn, statuses=SETTLED):
        return await until(lambda: self.sdk.get(turn), lambda read: read["status"] in statuses)

    async def run(self, session, content):
        return await self.wait(await self.start(session, content))

    async def add_tools(self, host, callback=None, **binding):
        tools = [
            {"name": name, "description": name, "inputSchema": {"type": "object"}} for name in host.tools
        ]
        callback = {"url": host.url} | (callback or {})
        bundle = {"name": "main-tools", "transport": "callback", "callback": callback, "tools": tools}
        bundle_id = (await self.sdk.post("/v1/tool-bundles", bundle))["id"]
        return await self.sdk.post(
            "/v1/tool-bindings", {"bundleId": bundle_id, "scope": self.scope} | binding
        )

    async def remove_tools(self, binding):
        path = f"/v1/tool-bindings/{binding['id']}"
        assert (await self.sdk.get(path))["scope"] == self.scope
        await self.sdk.delete(path)
        await self.release_bundle(binding)

    async def release_bundle(self, binding):
        used = [other["bundleId"] for other in (await self.sdk.get("/v1/tool-bindings"))["items"]]
        assert binding["bundleId"] not in used
        await self.sdk.delete(f"/v1/tool-bundles/{binding['bundleId']}")

    async def rpc(self, method, params, id=1):
        return await self.sdk.post(
            f"{self.path}/rpc", {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        )

    async def native(self, method, /, **params):
        envelope = await self.rpc(method, params)
        assert "error" not in envelope, envelope
        return envelope["result"]

    @asynccontextmanager
    async def events(self, session, **query):
        """An iterator over the parsed `data:` lines."""
        async with self.sdk.http.stream("GET", f"{session}/events", params=query) as reply:
            assert reply.status_code == 200
            yield (json.loads(line[5:]) async for line in reply.aiter_lines() if line.startswith("data:"))

    def dial(self, token=TOKEN):
        url = f"ws{self.sdk.mock.env.url.removeprefix('http')}{self.path}/gateway"
        return connect(url, additional_headers={"Authorization": f"Bearer {token}"}, proxy=None)

    @asynccontextmanager
    async def connect(self):
        async with self.dial() as socket:
            assert json.loads(await socket.recv())["params"]["type"] == "gateway.ready"
            duplex = Duplex(socket)
            await duplex.call("client.capabilities", server_requests=True)
            yield duplex


class Duplex:
    def __init__(self, socket):
        self.socket, self.unread = socket, []

    async def send(self, **frame):
        await self.socket.send(json.dumps({"jsonrpc": "2.0"} | frame))

    async def call(self, method, /, **params):
        await self.send(id=(id := uuid4().hex), method=method, params=params)
        return (await self.frame(lambda frame: frame.get("id") == id))["result"]

    async def frame(self, wanted):
        async with asyncio.timeout(120):
            while not (found := [frame for frame in self.unread if wanted(frame)]):
                self.unread.append(json.loads(await self.socket.recv()))
        self.unread.remove(found[0])
        return found[0]


class ToolHost:
    def __init__(self, url, tools):
        self.url, self.tools, self.requests = f"{url}/callbacks/{uuid4().hex}", tools, []

    async def handle(self, request):
        self.requests.append(request)
        call = request.json()
        value = self.tools[call["tool"]](**call["arguments"])
        if isinstance(value, Response):
            return value
        content = [{"type": "text", "text": json.dumps(value)}]
        result = {"content": content, "structuredContent": {"result": value}}
        return Response(200, {"callId": call["callId"], "isError": False} | result)


def tool_step(binding, tool, **arguments):
    return {"tool": f"mcp__{binding['nativeServerName'].replace('-', '_')}__{tool}", "arguments": arguments}


@asynccontextmanager
async def tool_host(**tools):
    with bind("127.0.0.1", 0) as listener:
        host = ToolHost(address(listener), tools)
        async with listening(host, listener):
            yield host


@asynccontextmanager
async def served(**settings):
    mock = Mock(
        Settings(tokens={TOKEN: tuple(OWNER.values()), "other-token": ("local", "other")}, **settings)
    )
    headers = {"Authorization": f"Bearer {TOKEN}"}
    options = {"timeout": 120, "trust_env": False, "verify": False}  # no TLS here, so load no certificates
    async with (
        serve(mock) as server,
        httpx.AsyncClient(base_url=server.url, headers=headers, **options) as http,
    ):
        yield Sdk(mock, http)
