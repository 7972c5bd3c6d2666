"""`python -m lab.isolated CMD...` runs a command where it can reach nothing but itself.

The command gets a network namespace with only loopback, a throwaway HOME, and a PID namespace, so
that whatever it starts ends with it.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence

from . import LabError

# Holds the identity of the namespace, so that a copy of the variable outside it proves nothing.
MARKER = "HERMES_TESTKIT_NETNS"
MARK = f'export {MARKER}="$(readlink /proc/self/ns/net)"'


def is_isolated() -> bool:
    """Whether this process is in a network namespace that the lab made."""
    return MARKER in os.environ and os.environ[MARKER] == os.readlink("/proc/self/ns/net")


def require_isolation(what: str) -> None:
    """Refuse to start `what` on the machine's own network."""
    if not is_isolated():
        raise LabError(f"{what} runs only in isolation: use `python -m lab.isolated COMMAND...`")


def environment(home: str) -> dict[str, str]:
    """The current environment with another HOME, and without proxies or XDG folders."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("XDG_") and not name.lower().endswith("_proxy")
    }
    return kept | {"HOME": home}


def run(command: Sequence[str]) -> int:
    """Run `command` in isolation and return its exit code."""
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    script = f'ip link set lo up && {MARK} && exec "$@"'
    with tempfile.TemporaryDirectory(prefix="lab-home-", ignore_cleanup_errors=True) as home:
        argv = [*unshare, "tini", "--", "sh", "-c", script, "sh", *command]
        with subprocess.Popen(argv, env=environment(home)) as child:
            try:
                return child.wait()
            finally:
                child.kill()


def main(runner: Callable[[Sequence[str]], int]) -> None:
    """Run the command line's command. SIGTERM unwinds, so that everything is still torn down."""
    if len(sys.argv) < 2:
        sys.exit("lab: name the command to run")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        sys.exit(runner(sys.argv[1:]))
    except LabError as error:
        sys.exit(f"lab: {error}")


if __name__ == "__main__":
    main(run)
