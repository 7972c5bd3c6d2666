"""The mock control plane as a process of its own, which comes back when it is killed."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from . import LabError
from .waiting import free_port, wait_for

CLI = (sys.executable, "-m", "hermes_testkit.conformance")
OWNER, OTHER_OWNER = "tenant-1/subject-1", "tenant-1/subject-2"
# Starts the command again after SIGKILL (status 137), and ends with it otherwise.
SUPERVISOR = 'trap "wait; exit" TERM; while "$@" & echo $! >"$0"; wait $!; [ $? = 137 ]; do :; done'


@dataclass(frozen=True)
class Plane:
    url: str
    crash_command: str  # a shell command that kills it


@contextlib.contextmanager
def running(tokens: tuple[str, str], *options: str, host: str = "127.0.0.1") -> Generator[Plane]:
    """Run `hermes-testkit mock` with these options. `tokens` are those of OWNER and OTHER_OWNER."""
    port = free_port()
    owners = {"HERMES_TESTKIT_MOCK_TOKENS": f"{tokens[0]}={OWNER} {tokens[1]}={OTHER_OWNER}"}
    with tempfile.TemporaryDirectory(prefix="plane-") as folder:
        pid_file = Path(folder, "pid")
        mock = [*CLI, "mock", f"--host={host}", f"--port={port}", *options]
        supervisor = subprocess.Popen(
            ["sh", "-c", SUPERVISOR, pid_file, *mock],
            env=os.environ | owners,
            cwd=folder,
            start_new_session=True,
        )

        def listening() -> bool:
            if supervisor.poll() is not None:
                raise LabError("the mock exited at start-up")
            with socket.socket() as client:
                return client.connect_ex((host, port)) == 0

        try:
            wait_for("the mock", listening)
            yield Plane(f"http://{host}:{port}", f"kill -KILL $(cat {shlex.quote(str(pid_file))})")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(supervisor.pid, signal.SIGTERM)
            supervisor.wait()
