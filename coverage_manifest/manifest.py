"""Building the manifest, and finding what is wrong with a stored one."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..contracts import Contracts
from ..contracts.documents import json_by_lines
from ..reports import Report
from .sdk_paths import OPERATION_PATHS, method_path, resource_of

CHECKED_IN = Path(__file__).parent / "manifest.json"
KINDS = ("operations", "methods")
Manifest = dict[str, Any]


def build_manifest(
    contracts: Contracts,
    stateful: Collection[str],
    checks: Mapping[str, Collection[str]],
    run: Report | None = None,
    plain: Collection[str] = (),
) -> Manifest:
    """Describe how each operation and method is served and checked.

    `plain` names the methods that are answered from data.
    `checks` maps each check's id to its subjects. With a run, each entry says how deep that run got.
    """
    depths = run.coverage.operations | run.coverage.methods if run else {}

    def entry(name: str, effect: str, path: str | None) -> dict[str, Any]:
        return {
            "sdk": path,
            "sdk_resource": path and resource_of(path),
            "effect": effect,
            "served": "stateful" if name in stateful else "plain" if name in plain else "generated",
            "checks": sorted(check for check, subjects in checks.items() if name in subjects),
        } | ({"depth": depths.get(name, "untried")} if run else {})

    methods = contracts.methods
    return {
        "version": 1,
        "operations": {
            name: entry(name, item.effect, OPERATION_PATHS.get(name))
            for name, item in sorted(contracts.operations.items())
        },
        "methods": {
            name: entry(name, methods[name].effect, method_path(name, methods)) for name in sorted(methods)
        },
    }


def dump_manifest(manifest: Manifest) -> bytes:
    """Return the manifest as JSON, with one entry to a line."""
    return json_by_lines(manifest, 2)


def faults_of(stored: Any, current: Manifest) -> list[str]:
    """List how a stored manifest is stale or incomplete."""
    faults = []
    for kind in KINDS:
        known = stored.get(kind, {}) if isinstance(stored, dict) else {}
        faults += [f"{name} is in no contract" for name in known if name not in current[kind]]
        for name, entry in current[kind].items():
            if name not in known:
                faults.append(f"{name} has no entry")
            elif known[name] != entry:
                faults.append(f"{name} is stale")
            if not entry["sdk"]:
                faults.append(f"{name} has no SDK path")
            if not entry["checks"]:
                faults.append(f"{name} is covered by no check")
    return faults
