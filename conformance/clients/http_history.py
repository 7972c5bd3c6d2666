"""The invariants of HTTP that compare one exchange with earlier ones, about the run's own objects.

Requests overlap, so two replies are compared only if no write to their object came between or beside them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from ...contracts import Contracts, Operation
from ..engine.check import SHOULD, Check, invariant
from ..engine.results import Results
from ..safety.fields import dig, leaves
from ..safety.operation_call import OperationRequest
from .http_response import HttpResponse

SAME_OBJECT = invariant(
    "http.history.same-object",
    "Between writes, an object is the same in the reply to a write, in each read and in each list.",
    source="the operations' contracts: one schema for all three; RFC 9110 §9.2.1",
)
CREATED = invariant(
    "http.history.created", "What a write says that it has made can be read.", source="RFC 9110 §15.3.2"
)
LISTED = invariant(
    "http.history.listed",
    "A whole list holds each of the run's objects that was there before and after it.",
    source="the operation's contract",
)
ERROR_LEAVES_NOTHING = invariant(
    "http.history.error-leaves-nothing",
    "A create or an update that ends in a server error leaves nothing behind.",
    source="RFC 9110 §15.6.1",
    level=SHOULD,
)

# Beside what a client writes, the fields that only a write changes.
_SETTLED = {"owner", "createdAt", "instanceId", "profileId", "sessionId", "providerId", "path"}
_SETTLED |= {"recipeDigest", "digest", "repository", "platforms", "immutableReference", "userCode"}
# A client writes these, and a server may change them by itself too.
_RESTLESS = {"status", "title", "poolId", "desiredState"}
_IN_THE_MAKING = ("pending", "provisioning", "starting", "creating")


@dataclass(frozen=True)
class _Route:
    """The objects that one operation reads by id."""

    read: Operation
    settled: frozenset[str]


@dataclass
class _Sighting:
    """An object as one reply showed it."""

    document: dict[str, Any]
    by: str  # the operation
    began: int
    first: int  # when it was first known to exist
    missing_from: tuple[HttpResponse, int] | None = None  # a list, and when that ended


def _fields(operation: Operation) -> dict[str, Any]:
    spec = operation.response(operation.success_statuses[0]) if operation.success_statuses else None
    return spec.schema.properties if spec and spec.schema else {}


@cache
def _routes(contracts: Contracts) -> dict[str, _Route]:
    """Return, for each operation that creates, reads, lists or updates a kind of object, that kind."""
    operations, routes = contracts.operations.values(), {}
    for read in operations:
        if read.method == "GET" and read.path.endswith("}") and "id" in _fields(read):
            paths = read.path, read.path.rpartition("/")[0]
            family = [item for item in operations if item.path in paths and item.method != "DELETE"]
            written = {name for item in family if item.body for name in item.body.properties}
            settled = frozenset(_fields(read).keys() & (written | _SETTLED) - _RESTLESS)
            routes |= dict.fromkeys((item.id for item in family), _Route(read, settled))
    return routes


def _is_kept(before: Any, now: Any) -> bool:
    """Return whether all that was shown is still shown. Work in progress may have added fields."""
    if isinstance(before, dict) and isinstance(now, dict):
        return all(_is_kept(value, now.get(name)) for name, value in before.items())
    return before == now or before is None or (now is None and before in ("", [], {}))


def _label(document: Any) -> str | None:
    label = dig(document, "name") or dig(document, "title")
    return label if isinstance(label, str) else None


class HttpHistory:
    """Remembers what a run has been shown. Every request, housekeeping too, passes `begin` and `end`."""

    def __init__(self, contracts: Contracts, results: Results, is_ours: Callable[..., bool]) -> None:
        self._routes, self._results, self._is_ours = _routes(contracts), results, is_ours
        self._clock = count(1)
        self._writing: Counter[str] = Counter()  # by id; a write that got no reply never ends
        self._written: dict[str, int] = {}  # by id, when its last write ended
        self._doomed: set[str] = set()  # the ids that a request may have deleted or spoiled
        self._seen: dict[tuple[str, ...], dict[str, _Sighting]] = {}  # by caller, kind and parents; by id
        self._unread: dict[tuple[str, str], HttpResponse] = {}  # by caller and id, the reply that made it
        self._may_exist: Counter[tuple[str, str]] = Counter()  # by kind and name, the writes not failed
        self._crashed: dict[tuple[str, str], HttpResponse] = {}  # by kind and name
        self._crashed_updates: dict[str, tuple[HttpResponse, int]] = {}  # by id

    def begin(self, call: OperationRequest) -> int:
        """Note that a request is about to be sent, and return the moment, for `end`."""
        if call.operation.method != "GET":
            self._writing.update(call.ids.values())
            if call.operation.method == "DELETE" or dig(call.body, "desiredState") == "deleted":
                self._doomed.update(list(call.ids.values())[-1:])
            if name := _label(call.body):
                self._may_exist[self._kind(call), name] += 1
        return next(self._clock)

    def end(self, began: int, reply: HttpResponse) -> None:
        """Judge a reply by the earlier ones, and remember it."""
        call, now = reply.call, next(self._clock)
        assert call
        route, ids = self._routes.get(call.operation.id), list(call.ids.values())
        if call.operation.method == "GET":
            self._first_read(reply, ids)
        elif not self._end_write(reply, call, began, now):
            return
        if not route or reply.status not in (200, 201) or not isinstance(reply.json, dict):
            return
        parents = ids[:-1] if call.operation.path == route.read.path else ids
        seen = self._seen.setdefault((reply.sent.caller, route.read.id, *parents), {})
        is_list = call.operation.method == "GET" and call.operation is not route.read
        items = reply.get("items") if is_list else [reply.json]
        shown = {str(dig(item, "id")): item for item in items} if isinstance(items, list) else {}
        for id, document in shown.items():
            if crash := self._crashed.get(name := (route.read.id, _label(document) or "")):
                self._judge(ERROR_LEAVES_NOTHING, crash, self._may_exist[name], "no object", "it is stored")
            if self._is_ours(id) and self._doomed.isdisjoint((id, *parents)):
                sighting = _Sighting(document, call.operation.id, began, now)
                if call.operation.method != "GET":
                    sighting.began = now
                if (before := seen.get(id)) and call.operation.method == "GET":
                    sighting.first = before.first
                    self._compare(route, before, sighting, reply, [id, *parents[-1:]])
                seen[id] = sighting
        if is_list and "?" not in reply.sent.path and not reply.get("nextCursor"):
            self._results.passed(LISTED, call.operation.id)
            for id in seen.keys() - shown.keys():
                if seen[id].first < began and not seen[id].missing_from:
                    seen[id].missing_from = reply, now

    def _kind(self, call: OperationRequest) -> str:
        route = self._routes.get(call.operation.id)
        return route.read.id if route else ""

    def _end_write(self, reply: HttpResponse, call: OperationRequest, began: int, now: int) -> bool:
        """Note the end of a write. Return whether no other write to its object overlapped it."""
        ids = list(call.ids.values())
        self._writing.subtract(ids)
        is_alone = self._is_quiet(ids[-1:], began)
        if reply.status == 500 and (kind := self._kind(call)):
            self._results.passed(ERROR_LEAVES_NOTHING, call.operation.id)
            if call.operation.method == "POST" and (name := _label(call.body)):
                self._crashed[kind, name] = reply
            elif call.operation.method != "POST" and is_alone:
                self._crashed_updates[ids[-1]] = reply, began
                return False  # nothing should have been written
        if reply.status in range(400, 501) and (name := _label(call.body)):
            self._may_exist[self._kind(call), name] -= 1
        self._written.update(dict.fromkeys(ids, now))
        if reply.ok and call.operation.method == "POST":
            for id in (reply.get("id"), None if ids else reply.get("instanceId")):
                if self._is_ours(id) and not call.junk:
                    self._unread.setdefault((reply.sent.caller, str(id)), reply)
        if reply.ok and call.junk:  # what it then shows is the same fault as accepting it
            self._doomed.add(str(reply.get("id")))
        return is_alone or call.operation.method == "POST"

    def _is_quiet(self, ids: list[str], since: int) -> bool:
        return not any(self._writing[id] or self._written.get(id, 0) > since for id in ids)

    def _first_read(self, reply: HttpResponse, ids: list[str]) -> None:
        """Judge the first read of an object that a write has named."""
        assert reply.call
        route = self._routes.get(reply.call.operation.id)
        if not route or route.read is not reply.call.operation:
            return
        if not self._is_ours(ids[-1], list(reply.call.ids)[-1].removesuffix("Id")):
            return  # the id of another kind of object
        made = self._unread.get(key := (reply.sent.caller, ids[-1]))
        if made and made.call and ids[:-1] == list(made.call.ids.values())[: len(ids) - 1]:
            del self._unread[key]
            related = [*ids, *map(str, leaves(made.call.body))]
            if self._doomed.isdisjoint(related):
                seen = f"{route.read.id} answers {reply.status}"
                self._judge(CREATED, made, reply.status not in (404, 410), "an object that can be read", seen)

    def _compare(
        self, route: _Route, before: _Sighting, now: _Sighting, reply: HttpResponse, ids: list[str]
    ) -> None:
        if before.missing_from and now.began < before.missing_from[1]:
            now.missing_from = before.missing_from
        elif before.missing_from and now.document.get("status") != "deleting":
            expected = f"a list with {ids[0]}, which was read before and after it"
            self._judge(LISTED, before.missing_from[0], False, expected, "an object is missing")
        if before.document.get("status") in _IN_THE_MAKING:
            return
        crash, when = self._crashed_updates.get(ids[0], (None, 0))
        if not self._is_quiet(ids, min(before.began, now.began)) or now.began < before.first:
            return
        changed = [
            name
            for name in sorted(route.settled)
            if not _is_kept(*(s.document.get(name) for s in (before, now)))
        ]
        if crash and when > before.began:
            self._judge(ERROR_LEAVES_NOTHING, crash, not changed, "no change", "it took effect")
        else:
            expected = f"{ids[0]} as {before.by} showed it"
            self._judge(SAME_OBJECT, reply, not changed, expected, f"it differs in {', '.join(changed)}")

    def _judge(self, check: Check, reply: HttpResponse, holds: object, expected: str, observed: str) -> None:
        if holds:
            self._results.passed(check, reply.subject or "")
        else:
            self._results.failed(check, reply.failure(expected, observed, cause=observed))
