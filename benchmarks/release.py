"""The embedded `check`, beside that of the first release."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from hermes_testkit.reports import read_report
from lab import CACHE, ROOT, LabError

from .measure import Row, children_cpu, ratio
from .servers import TESTKIT

COMMIT = "03cd2ea"
FOLDER = CACHE / f"release-{COMMIT}"
RELEASED = FOLDER / "bin" / TESTKIT.name


def install() -> None:
    """Install the release from this repository's history, in a virtual environment of its own."""
    if RELEASED.exists():
        return
    uv = [sys.executable, "-m", "uv", "--quiet"]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "release.tar.gz")
        subprocess.run(["git", "archive", "--prefix=release/", "-o", source, COMMIT], cwd=ROOT, check=True)
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, FOLDER], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", FOLDER, source], check=True)


def _check(program: Path, arguments: list[str]) -> tuple[float, float, int]:
    """Return the seconds and CPU seconds of one `check`, and how many of its checks reached a verdict."""
    with tempfile.TemporaryDirectory() as scratch:
        start, cpu = time.perf_counter(), children_cpu()
        done = subprocess.run([program, "check", *arguments], cwd=scratch, capture_output=True, text=True)
        seconds, cpu = time.perf_counter() - start, children_cpu() - cpu
        if done.returncode not in (0, 1):
            raise LabError(f"{program} check exited with {done.returncode}:\n{done.stderr}")
        report = read_report(Path(scratch, "hermes-report"))
    return seconds, cpu, len(report.ids("passed")) + len(report.ids("failed"))


def compared(work: str, target: Callable[[], AbstractContextManager[list[str]]], goal: str) -> Iterator[Row]:
    """Yield the rows of our `check` and the release's. `target` starts a new one, and gives its arguments."""
    _check(TESTKIT, ["--only", "http.generated.valid"])  # compiles our libraries, as the release's are
    runs = []
    for program in (TESTKIT, RELEASED):
        with target() as arguments:
            runs.append(_check(program, arguments))
    (seconds, cpu, checks), (old_seconds, old_cpu, old_checks) = runs
    yield ratio(
        f"{work}, {checks} checks judged", seconds, f"{COMMIT}, {old_checks} checks", old_seconds, "s", goal
    )
    yield ratio("The same, CPU time of `check` itself", cpu, COMMIT, old_cpu, "s")


def rows() -> Iterator[Row]:
    yield from compared("Embedded `check`", lambda: nullcontext([]), "≤ 0.5")
