"""Starting our mock, its peers and the floor."""

import http.client
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from hermes_testkit.contracts.loader import PINNED
from lab import CACHE, LabError, prism
from lab.openapi import write_openapi
from lab.waiting import free_port

PEERS = CACHE / "peers"
PACKAGES = ("@open-rpc/mock-server@1.7.8", "@mockoon/cli@9.9.0")
TESTKIT = Path(sys.executable).with_name("hermes-testkit")


def install_peers() -> None:
    prism.install()
    if not (PEERS / "node_modules").exists():
        prism.npm_install(PEERS, *PACKAGES)


@dataclass
class Server:
    process: psutil.Process
    url: str
    started_in: float  # seconds to the first reply

    @property
    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    @property
    def cpu(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.family)

    @property
    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.family) / 1e6


def _command(name: str, port: int, scratch: Path) -> list[object]:
    document, tools = write_openapi(scratch / "openapi.json"), PEERS / "node_modules" / ".bin"
    return {
        "ours": [TESTKIT, "mock", "--port", port],
        "floor": [sys.executable, Path(__file__).with_name("floor.py"), port],
        "Prism": [prism.PROGRAM, "mock", "-v", "error", "-p", port, document],
        "proxy": [TESTKIT, "proxy", "--port", port, "--out", scratch],
        "Prism proxy": [prism.PROGRAM, "proxy", "-v", "error", "-p", port, document],
        "Mockoon": [
            tools / "mockoon-cli",
            "start",
            "--data",
            document,
            "--port",
            port,
            "--disable-log-to-file",
        ],
        "open-rpc": [tools / "open-rpc-mock-server", "-d", PINNED / "gateway.json", "-p", port],
    }[name]


@contextmanager
def running(name: str, *options: str) -> Generator[Server]:
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        command = [*map(str, _command(name, port, Path(scratch))), *options]
        start = time.perf_counter()
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                while not _answers(port, name):
                    if process.poll() is not None or time.perf_counter() - start > 120:
                        raise LabError(f"{name} did not start")
                    time.sleep(0.005)
                yield Server(process, f"http://127.0.0.1:{port}", time.perf_counter() - start)
            finally:
                process.kill()


def _answers(port: int, name: str) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    ping = '{"jsonrpc":"2.0","id":1,"method":"ping","params":[{}]}'
    try:
        if name == "open-rpc":
            connection.request("POST", "/", ping, {"Content-Type": "application/json"})
        elif name == "proxy":  # its target may be no control plane
            connection.connect()
            return True
        else:
            connection.request("GET", "/v1/system/capabilities")
        return connection.getresponse().status < 500
    except OSError:
        return False
    finally:
        connection.close()
