"""What changed between two sets of contracts, from a client's side."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from .model import Contracts, Method, Operation
from .refs import Resolver
from .renames import renamed_entries
from .schema import Schema
from .schema_diff import Difference, Direction, Kind, Tier, compare_schemas, fingerprint

Area = Literal["operation", "method", "server request", "event"]
Part = tuple[str, Difference]
Found = tuple[Area, str, str, Difference]  # with the subject and its part
T = TypeVar("T")

# A client names a method, but only reacts to an event; an operation's id is not on the wire.
_REMOVED: dict[Area, Tier] = {
    "operation": "breaks",
    "method": "breaks",
    "server request": "if-read",
    "event": "if-read",
}
_RENAMED: dict[Area, Tier] = {**_REMOVED, "operation": "compatible"}


@dataclass(frozen=True, slots=True)
class Change:
    """One difference in an operation, method, server request or event."""

    area: Area
    subject: str
    part: str  # such as "params" or "response 200"; empty if it is the whole subject
    field: str
    kind: Kind
    detail: str
    breaking: bool
    tier: Tier
    schema: str = ""  # the component schema that holds the field, if one is known to
    schema_field: str = ""  # the field's path in that schema


def diff(old: Contracts, new: Contracts, *, strict: bool = False) -> list[Change]:
    """List the changes from one set of contracts to another. With `strict`, the third tier is breaking too.

    HTTP is compared only if both sets have operations, and the gateway only if both have a catalog.
    """
    found: list[Found] = []
    if old.operations and new.operations:
        found += _table("operation", old.operations, new.operations, _operation, _route)
    if old.methods and new.methods:
        sent, read = partial(_call, "request", "response"), partial(_call, "response", "request")
        found += _table("method", old.methods, new.methods, sent, _signature)
        found += _table("server request", old.server_requests, new.server_requests, read, _signature)
        found += _table("event", old.notifications, new.notifications, _payloads, _signature)
    names = _schema_names(new) if found else {}
    breaking = ("breaks", "if-read", *["strict"] * strict)
    return [
        Change(
            *(area, subject, part, item.field, item.kind, item.detail, item.tier in breaking, item.tier),
            *((names[item.holder], item.inner_field) if names.get(item.holder) else ()),
        )
        for area, subject, part, item in found
    ]


def affecting(changes: list[Change], used: set[str]) -> list[Change]:
    """Keep the changes to what a client uses. Events and server requests reach whoever has a session."""
    listens = "streamSessionEvents" in used or any(name.startswith(("session.", "prompt.")) for name in used)
    return [
        item
        for item in changes
        if (item.subject in used if item.area in ("operation", "method") else listens)
    ]


def _table(
    area: Area,
    old: Mapping[str, T],
    new: Mapping[str, T],
    compare: Callable[[T, T], Iterator[Part]],
    signature: Callable[[str, T], Hashable],
) -> Iterator[Found]:
    gone, added = (
        {k: signature(k, v) for k, v in a.items() if k not in b} for a, b in ((old, new), (new, old))
    )
    renamed = renamed_entries(gone, added)
    for name in sorted({*old, *new} - {*renamed.values()}):
        if name in renamed:
            yield area, name, "", Difference("", "renamed", f"to {renamed[name]}", _RENAMED[area])
        elif name in gone:
            yield area, name, "", Difference("", "removed", "", _REMOVED[area])
        elif name in added:
            yield area, name, "", Difference("", "added", "", "compatible")
        if name in old and (heir := renamed.get(name, name)) in new:
            for part, item in compare(old[name], new[heir]):
                yield area, name, part, item


def _route(_name: str, operation: Operation) -> str:
    return re.sub(r"\{.*?\}", "", f"{operation.method} {operation.path}")


def _signature(name: str, entry: Method | Schema) -> str:
    """Return what a renamed entry keeps: its schemas, and its family too if they say next to nothing."""
    schemas = [entry] if isinstance(entry, Schema) else [entry.params, entry.result]
    is_telling = sum(len(schema.properties) for schema in schemas) > 3
    return fingerprint([is_telling or name.partition(".")[0], *(schema.json for schema in schemas)])


def _schema_names(contracts: Contracts) -> dict[str, str]:
    """Return the names of component schemas by their properties' fingerprint; empty where names compete."""
    resolver, names = Resolver(contracts.documents), {}
    for document, content in contracts.documents.items():
        for name, node in content.get("components", {}).get("schemas", {}).items():
            if properties := Schema(resolver.standalone(document, node)).properties:
                key = fingerprint(properties)
                names[key] = name if names.get(key, name) == name else ""
    return names


def _breaks(condition: bool) -> Tier:
    return "breaks" if condition else "compatible"


def _schemas(part: str, old: Schema | None, new: Schema | None, direction: Direction) -> Iterator[Part]:
    if old and new:
        yield from ((part, item) for item in compare_schemas(old, new, direction))
    elif old or new:
        tier = "if-read" if old and direction == "response" else "compatible"
        yield part, Difference("", "added" if new else "removed", "", tier)


def _payloads(old: Schema, new: Schema) -> Iterator[Part]:
    return _schemas("payload", old, new, "response")


def _call(params: Direction, result: Direction, old: Method, new: Method) -> Iterator[Part]:
    yield from _schemas("params", old.params, new.params, params)
    yield from _schemas("result", old.result, new.result, result)


def _operation(old: Operation, new: Operation) -> Iterator[Part]:
    was, now = (f"{item.method} {item.path}" for item in (old, new))
    if was != now:
        moved = _route("", old) != _route("", new)
        yield "route", Difference("", "changed", f"{was} became {now}", _breaks(moved))
    for location in ("path", "query", "header"):
        yield from _schemas(location, _parameters(old, location), _parameters(new, location), "request")
    yield from _schemas("body", old.body, new.body, "request")
    if old.body_required != new.body_required and new.body:
        detail = "is now required" if new.body_required else "is now optional"
        yield "body", Difference("", "changed", detail, _breaks(new.body_required))
    if old.body and new.body:
        yield from _media_types("body", old.body_media_type, new.body_media_type)
    for status in old.responses | new.responses:
        part, before, after = f"response {status}", old.responses.get(status), new.responses.get(status)
        if before and after:
            yield from _schemas(part, before.schema, after.schema, "response")
            yield from _media_types(part, before.media_type, after.media_type)
        else:  # a client cannot expect a success that it has never heard of
            breaking = bool(after) and status.startswith("2")
            yield part, Difference("", "added" if after else "removed", "", _breaks(breaking))
    yield from _schemas("stream item", old.stream_item, new.stream_item, "response")


def _media_types(part: str, old: str | None, new: str | None) -> Iterator[Part]:
    if old and new and old != new:
        yield part, Difference("", "changed", f"{old} became {new}", "breaks")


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
