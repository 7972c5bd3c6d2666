"""Runs the suite on a mock with any personality, contracts, store and adapter."""

import asyncio
import json
import os
import shutil
from contextlib import AsyncExitStack, contextmanager

import httpx

from hermes_testkit.conformance.engine.options import DISPOSABLE, Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import load
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks import Settings
from hermes_testkit.mocks.adapters.background_loop import wait
from hermes_testkit.mocks.adapters.httpx_transport import MockTransport
from hermes_testkit.mocks.adapters.server import address, bind, listening
from hermes_testkit.mocks.adapters.stdio import serve_stdio
from hermes_testkit.mocks.controls.workspaces import Workspaces
from hermes_testkit.mocks.core.messages import Response
from hermes_testkit.mocks.personalities import find_personality

TOKEN = "combination-token"
# These call each operation, and each method that the guard permits, and try turns, events and tools.
HTTP_CHECKS = ("http.succeeds", "turns.output", "events.resume", "tools.binding.live-sessions")
GATEWAY_CHECKS = ("native.method.succeeds", "native.result.schema", "native.turn")


class OverHttpx:
    """Passes the suite's requests through the httpx transport, which respx also routes to."""

    def __init__(self, workspaces):
        self.url, self.transport, self.open_socket = (
            workspaces.url,
            MockTransport(workspaces),
            workspaces.open_socket,
        )

    async def handle(self, request):
        url = httpx.URL(self.url, raw_path=f"{request.path}?{request.query_string}".encode())
        sent = httpx.Request(request.method, url, headers=request.headers, content=request.body)
        reply = await self.transport.handle_async_request(sent)
        kind = reply.headers.get("content-type", "")
        headers = {name: value for name, value in reply.headers.items() if not name.startswith("content-")}
        if "event-stream" in kind:
            return Response(reply.status_code, None, kind, headers, stream=chunks_of(reply))
        return Response(reply.status_code, None, kind, headers, await reply.aread())


async def chunks_of(reply):
    try:
        async for chunk in reply.aiter_raw():
            yield chunk
    finally:
        await reply.aclose()


class OverStdio:
    """Passes the frames of each of the suite's sockets through the stdio adapter."""

    def __init__(self, workspaces):
        self.workspaces, self.handle = workspaces, workspaces.handle

    async def open_socket(self, request, socket):
        await socket.accept()
        lines, (reading, writing) = asyncio.Queue(), os.pipe()

        class Sink:
            write = staticmethod(lines.put_nowait)

            def flush(self):
                pass

        async def forward():
            while True:
                await socket.send((await lines.get()).decode().rstrip())

        with open(reading, "rb") as source:
            serving = self.workspaces.mock.env.spawn(serve_stdio(self.workspaces.mock, source, Sink()))
            forwarding = self.workspaces.mock.env.spawn(forward())
            with open(writing, "w", buffering=1, encoding="utf-8") as pipe:
                while (text := await socket.receive()) is not None:
                    pipe.write(f"{text}\n")
            await asyncio.wait([serving])
            forwarding.cancel()


ADAPTERS = {"server": lambda workspaces: workspaces, "httpx": OverHttpx, "stdio": OverStdio}


def changed_contracts(folder):
    """The pinned contracts, with a required field in `profiles.list` that no handler knows."""
    shutil.copytree(PINNED, folder)
    catalog = json.loads((folder / "gateway.json").read_bytes())
    listing = catalog["components"]["schemas"]["ProfilesListResult"]
    listing["properties"]["total"], listing["required"] = {"const": 9}, ["total"]
    (folder / "gateway.json").write_text(json.dumps(catalog))
    return folder


@contextmanager
def served(settings, adapter):
    stack = AsyncExitStack()

    async def start():
        listener = stack.enter_context(bind("127.0.0.1", 0))
        workspaces = await stack.enter_async_context(Workspaces(settings, address(listener)))
        await stack.enter_async_context(listening(ADAPTERS[adapter](workspaces), listener))
        return workspaces.url

    try:
        yield wait(start())
    finally:
        wait(stack.aclose())


async def check_combination(like, contracts, store, adapter, folder):
    """Only the checks that report the personality's departures fail."""
    path = changed_contracts(folder / "contracts") if contracts == "changed" else None
    settings = Settings(like=like, contracts=load(path), store=store, tokens={TOKEN: ("acme", "alice")})
    common = {"token": TOKEN, "contracts": path, "allow": DISPOSABLE | {"model", "external"}}
    with served(settings, adapter) as url:
        reports = []
        if adapter != "httpx":
            gateway = f"ws{url.removeprefix('http')}/api/ws"
            reports.append(await run_check(Options(url=gateway, only=GATEWAY_CHECKS, **common)))
            methods = reports[-1].coverage.methods
            assert methods["profiles.list"] == "succeeded"
            assert ("native.result.schema" in reports[-1].failed) == (like != "contract")
        if adapter != "stdio":
            plane = {"url": url, "owner": "acme/alice", "runtimes": {"process": None, "external": None}}
            reports.append(await run_check(Options(only=HTTP_CHECKS, **plane, **common)))
            assert set(reports[-1].coverage.operations.values()) == {"succeeded"}
    departures = find_personality(like).departures.values()
    expected = {check for item in departures for check in item.found_by}
    for report in reports:
        assert [
            (check.id, check.findings) for check in report.checks if check.id in report.failed - expected
        ] == []
        assert (report.ids("error") | report.ids("blocked"), report.leftovers) == (set(), [])
