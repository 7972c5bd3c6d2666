"""Waiting for a component to come up."""

import socket
import time
from collections.abc import Callable

from . import LabError


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(what: str, happened: Callable[[], object], seconds: float = 180) -> None:
    """Poll until `happened()` is true. The deadline allows for a loaded machine."""
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what} after {seconds:g} s")
        time.sleep(0.1)
