"""A group of background programs with one working folder, started and stopped together."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path

from . import LabError
from .sandbox import require_sandbox
from .waiting import wait_for

CONTAINERD = """\
version = 2
root = "{folder}/containerd"
state = "/run/{name}"
disabled_plugins = {disabled}
[grpc]
address = "{folder}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
# Lowering a score takes CAP_SYS_RESOURCE, without which no pod would start.
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{folder}/cni"
"""


class Daemons:
    """Starts programs in `folder`, each with a log there, and notices when one dies."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, program: str | Path, *arguments: str) -> None:
        """Start a program in the background."""
        name = Path(program).name
        with (self.folder / f"{name}.log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                [program, *arguments], cwd=self.folder, stdout=log, stderr=log
            )

    def run(self, *argv: str | Path) -> str:
        """Run a command to its end, and return its output."""
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise LabError(f"`{' '.join(map(str, argv))}` failed:\n{done.stderr}")
        return done.stdout

    def until(self, *argv: str | Path) -> None:
        """Repeat a command until it succeeds."""

        def succeeds() -> bool:
            for name, process in self.processes.items():
                if process.poll() is not None:
                    log = (self.folder / f"{name}.log").read_text(errors="replace")
                    raise LabError(f"{name} exited with {process.returncode}:\n{log[-3000:]}")
            return subprocess.run(argv, cwd=self.folder, capture_output=True).returncode == 0

        wait_for(f"`{' '.join(map(str, argv))}` to succeed", succeeds)

    def start_containerd(self, pause_image: str = "") -> Path:
        """Start containerd and return its socket. With a pause image it also serves a kubelet."""
        disabled = ["io.containerd.internal.v1.opt"]
        if not pause_image:
            disabled.append("io.containerd.grpc.v1.cri")
        config = CONTAINERD.format(
            folder=self.folder,
            name=self.folder.name,
            disabled=json.dumps(disabled),
            pause=pause_image,
        )
        (self.folder / "containerd.toml").write_text(config)
        self.start("containerd", "--config=containerd.toml")
        socket = self.folder / "containerd.sock"
        self.until("ctr", f"--address={socket}", "version")
        return socket


@contextlib.contextmanager
def daemons(name: str) -> Generator[Daemons]:
    """A new group. Its folder holds mounts, so it goes only when the sandbox does."""
    require_sandbox(name)
    group = Daemons(Path(tempfile.mkdtemp(prefix=f"{name.lower()}-")))
    try:
        yield group
    finally:
        for process in reversed(group.processes.values()):
            process.kill()
            process.wait()


@contextlib.contextmanager
def exported(name: str, value: str) -> Generator[None]:
    """Set an environment variable for a while, as a user of the component would have it."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before
