"""Looks through a principal's collections: before a run for what to spare, and after it for leftovers."""

import asyncio
from typing import Any

from ...reports import Leftover
from ..clients.http import HttpClient
from ..engine.check import NotRun
from ..safety.fields import dig
from ..safety.track_http import LISTS

_MAX_PAGES = 500


async def list_all(http: HttpClient, name: str, ids: dict[str, str] | None = None) -> list[Any] | None:
    """Every item of a list, or None if it cannot be read to its end."""
    operation = http.state.contracts.operations.get(name)
    if operation is None:
        return []
    query: dict[str, Any] = {}
    if limit := operation.parameter("limit"):
        query["limit"] = limit.schema.json.get("maximum", 50)
    items, cursors = [], set()
    while len(cursors) < _MAX_PAGES:
        try:
            reply = await http.call(name, ids, query=query)
        except NotRun:
            return None
        page, cursor = dig(reply.json, "items"), dig(reply.json, "nextCursor")
        if reply.status in (404, 501) and not cursors:
            return []
        if not reply.ok or not isinstance(page, list):
            return None
        items += page
        if not cursor or not isinstance(cursor, str):
            return items
        if cursor in cursors:
            return None
        cursors.add(cursor)
        query["cursor"] = cursor
    return None


async def list_objects(http: HttpClient) -> tuple[dict[tuple[str, str], dict[str, Any]], list[str]]:
    """A principal's objects by kind and id, and the lists that could not be read.

    Listing also brings into the ledger whatever carries the run's id.
    """
    found, unread = {}, []
    # Members and bindings are known by their pool and bundle, so those come first.
    parents = ("listPools", "listToolBundles")
    for names in (parents, [name for name in LISTS if name not in parents]):
        for name, items in zip(names, await asyncio.gather(*(list_all(http, n) for n in names)), strict=True):
            unread += [name] if items is None else []
            found |= {(LISTS[name], i["id"]): i for i in items or () if isinstance(dig(i, "id"), str)}
    return found, unread


async def take_inventory(http: HttpClient) -> None:
    """Note what a principal has before the run, which the run will never take for its own."""
    guard = http.state.guard
    found, unread = await list_objects(http)
    guard.existing.update(found)
    guard.unlisted.update(unread)
    guard.foreign.update(id for _, id in found)
    # Builds and images outlive the runs that made them, and junk cannot reach their lists.
    guard.owns_nothing_else[http.who] = not unread and all(kind in ("build", "image") for kind, _ in found)


async def spare_strangers(http: HttpClient) -> list[Leftover]:
    """Before an old ledger is acted on: disown each listed object that does not bear the run's id.

    A target that was reset, or another one, may have given the ledger's ids to other objects.
    Returns those that the ledger still counted as alive.
    """
    guard, ledger = http.state.guard, http.state.ledger
    alive, spared = {(entry.kind, entry.id) for entry in ledger.alive()}, []
    found, _ = await list_objects(http)
    for (kind, id), item in found.items():
        adopted = ledger.owns(item.get("poolId"), "pool") or ledger.owns(item.get("bundleId"), "bundle")
        if adopted or ledger.run_id in repr(item):
            continue
        guard.existing.add((kind, id))
        guard.foreign.add(id)
        if entry := ledger.get(id, kind):
            ledger.disown(entry)
        if (kind, id) in alive:
            spared.append(Leftover(kind, id, "spared: it lacks the run's id, so it may be someone else's"))
    return spared
