"""A proxy on the background loop, a gateway client, and a server that says exactly what it is told."""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from websockets.sync.client import connect

from hermes_testkit.conformance.proxy.run import ProxyOptions, ProxyRunner
from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.adapters.background_loop import wait


@contextmanager
def proxied(url, **options):
    """Yield a proxy's `url`, `gateway_url` and printed `lines`. After the block it has its `report`."""
    proxy, stop = SimpleNamespace(lines=[], report=None), asyncio.Event()
    runner = ProxyRunner(ProxyOptions(url=url, **options), pinned(), proxy.lines.append)

    async def start():
        task = asyncio.create_task(runner.run(stop))
        while not proxy.lines:
            await asyncio.sleep(0.001)
            if task.done():
                task.result()
        return task

    async def end():
        await asyncio.sleep(0.02)
        stop.set()
        return await task

    task = wait(start())
    proxy.url, proxy.gateway_url = runner.url, f"ws{runner.url[4:]}/api/ws"
    proxy.address = ("127.0.0.1", int(runner.url.rpartition(":")[2]))
    try:
        yield proxy
    finally:
        proxy.report = wait(end())


class GatewayClient:
    def __init__(self, socket):
        self.socket, self.frames, self._id = socket, [], 0

    def until(self, wanted):
        while True:
            self.frames.append(json.loads(self.socket.recv(timeout=30)))
            if wanted(self.frames[-1]):
                return self.frames[-1]

    def send(self, method, **params):
        self._id += 1
        self.socket.send(json.dumps({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}))

    def call(self, method, **params):
        self.send(method, **params)
        reply = self.until(lambda frame: frame.get("id") == self._id)
        return reply.get("result", reply.get("error"))

    def answer(self, request, **result):
        self.socket.send(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}))

    def event(self, kind):
        return self.until(lambda frame: frame.get("params", {}).get("type") == kind)["params"]

    def start(self):
        """Opt in, and return a new session's live id."""
        self.call("client.capabilities", server_requests=True)
        return self.call("session.create")["session_id"]

    def asked(self, session, text="Go", method="approval"):
        """Prompt, and return the server request that follows."""
        self.send("prompt.submit", session_id=session, text=text)
        return self.until(lambda frame: frame.get("method") == method)


@contextmanager
def gateway_client(url):
    with connect(url) as socket:
        client = GatewayClient(socket)
        client.event("gateway.ready")
        yield client


@contextmanager
def raw_server(serve):
    """Yield the URL of a server that gives its one connection to `serve`, on a thread."""

    def accept():
        with listener.accept()[0] as connection:
            serve(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(30)


def read(connection, size=None):
    """Read `size` bytes, or up to the end."""
    data = bytearray()
    while (size is None or len(data) < size) and (
        part := connection.recv(size - len(data) if size else 65536)
    ):
        data += part
    return bytes(data)
