"""Programs from conda-forge, fetched with the `micromamba` on PATH."""

import shutil
import subprocess
from pathlib import Path

from . import LabError


def install(prefix: Path, *arguments: str) -> None:
    """Create an environment at `prefix`, unless one was completed there with these arguments."""
    stamp = prefix / "lab-packages"
    if stamp.exists() and stamp.read_text() == " ".join(arguments):
        return
    if not shutil.which("micromamba"):
        raise LabError("the lab installs Python and Kubernetes with micromamba: put it on PATH")
    shutil.rmtree(prefix, ignore_errors=True)
    create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge"]
    subprocess.run([*create, f"--prefix={prefix}", *arguments], check=True)
    stamp.write_text(" ".join(arguments))
