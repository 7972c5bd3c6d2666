"""Finds an instance in this machine's process table, by the HERMES_HOME of its processes."""

import contextlib
import os
import platform
import shutil
import time
from collections.abc import Generator
from pathlib import Path

import psutil

from ....engine.check import Blocked
from .base import Observer, RuntimeAccess, Sighting, Unit

DYING_SECONDS = 10
LOG = "edith-process.log"


def _is_dead(process: psutil.Process) -> bool:
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1


def _home(process: psutil.Process) -> str:
    """Return a process's HERMES_HOME or, where `setproctitle` has wiped that, the folder of its output."""
    if variables := process.environ():
        return variables.get("HERMES_HOME", "")
    outputs = (Path(file.path) for file in process.open_files() if file.fd == 1)
    return next((str(path.parent) for path in outputs if path.name == LOG), "")


class ProcessObserver(Observer):
    """Observes processes and their homes."""

    where = "this machine's process table (run beside the control plane, as its user)"
    errors = (psutil.AccessDenied, PermissionError)

    def __init__(self) -> None:
        self._root: Path | None = None  # the folder of all homes, once a process has shown it

    def components(self) -> dict[str, str]:
        return {"operating system": f"{platform.system()} {platform.release().partition('-')[0]}"}

    def _processes(self, id: str) -> list[psutil.Process]:
        """Find the gateway and its helpers, whose homes lie inside the instance's."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if id in Path(_home(process)).parts:
                    found.append(process)
        return found

    def _unit(self, id: str, process: psutil.Process) -> Unit:
        environment, given = process.environ() or None, _home(process)
        home = Path(process.cwd(), given)
        if home.name == id:
            self._root = home.parent
        connections = process.net_connections("tcp")
        for helper in process.children(recursive=True):
            with contextlib.suppress(psutil.Error, ProcessLookupError):  # it may have just ended
                connections += helper.net_connections("tcp")
        listening = [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]
        ports = tuple(address.port for address in listening)
        identity = {"processId": (process.pid,), "port": ports, "hermesHome": (given, str(home))}
        if environment is None:  # the control plane may have given it relative to its own folder
            identity["hermesHome"] += (os.path.relpath(home, process.cwd()),)
        raw = {"argv": list(filter(None, process.cmdline())), "listening": listening, "home": home}
        return Unit(
            f"process {process.pid}", environment, identity, f"127.0.0.1:{min(ports, default=0)}", raw
        )

    def look(self, id: str) -> Sighting:
        processes = self._processes(id)
        units = []
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                if process.parent() not in processes:
                    units.append(self._unit(id, process))
        exists = self._root and (self._root / id).is_dir()
        return Sighting(tuple(units), f"home {id}" if exists else None)

    @contextlib.contextmanager
    def access(self, sighting: Sighting) -> Generator[RuntimeAccess]:
        unit = sighting.running[0]
        if not unit.raw["listening"]:
            raise Blocked(f"{unit.name} listens on no port")
        yield RuntimeAccess(
            f"http://{unit.address}", token=unit.environment.get("HERMES_DASHBOARD_SESSION_TOKEN")
        )

    def kill(self, id: str) -> None:
        for process in self._processes(id):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
                # Until its last thread has ended, it holds its port and looks alive to its parent.
                deadline = time.monotonic() + DYING_SECONDS
                while not _is_dead(process) and time.monotonic() < deadline:
                    time.sleep(0.01)

    def sweep(self, id: str) -> None:
        self.kill(id)
        if self._root and (self._root / id).is_dir():
            shutil.rmtree(self._root / id, ignore_errors=True)
