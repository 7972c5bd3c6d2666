"""`python -m lab.sandbox CMD...` runs a command where an engine or a kubelet cannot touch the machine."""

import contextlib
import functools
import os
import subprocess
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path

from . import LabError
from .isolated import environment, main
from .waiting import wait_for

ADDRESS = "10.77.0.1"
HIERARCHIES = ["cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "systemd"]
NAMESPACES = [
    "--net",
    "--mount",
    "--pid",
    "--uts",
    "--ipc",
    "--cgroup",
    "--fork",
    "--kill-child",
    "--mount-proc",
]


def require_sandbox(what: str) -> None:
    """Refuse to start `what` where it could change the machine's network or kernel settings."""
    if os.environ.get("HERMES_TESTKIT_SANDBOX") != os.readlink("/proc/self/ns/net"):
        raise LabError(f"{what} runs only in the lab's sandbox: use `python -m lab`")


def _own_cgroups() -> list[Path]:
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {name.removeprefix("name="): path for _, name, path in rows}
    if os.geteuid() != 0 or not paths.keys() >= set(HIERARCHIES):
        raise LabError(
            "the lab's own engine and cluster need root and cgroup v1 with one controller to a "
            "hierarchy: pass --existing to use the ones that this machine has"
        )
    return [Path("/sys/fs/cgroup", name, paths[name].lstrip("/")) for name in HIERARCHIES]


def _remove(cgroup: Path) -> bool:
    """Remove a tree of cgroups. That fails until its killed processes are gone."""
    with contextlib.suppress(OSError):
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)
    return not cgroup.exists()


@contextlib.contextmanager
def _child_cgroups(name: str) -> Generator[list[Path]]:
    children = [parent / name for parent in _own_cgroups()]
    try:
        for child in children:
            child.mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (child / setting).exists():
                    (child / setting).write_text((child.parent / setting).read_text())
        yield children
    finally:
        for child in children:
            wait_for("the sandbox to empty", functools.partial(_remove, child))


def run(command: Sequence[str]) -> int:
    """Run `command` in a new sandbox, then remove every process, mount, cgroup and file of it."""
    with (
        tempfile.TemporaryDirectory(prefix="lab-") as scratch,
        _child_cgroups(Path(scratch).name) as cgroups,
    ):
        # PostgreSQL's own user must get through to its folder.
        os.chmod(scratch, 0o1777)
        home = tempfile.mkdtemp(prefix="home-", dir=scratch)

        def join_cgroups() -> None:
            for cgroup in cgroups:
                (cgroup / "cgroup.procs").write_text(str(os.getpid()))

        script = Path(__file__).with_suffix(".sh")
        argv = ["unshare", *NAMESPACES, "tini", "--", "sh", script, scratch, ADDRESS, *command]
        variables = environment(home) | {"TMPDIR": scratch}
        with subprocess.Popen(argv, env=variables, preexec_fn=join_cgroups) as child:
            try:
                return child.wait()
            finally:
                child.kill()


if __name__ == "__main__":
    main(run)
