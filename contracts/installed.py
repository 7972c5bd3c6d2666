"""Taking the gateway catalog from an installed Hermes."""

import os
import subprocess
from pathlib import Path

from .documents import InputError

TIMEOUT_SECONDS = 120


def export_catalog(python: Path, scratch: Path) -> Path:
    """Run Hermes's interpreter (or that of a virtual environment) with a throwaway home; return the file."""
    if python.is_dir():
        python = python / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    elif python.stem == "hermes":  # the command, which a virtual environment keeps beside its interpreter
        python = python.resolve().with_stem("python")
    catalog = scratch / "gateway.openrpc.json"
    home = dict.fromkeys(("HOME", "USERPROFILE", "HERMES_HOME"), str(scratch))
    command = [python.absolute(), "-I", Path(__file__).with_name("catalog_export.py"), catalog]
    try:
        done = subprocess.run(
            command,
            env=os.environ | home,
            cwd=scratch,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {python}: {error}") from None
    if done.returncode or not catalog.exists():
        cause = (done.stderr.strip().splitlines() or ["no output"])[-1]
        raise InputError(f"{python} has no Hermes with a gateway catalog (0.19.0 has none): {cause}")
    return catalog
