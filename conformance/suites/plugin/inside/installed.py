"""Prints what an interpreter has installed, as a line of JSON. It imports neither Hermes nor a plugin."""

import json
import os
import platform
import site
import sys
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def locate(module: str) -> str:
    """The folder of a package, or the file of a module; empty if there is neither."""
    top, *rest = module.split(".")
    spec = find_spec(top)
    if spec is None:
        return ""
    path = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])), *rest)
    found = [path, *path.parent.glob(f"{path.name}.*")]
    return next((str(item) for item in found if item.exists()), "")


def describe(package: Distribution) -> dict[str, Any]:
    """Return a distribution's name, place and plugin entry points."""
    entries = package.entry_points.select(group="hermes_agent.plugins")
    return {
        "name": package.name or "",
        "version": package.version or "",
        "site": str(package.locate_file("")),
        "requested": package.read_text("REQUESTED") is not None,
        "record": str(getattr(package, "_path", "")),
        "entry_points": [
            {"key": entry.name, "value": entry.value, "module": entry.module, "path": locate(entry.module)}
            for entry in entries
        ],
    }


if __name__ == "__main__":
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    found = {
        "python_version": platform.python_version(),
        "sites": [path for path in sys.path if path in sites and os.path.isdir(path)],
        "hermes_cli": locate("hermes_cli"),
        "packages": [describe(package) for package in distributions()],
    }
    print(f"\n{json.dumps(found)}")
