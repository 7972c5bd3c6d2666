"""Fixed, safe values for the fields that may not hold generated ones.

A field is named by the end of its dotted path; list positions are left out. Text in angle
brackets is a placeholder that the resource factory fills in when the request is sent.
"""

import re
from collections.abc import Collection
from typing import Any

Path = tuple[str, ...]

TEXT = "hermes-testkit"
NOWHERE = "/nonexistent/hermes-testkit"
NO_HOST = "hermes-testkit.invalid"
OWNER = {"tenantId": "<tenant>", "subjectId": "<subject>"}


VALUES: dict[str, list[Any]] = {
    "owner": [OWNER],
    "profile.name": ["<name>"],
    "recipe.name": ["<name>"],
    "workloadName": ["<name>"],
    "config": [{"agent": {"max_turns": 7}}],
    "password": ["not-a-real-password"],
    "cloneFrom": ["default"],
    "model": ["scripted"],
    "provider": ["custom"],
    "desiredState": ["running"],
    "strategy": ["round_robin", "least_sessions", "least_busy", "random", "sticky_key"],
    "minimumSize": [0],
    "desiredSize": [1],
    "maximumSize": [2],
    "idleTtlSeconds": [0],
    "ttlSeconds": [60],
    "requiredLabels": [{"run": "<run>"}],
    "timeoutSeconds": [1, 600],
    "max_tokens": [16],
    "stream": [False],
    "deadline": ["2999-01-01T00:00:00Z"],
    "enabledTools": [["<tool>"]],
    "cpu": ["100m", 1],
    "memory": ["64Mi", 2**26],
    "ephemeralStorage": ["64Mi", 2**26],
    "persistentVolumeSize": ["64Mi", 2**26],
    "extraHosts": [{NO_HOST: "127.0.0.1"}],
    "workingDirectory": ["/tmp"],
    "imageDigest": ["sha256:" + "0" * 64],
    "checksum": ["sha256:" + "0" * 64],
    "baseImage": ["<base image>"],
    "repository": ["<repository>"],
    "packages.apt": [["tree"]],
    "packages.python": [["six"]],
    "packages.node": [["ms"]],
    "artifacts.destination": ["/opt/hermes-extension/hermes-testkit"],
    "artifacts.mode": ["0444"],
    "user": ["10000:10000"],
    "exposedPorts": [[9119]],
    "tags": [["<name>"]],
    "poolId": ["<fresh pool>"],
    "managedImageId": ["<shared image>"],
    "mcpServerId": ["<shared server>"],
    "mcpServers": [["<shared server>"]],
    "toolBundles": [["<shared bundle>"]],
    "toolBindingIds": [["<shared binding>"]],
    "profileId": ["<unknown id>"],
    "artifactId": ["<unknown id>"],
}

# For every other field that a target could act on, by what its name says.
_COUNT = re.compile(r"size|count|replicas|instances|gpu|cpu|memory|storage|workers|tokens", re.IGNORECASE)
_BY_NAME = [
    (re.compile(r"command|executable|^args$|script", re.IGNORECASE), "true"),
    (re.compile(r"ur[li]s?$|endpoint", re.IGNORECASE), "<double url>"),
    (re.compile(r"path|home|dir(ectory)?$|file$", re.IGNORECASE), NOWHERE),
    (re.compile(r"image$", re.IGNORECASE), f"{NO_HOST}/none"),
    (re.compile(r"host(name)?$", re.IGNORECASE), NO_HOST),
]


def suffixes(path: Path) -> list[str]:
    """The dotted ends of a path, longest first."""
    return [".".join(path[start:]) for start in range(len(path))]


def named(path: Path, names: Collection[str]) -> bool:
    """Whether the field, or one that contains it, is among `names`."""
    return any(name in names for end in range(len(path), 0, -1) for name in suffixes(path[:end]))


def fixed_values(path: Path, node: dict[str, Any]) -> list[Any] | None:
    """The values to which a field is pinned, or None if any simple value is safe."""
    if path == ("name",):  # cleanup knows the run's objects by their names
        return ["<name>"]
    for name in suffixes(path):
        if name in VALUES:
            return VALUES[name]
    if node.get("type") == "string" and not node.keys() & {"enum", "const"}:
        if node.get("format") == "uri":
            return ["<double url>"]
        return next(([value] for pattern, value in _BY_NAME if path and pattern.search(path[-1])), None)
    return None


def is_count(path: Path) -> bool:
    """Whether a large value here could make a target allocate something."""
    return bool(path and _COUNT.search(path[-1]))
