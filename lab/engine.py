"""A real Docker engine inside the sandbox."""

import contextlib
from collections.abc import Generator

from .daemons import daemons, exported


@contextlib.contextmanager
def running() -> Generator[None]:
    """Run an engine, with DOCKER_HOST pointing at it."""
    with daemons("Docker") as group:
        host = f"unix://{group.folder}/docker.sock"
        group.start(
            "dockerd",
            f"--host={host}",
            f"--containerd={group.start_containerd()}",
            f"--data-root={group.folder}/data",
            f"--exec-root=/run/{group.folder.name}/docker",
            f"--pidfile={group.folder}/docker.pid",
        )
        with exported("DOCKER_HOST", host):
            group.until("docker", "version")
            yield
