"""A mock behind a front that records, and can spoil, what passes; and small suites to run against it."""

import asyncio
from contextlib import AsyncExitStack, contextmanager
from functools import partial

import orjson

from hermes_testkit.conformance.engine.check import Suite, check
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.mocks.adapters.background_loop import wait
from hermes_testkit.mocks.adapters.server import address, bind, listening
from hermes_testkit.mocks.core.messages import Request
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock

TOKEN, OTHER_TOKEN = "s3cret/+=token-of-alice", "s3cret-token-of-bob"
OWNER = {"tenantId": "acme", "subjectId": "alice"}
LISTS = ("instances", "pools", "tool-bundles", "tool-bindings", "mcp-servers", "image-recipes", "images")
CANARY = "canary-7d1f-the-merger-closes-on-friday"


class Front:
    def __init__(self, mock):
        self.mock = mock
        self.url = ""
        self.requests = []
        self.frames = []
        self.spoil = None  # async (request) -> a Response, or None to let the request through

    async def handle(self, request):
        self.requests.append(request)
        spoiled = await self.spoil(request) if self.spoil else None
        return spoiled or await self.mock.handle(request)

    async def open_socket(self, request, socket):
        receive = socket.receive

        async def recording():
            frame = await receive()
            self.frames.append((request.path, frame))
            return frame

        socket.receive = recording
        await self.mock.open_socket(request, socket)

    @property
    def writes(self):
        return [request for request in self.requests if request.method not in ("GET", "HEAD", "OPTIONS")]

    def options(self, **more):
        return Options(**{"url": self.url, "token": TOKEN, "owner": "acme/alice", "timeout": 20} | more)

    def ask(self, method, path, body=None, token=TOKEN):
        """A request of the target's own user, which the front does not record."""
        key = f"own-key-{id(body)}-{len(self.requests)}-{path}"
        headers = {
            "authorization": f"Bearer {token}",
            "idempotency-key": key,
            "content-type": "application/json",
        }
        request = Request(method, path, "", headers, b"" if body is None else orjson.dumps(body))
        response = wait(self.mock.handle(request))
        assert response.status < 300, response.content
        return response.json() if response.content else None

    def until(self, path, field, value):
        for _ in range(2000):
            if (document := self.ask("GET", path))[field] == value:
                return document
            wait(asyncio.sleep(0.01))
        raise AssertionError(f"{path} never had {field} = {value}")

    def objects(self, token=TOKEN):
        return {name: self.ask("GET", f"/v1/{name}", token=token)["items"] for name in LISTS}

    def count(self):
        return sum(len(items) for token in (TOKEN, OTHER_TOKEN) for items in self.objects(token).values())

    def populate(self):
        """Give the owner an instance with a conversation, a pool, a bundle, a server and a recipe."""
        runtime = {"kind": "process"}
        body = {
            "owner": OWNER,
            "name": CANARY,
            "labels": {CANARY: "yes"},
            "runtime": runtime,
            "bootstrap": {"profile": {"name": "main"}},
        }
        job = self.ask("POST", "/v1/provisioning-jobs", body)
        job = self.until(f"/v1/provisioning-jobs/{job['id']}", "phase", "ready")
        ids = {name: job[name] for name in ("instanceId", "profileId")}
        sessions = "/v1/instances/{instanceId}/profiles/{profileId}/sessions".format(**ids)
        ids["sessionId"] = self.ask("POST", sessions, {"title": CANARY})["id"]
        turns = f"{sessions}/{ids['sessionId']}/turns"
        ids["turnId"] = self.ask("POST", turns, {"content": CANARY})["id"]
        self.until(f"{turns}/{ids['turnId']}", "status", "completed")
        server = {"name": CANARY, "transport": "stdio", "command": CANARY}
        ids["serverId"] = self.ask("POST", "/v1/mcp-servers", server)["id"]
        bundle = {"name": CANARY, "transport": "mcp", "mcpServerId": ids["serverId"]}
        ids["bundleId"] = self.ask("POST", "/v1/tool-bundles", bundle)["id"]
        ids["poolId"] = self.ask("POST", "/v1/pools", {"name": CANARY, "template": {"runtime": runtime}})[
            "id"
        ]
        recipe = {"owner": OWNER, "name": CANARY, "baseImage": "nousresearch/hermes-agent:1"}
        ids["recipeId"] = self.ask("POST", "/v1/image-recipes", recipe)["id"]
        return ids


@contextmanager
def served(**settings):
    """A front on the mock's background loop, so that commands and subprocesses can reach it too."""
    stack = AsyncExitStack()

    async def start():
        tokens = {TOKEN: ("acme", "alice"), OTHER_TOKEN: ("acme", "bob")}
        front = Front(Mock(Settings(**{"tokens": tokens} | settings)))
        listener = stack.enter_context(bind("127.0.0.1", 0))
        front.url = front.mock.env.url = address(listener)
        await stack.enter_async_context(front.mock)
        await stack.enter_async_context(listening(front, listener))
        return front

    try:
        yield wait(start())
    finally:
        wait(stack.aclose())


def suite_of(**bodies):
    """A suite with a check `demo.<name>` for each body."""
    declare = partial(check, source="a test", subjects=["listPools"])
    return Suite("check", [declare(f"demo.{name}")(body) for name, body in bodies.items()])


async def list_pools(target):
    (await target.http.call("listPools")).expect_ok()


async def make_instance(target, runtime=None, http=None, phase="ready"):
    http = http or target.http
    owner = target.state.owners[http.who]
    body = {"owner": owner, "name": target.name(), "runtime": runtime or {"kind": "process"}}
    job = (await http.call("createInstance", json=body)).need()
    done = await target.poll(
        lambda: http.call("getProvisioningJob", {"jobId": job["id"]}), lambda reply: reply["phase"] == phase
    )
    return {name: done.get(name) for name in ("instanceId", "profileId")}


async def make_everything(target):
    """One of each kind, with a live lease, a binding and an open session in the way of their removal."""
    http = target.http
    ids = await make_instance(target)
    (await http.call("createSession", ids, json={})).need()
    pool = {"name": target.name(), "template": {"runtime": {"kind": "process"}}, "desiredSize": 2}
    ids["poolId"] = (await http.call("createPool", json=pool | {"maximumSize": 2})).need()["id"]
    await target.poll(lambda: http.call("getPool", ids), lambda reply: reply["status"] == "ready")
    (await http.call("acquireInstanceLease", ids, json={})).need()
    target.state.guard.add_double(target.url)
    server = {"name": target.name(), "transport": "streamable_http", "url": f"{target.url}/nothing"}
    (await http.call("createMcpServer", json=server)).need()
    bundle = {"name": target.name(), "transport": "callback", "callback": {"url": server["url"]}, "tools": []}
    scope = {"level": "profile", "instanceId": ids["instanceId"], "profileId": ids["profileId"]}
    bundle_id = (await http.call("createToolBundle", json=bundle)).need()["id"]
    (await http.call("createToolBinding", json={"bundleId": bundle_id, "scope": scope})).need()
    recipe = {
        "owner": target.owner,
        "name": target.name(),
        "baseImage": target.allow_literal("nousresearch/hermes-agent:1"),
    }
    (await http.call("createImageRecipe", json=recipe)).need()


def findings(report, check):
    return [finding for record in report.checks if record.id == check for finding in record.findings]
