"""A personality: the catalog, version numbers and departures of one release."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ...contracts import Contracts, InputError, load, pinned
from .registry import F, Handler, Override, by_name, declare

PINNED_VERSIONS = {"hermes": "0.21.4", "edith": "0.4.0", "release_date": "2026.9.21", "desktop_contract": "7"}


class Personality:
    """How one release behaves, given as what it changes in the personalities that it `extends`.

    `drop` names inherited departures that it lacks. `contracts` is its catalog, or the path of one, and
    `versions` the numbers that it reports for "hermes" and "edith", and Hermes's "release_date" and
    "desktop_contract". Of several parents, the later wins.
    """

    def __init__(
        self,
        name: str,
        *,
        extends: "Personality | Iterable[Personality]" = (),
        drop: str | Iterable[str] = (),
        contracts: Contracts | Path | str | None = None,
        versions: Mapping[str, str] | None = None,
    ) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", name) or name == "both":
            raise InputError(f"{name!r} cannot name a personality; write a name such as acme-1.2")
        if isinstance(extends, str):
            raise InputError(f"extends takes personalities: write find_personality({extends!r})")
        self.name = name
        self.contracts: Contracts = pinned()
        self.versions: dict[str, str] = dict(PINNED_VERSIONS)
        dropped = {drop} if isinstance(drop, str) else set(drop)
        inherited: list[Override] = []
        for parent in [extends] if isinstance(extends, Personality) else extends:
            inherited += parent.departures.values()
            self.versions |= parent.versions.items() - PINNED_VERSIONS.items()
            if parent.contracts is not pinned():
                self.contracts = parent.contracts
        if unknown := dropped - {item.name for item in inherited}:
            raise InputError(f"{name} cannot drop {min(unknown)!r}: it inherits no such departure")
        if unknown := (versions or {}).keys() - PINNED_VERSIONS.keys():
            raise InputError(f"{name} has a version of {min(unknown)!r}; use {' or '.join(PINNED_VERSIONS)}")
        self.versions |= versions or {}
        if contracts:
            self.contracts = contracts if isinstance(contracts, Contracts) else load(contracts)
        self.departures = by_name(item for item in inherited if item.name not in dropped)

    def departure(
        self,
        name: str,
        *,
        of: Handler | str | Iterable[Handler | str],
        found_by: str | Iterable[str] = (),
        suite: str = "check",
        also: bool = False,
    ) -> Callable[[F], F]:
        """Make an async function `(inner, call)` a departure that wraps operations or methods, by id.

        `found_by` names the checks that report it. `also` adds a further wrapper to the latest departure.
        """
        return declare(
            self.departures,
            self.contracts,
            "departure",
            name,
            of=of,
            found_by=found_by,
            suite=suite,
            also=also,
        )

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Personality({self.name!r})"
