"""Choosing the contracts to work with: the pinned set, or a user's own, completed from it."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

from .documents import InputError
from .loader import pinned
from .model import Contracts
from .releases import RELEASES, shipped

NAMES = ("pinned", *RELEASES)


def shipped_name(given: Path | str) -> str | None:
    """Return the name of the shipped contracts that a text stands for, or None for a path.

    A file or folder of the user's that is called like a release is still that file or folder.
    """
    name = str(given).strip().lower()
    return name if given == "pinned" or (name in NAMES and not Path(given).exists()) else None


def load(path: Path | str | None = None, *, complete: bool = True) -> Contracts:
    """The contracts in a file or folder; the shipped ones for None, "pinned" or a release's name.

    With `complete`, a lone Hermes catalog gets the pinned HTTP documents beside it, and HTTP
    documents that relay native calls but bring no catalog get the pinned one.
    """
    if path is None or (name := shipped_name(path)) == "pinned":
        return pinned()
    if name:
        return shipped(name)
    if not Path(path).exists():
        raise InputError(f"{path} does not exist; name a file, a folder or one of: {', '.join(NAMES)}")
    from .importer import read_contracts

    imported = read_contracts([Path(path)])
    own = imported.contracts
    for notice in imported.notices:
        _warn_once(notice)
    for kind, what, entries in (("openapi", "operation", own.operations), ("openrpc", "method", own.methods)):
        files = [source.file for source in own.sources if kind in own.documents[source.name]]
        if complete and files and not entries:
            raise InputError(f"{', '.join(files)}: no {what} is declared")
    if not complete or (own.operations and own.methods):
        return own
    if own.operations and not (own.has_edith_operations and "invokeHermesRpc" in own.operations):
        return own
    if own.has_foreign_catalog:
        return own
    base = pinned()
    missing = "openrpc" if own.operations else "openapi"
    added = tuple(source for source in base.sources if missing in base.documents[source.name])
    return replace(
        own if own.methods else base,
        operations=own.operations or base.operations,
        sources=own.sources + added,
        documents={source.name: base.documents[source.name] for source in added} | own.documents,
    )


@cache
def _warn_once(notice: str) -> None:
    logging.getLogger("hermes_testkit").warning("%s", notice)
