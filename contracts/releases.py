"""The catalogs of the Hermes releases that ship with this package.

The oldest is the pinned one. Each later one is `pinned/hermes-VERSION.json`: the entries and effect labels
that differ from the release before, by name, with null for an entry that is gone.
"""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from .loader import build, pinned, read_pinned
from .model import Contracts

RELEASES = ("hermes-0.21.4", "hermes-0.21.5", "hermes-0.22.2")  # oldest first
_LISTS = ("methods", "x-server-requests", "x-notifications")


def release_for(version: str) -> str | None:
    """Return the name of the shipped release with this version, such as `0.22.2` or `v0.22.2.post1`."""
    found = re.match(r"v?(\d+\.\d+\.\d+)", version.strip().lower())
    return name if found and (name := f"hermes-{found[1]}") in RELEASES else None


@cache
def shipped(release: str) -> Contracts:
    """Return a release's catalog, with the pinned HTTP documents beside it."""
    if release == RELEASES[0]:
        return pinned()
    earlier, changes = shipped(RELEASES[RELEASES.index(release) - 1]), read_pinned(release)
    catalog: dict[str, Any] = earlier.documents["gateway"]
    merged = {
        section: {name: entry for name, entry in sorted((entries | changes[section]).items()) if entry}
        for section, entries in entries_by_name(catalog).items()
    }
    version = {"version": release.removeprefix("hermes-")}
    catalog = {**catalog, "info": catalog["info"] | version, "components": {"schemas": merged["schemas"]}}
    catalog |= {section: list(merged[section].values()) for section in _LISTS}
    sources = [
        replace(source, sha256=changes["sha256"], **version) if source.name == "gateway" else source
        for source in earlier.sources
    ]
    labels = read_pinned("effects") | {"methods": method_labels(release)}
    return build(earlier.documents | {"gateway": catalog}, sources, labels)


def method_labels(release: str) -> dict[str, dict[str, Any]]:
    """Return the effect labels of the methods of a release and of those before it."""
    labels = read_pinned("effects")["methods"]
    for name in RELEASES[1 : RELEASES.index(release) + 1]:
        labels |= read_pinned(name)["effects"]
    return labels


def entries_by_name(catalog: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the sections of an OpenRPC catalog, each as a mapping from name to entry."""
    lists = {section: {entry["name"]: entry for entry in catalog[section]} for section in _LISTS}
    return lists | {"schemas": catalog["components"]["schemas"]}
