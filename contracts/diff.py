"""What changed between two sets of contracts, from a client's side."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from .model import Contracts, Method, Operation
from .schema import Schema
from .schema_diff import Difference, Direction, compare_schemas

Area = Literal["operation", "method", "server request", "event"]
Part = tuple[str, Difference]
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Change:
    """One difference in an operation, method, server request or event."""

    area: Area
    subject: str
    part: str  # such as "params" or "response 200"; empty if it is the whole subject
    field: str
    kind: Literal["added", "removed", "changed"]
    detail: str
    breaking: bool


def diff(old: Contracts, new: Contracts) -> list[Change]:
    """List the changes from one set of contracts to another.

    HTTP is compared only if both sets have operations, and the gateway only if both have a catalog.
    """
    changes: list[Change] = []
    if old.operations and new.operations:
        changes += _table("operation", old.operations, new.operations, _operation)
    if old.methods and new.methods:
        changes += _table("method", old.methods, new.methods, lambda a, b: _call(a, b, "request", "response"))
        requests = old.server_requests, new.server_requests
        changes += _table("server request", *requests, lambda a, b: _call(a, b, "response", "request"))
        events = old.notifications, new.notifications
        changes += _table("event", *events, lambda a, b: _schemas("payload", a, b, "response"))
    return changes


def affecting(changes: list[Change], used: set[str]) -> list[Change]:
    """Keep the changes to what a client uses. Events and server requests reach whoever has a session."""
    listens = "streamSessionEvents" in used or any(name.startswith(("session.", "prompt.")) for name in used)
    return [
        item
        for item in changes
        if (item.subject in used if item.area in ("operation", "method") else listens)
    ]


def _table(
    area: Area, old: Mapping[str, T], new: Mapping[str, T], compare: Callable[[T, T], Iterator[Part]]
) -> Iterator[Change]:
    for name in sorted({*old, *new}):
        if name not in old or name not in new:
            yield Change(area, name, "", "", "added" if name in new else "removed", "", name in old)
        else:
            for part, item in compare(old[name], new[name]):
                yield Change(area, name, part, item.field, item.kind, item.detail, item.breaking)


def _schemas(part: str, old: Schema | None, new: Schema | None, direction: Direction) -> Iterator[Part]:
    if old and new:
        yield from ((part, item) for item in compare_schemas(old, new, direction))
    elif old or new:
        yield part, Difference("", "added" if new else "removed", "", bool(old) and direction == "response")


def _call(old: Method, new: Method, params: Direction, result: Direction) -> Iterator[Part]:
    yield from _schemas("params", old.params, new.params, params)
    yield from _schemas("result", old.result, new.result, result)


def _operation(old: Operation, new: Operation) -> Iterator[Part]:
    was, now = (f"{item.method} {item.path}" for item in (old, new))
    if was != now:
        moved = re.sub(r"\{.*?\}", "", was) != re.sub(r"\{.*?\}", "", now)
        yield "route", Difference("", "changed", f"{was} became {now}", moved)
    for location in ("path", "query", "header"):
        yield from _schemas(location, _parameters(old, location), _parameters(new, location), "request")
    yield from _schemas("body", old.body, new.body, "request")
    if old.body_required != new.body_required and new.body:
        detail = "is now required" if new.body_required else "is now optional"
        yield "body", Difference("", "changed", detail, new.body_required)
    if old.body and new.body:
        yield from _media_types("body", old.body_media_type, new.body_media_type)
    for status in old.responses | new.responses:
        part, before, after = f"response {status}", old.responses.get(status), new.responses.get(status)
        if before and after:
            yield from _schemas(part, before.schema, after.schema, "response")
            yield from _media_types(part, before.media_type, after.media_type)
        else:  # a client cannot expect a success that it has never heard of
            breaking = bool(after) and status.startswith("2")
            yield part, Difference("", "added" if after else "removed", "", breaking)
    yield from _schemas("stream item", old.stream_item, new.stream_item, "response")


def _media_types(part: str, old: str | None, new: str | None) -> Iterator[Part]:
    if old and new and old != new:
        yield part, Difference("", "changed", f"{old} became {new}", True)


def _parameters(operation: Operation, location: str) -> Schema:
    """One location's parameters as an object. Path parameters go by position, and headers in any case."""
    declared = [item for item in operation.parameters if item.location == location]
    declared.sort(key=lambda item: operation.path.find(f"{{{item.name}}}"))
    names = {"path": lambda index, _: f"#{index}", "header": lambda _, name: name.lower()}
    named = {
        names.get(location, lambda _, name: name)(i, item.name): item for i, item in enumerate(declared, 1)
    }
    properties = {name: item.schema.json for name, item in named.items()}
    required = [name for name, item in named.items() if item.required]
    shared = {key: node for item in declared for key, node in item.schema.json.get("$defs", {}).items()}
    return Schema({"type": "object", "properties": properties, "required": required, "$defs": shared})
