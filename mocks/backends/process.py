"""Runs each instance as a child process, with a home folder of its own."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..control_plane.providers import Started
from ..core.registry import rule
from . import policy
from .base import Exited, Json, RealProvider, gateway_connection

STOP_SECONDS = 10


@dataclass(frozen=True)
class Child:
    """A started gateway process, with its port and token."""

    process: subprocess.Popen[bytes]
    port: int
    token: str


class ProcessProvider(RealProvider):
    """The back end of the runtime kind `process`."""

    def __init__(self, executable: Path, root: Path) -> None:
        super().__init__()
        self.executable = str(executable)
        self.root = root
        self.children: dict[str, Child] = {}

    def permit(self, runtime: Json) -> None:
        names = ["hermes", self.executable]
        # As in EDITH, a process has no limits, so `resources` is taken and ignored.
        policy.only_fields(runtime, ("kind", "executable", "command", "environment", "resources"), "runtime")
        policy.one_of(runtime.get("executable"), names, "runtime.executable")
        policy.one_of(runtime.get("command"), [[name, *policy.EXITING] for name in names], "runtime.command")
        policy.variables(runtime)

    def create(self, id: str, runtime: Json, labels: Mapping[str, str]) -> None:
        self.remove_runtime(id)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.spawn(id, runtime, port, secrets.token_urlsafe(32))

    def resume(self, instance: Json) -> None:
        id, runtime = instance["id"], instance["runtime"]
        if id not in self.children:
            self.create(id, runtime, {})
        elif not self.is_running(id):
            self.spawn(id, runtime, self.children[id].port, self.children[id].token)

    @rule
    def arguments(self, runtime: Json, port: int) -> list[str]:
        serve = ["serve", "--host", "127.0.0.1", "--port", str(port)]
        return policy.EXITING if runtime.get("command") else serve

    @rule
    def log_file(self, home: Path) -> Path:
        return home / "edith-process.log"

    def spawn(self, id: str, runtime: Json, port: int, token: str) -> None:
        home = self.root / id
        home.mkdir(0o700, parents=True, exist_ok=True)
        # Unlike EDITH's, the child inherits none of the parent's secrets, nor its home.
        environment = {
            **policy.variables(runtime),
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "HERMES_HOME": str(home),
            "HERMES_DASHBOARD_SESSION_TOKEN": token,
        }
        with self.log_file(home).open("ab") as log:
            process = subprocess.Popen(
                [self.executable, *self.arguments(runtime, port)],
                env=environment,
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.children[id] = Child(process, port, token)

    def probe(self, id: str) -> Started | None:
        child = self.children[id]
        if child.process.poll() is not None:
            raise Exited(f"its process exited with {child.process.returncode}")
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", child.port)):
                return None
        identity = {
            "provider": "process",
            "processId": child.process.pid,
            "instanceId": id,
            "port": child.port,
            "hermesHome": str(self.root / id),
            "ownsHome": True,
        }
        return Started(identity, gateway_connection(child.port, {"scheme": "bearer", "token": child.token}))

    def halt(self, id: str) -> None:
        if not self.is_running(id):
            return
        process = self.children[id].process
        os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def is_running(self, id: str) -> bool:
        return id in self.children and self.children[id].process.poll() is None

    def remove_runtime(self, id: str) -> None:
        self.halt(id)
        self.children.pop(id, None)

    def remove_data(self, id: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.root / id)
