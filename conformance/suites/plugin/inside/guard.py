"""Keeps an honest plugin from reaching beyond the run. It sees only what Python audits: it is no sandbox."""

import os
import socket
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any

from .channel import note, settings
from .ownership import owner

_LOOPBACK = {None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}
_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_PROCESSES = {
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.kill",
    "os.killpg",
}
# For each event, which of its arguments are paths that it changes.
_CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.truncate", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
}

refused: list[str] = []
_noted: set[tuple[str, str, str]] = set()
confined = threading.Event()  # set once tools are called with made-up arguments
_bound: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def install() -> None:
    """Audit this process from here on."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            _changing(arguments[0])
    elif event in _CHANGES:
        for index in _CHANGES[event]:
            _changing(arguments[index])
    elif event in _PROCESSES:
        if confined.is_set():
            _refuse(PermissionError, "starting or signalling a process")
    elif event == "socket.bind":
        _bound.add(arguments[0])
    elif settings["external"]:
        return
    elif event in _LOOKUPS:
        host = os.fsdecode(arguments[0]) if arguments[0] else None
        if host not in _LOOPBACK:
            _refuse(socket.gaierror, f"a connection to {host}")
    elif event in ("socket.connect", "socket.sendto") and not _is_ours(address := arguments[1]):
        place = f"{address[0]}:{address[1]}" if isinstance(address, tuple) else address
        _refuse(ConnectionRefusedError, f"a connection to {place}")


def _refuse(error: type[OSError], what: str) -> None:
    kind, name = owner.get()
    if (kind, name, what) not in _noted:
        _noted.add((kind, name, what))
        note("refused", what=what, kind=kind, name=name)
    if kind:  # Hermes's own threads run meanwhile
        refused.append(what)
    raise error(f"hermes-testkit refused {what}")


def _is_inside(path: str) -> bool:
    return any((os.path.realpath(path) + os.sep).startswith(root + os.sep) for root in settings["writable"])


def _changing(path: Any) -> None:
    if isinstance(path, int) or (path := os.fsdecode(path)) == os.devnull or _is_inside(path):
        return
    if confined.is_set():
        _refuse(PermissionError, f"a change to {path}")
    note("wrote", path=os.path.abspath(path))


def _is_ours(address: Any) -> bool:
    """Whether it is one of the run's doubles, or a socket that this process opened."""
    if not isinstance(address, tuple):
        return _is_inside(os.fsdecode(address).replace("\0", os.sep))
    ports = set(settings["ports"])
    for bound in list(_bound):
        with suppress(OSError, IndexError):
            ports.add(bound.getsockname()[1])
    return address[0] in _LOOPBACK and address[1] in ports
