"""Prism, a mock with no state: `python -m lab.prism` installs it, and `running()` starts it."""

import contextlib
import socket
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path

from . import CACHE, LabError
from .openapi import write_openapi
from .waiting import free_port, wait_for

VERSION = "5.14.2"
FOLDER = CACHE / f"prism-{VERSION}"
PROGRAM = FOLDER / "node_modules" / ".bin" / "prism"


def npm_install(folder: Path, *packages: str) -> None:
    """No package's install script is run."""
    folder.mkdir(parents=True, exist_ok=True)
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run(["npm", "install", *quietly, "--prefix", folder, *packages], check=True)


def install() -> Path:
    """Install it, unless it is there."""
    if not PROGRAM.exists():
        npm_install(FOLDER, f"@stoplight/prism-cli@{VERSION}")
    return PROGRAM


@contextlib.contextmanager
def running() -> Generator[str]:
    """Serve the pinned contracts on loopback, and give the URL."""
    if not PROGRAM.exists():
        raise LabError("Prism is not installed: run `python -m lab.prism`")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="prism-") as scratch:
        document = write_openapi(Path(scratch, "openapi.json"))
        command = [PROGRAM, "mock", "-v", "silent", "-h", "127.0.0.1", "-p", str(port), document]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

        def listens() -> bool:
            if process.poll() is not None:
                raise LabError("Prism exited at start-up")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_for("Prism", listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


if __name__ == "__main__":
    print(f"Prism {VERSION}: {install()}")
