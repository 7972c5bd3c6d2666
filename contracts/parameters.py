"""Writing and reading HTTP parameters in every style of OpenAPI. The mock and `check` share it."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote, unquote_plus

import orjson

from .documents import parse_json
from .media_types import is_json
from .model import Operation, Parameter
from .schema import Schema

ABSENT: Any = object()
Fields = dict[str, list[str]]  # the texts sent under each name, still percent-encoded
Coder = Callable[[str], str]

_LITERAL = re.compile(r"true|false|-?\d+(\.\d+)?([eE][-+]?\d+)?")
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_MAX_BRACKETS = 16


def as_text(value: Any) -> str:
    """Return one value as text. No style defines a nested list or object, so that is JSON."""
    if isinstance(value, bool | list | dict):
        return orjson.dumps(value).decode()
    return "" if value is None else str(value)


def escape(text: str) -> str:
    """Percent-encode all that is not unreserved."""
    return quote(text, safe="", errors="surrogatepass")


def write_fields(parameter: Parameter, value: Any, encode: Coder = escape) -> list[tuple[str, str]]:
    """Return the encoded names and texts that carry a value in a query, a cookie or a form."""
    name = encode(parameter.name)
    if parameter.media_type:
        return [(name, encode(_as_content(parameter, value)))]
    if isinstance(value, dict) and parameter.style == "deepObject":
        return [(encode(key), encode(text)) for key, text in _bracketed(parameter.name, value)]
    if isinstance(value, dict) and parameter.explode:
        return [
            (encode(key), encode(as_text(item)))
            for key, child in value.items()
            for item in (child if isinstance(child, list) else [child])
            if item is not None
        ]
    texts = [encode(as_text(item)) for item in _items(value)]
    if parameter.explode or parameter.style == "deepObject":
        return [(name, text) for text in texts]
    delimiter = _DELIMITERS.get(parameter.style)
    return [(name, (encode(delimiter) if delimiter else ",").join(texts))]


def write_text(parameter: Parameter, value: Any) -> str:
    """Return the text that carries a value in a path or a header."""
    encode = escape if parameter.location == "path" else str
    if parameter.media_type:
        return encode(_as_content(parameter, value))
    if parameter.style == "matrix":
        return "".join(
            f";{name}={text}" if text else f";{name}" for name, text in write_fields(parameter, value)
        )
    prefix = "." if parameter.style == "label" else ""
    dots = "%2E" if prefix and parameter.explode else "."
    texts = [encode(as_text(item)).replace(".", dots) for item in _items(value)]
    if isinstance(value, dict) and parameter.explode:
        texts = [f"{key}={text}" for key, text in zip(texts[::2], texts[1::2], strict=True)]
    return prefix + (prefix if prefix and parameter.explode else ",").join(texts)


def write_parameters(operation: Operation, values: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """Return the path with its query, and the headers, for values by `Parameter.key`. None is left out."""
    path, headers = operation.path, {}
    fields: dict[str, list[str]] = {"query": [], "cookie": []}
    for parameter in operation.parameters:
        if (value := values.get(parameter.key)) is None:
            continue
        if parameter.location == "path":
            path = path.replace(f"{{{parameter.name}}}", write_text(parameter, value))
        elif parameter.location == "header":
            headers[parameter.name] = write_text(parameter, value)
        else:
            fields[parameter.location] += map("=".join, write_fields(parameter, value))
    if fields["cookie"]:
        headers["Cookie"] = "; ".join(fields["cookie"])
    return path + ("?" + "&".join(fields["query"]) if fields["query"] else ""), headers


def _as_content(parameter: Parameter, value: Any) -> str:
    return orjson.dumps(value).decode() if is_json(parameter.media_type or "") else as_text(value)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [part for pair in value.items() if pair[1] is not None for part in pair]
    return value if isinstance(value, list) else [value]


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _bracketed(f"{name}[{key}]", child)
    elif value is not None:
        yield from ((name, as_text(item)) for item in _items(value))


def split_fields(text: str, separator: str = "&") -> Fields:
    """Split a query, a form, a Cookie header or a matrix segment. Only the names are decoded."""
    fields: Fields = {}
    for field in filter(None, text.split(separator)):
        name, _, value = field.strip().partition("=")
        fields.setdefault(_decoded(name), []).append(value)
    return fields


def read_parameters(
    operation: Operation, path: str, ids: Mapping[str, str], query: str, headers: Mapping[str, str]
) -> dict[str, Any]:
    """Return the parameters that were sent, by `Parameter.key`, typed where the text allows.

    `ids` are the decoded variables of `path`, and `headers` have lower-case names.
    """
    values: dict[str, Any] = dict(ids)
    fields = split_fields(query) if query else None
    for parameter, is_text, is_scalar in _to_read(operation):
        name, location, value = parameter.name, parameter.location, ABSENT
        if location == "header":
            if (text := headers.get(name.lower())) is not None:
                value = text if is_text else read_text(parameter, text)
        elif location == "query":
            if fields and is_scalar and len(texts := fields.get(name, ())) < 2:
                value = typed(parameter.schema, _decoded(texts[0])) if texts else ABSENT
            elif fields:
                value = read_fields(parameter, fields, _names(operation, location))
        elif location == "path":
            if name in ids:
                value = read_text(parameter, _encoded_variable(operation, path, name) or escape(ids[name]))
        elif cookies := headers.get("cookie"):
            value = read_fields(parameter, split_fields(cookies, ";"), _names(operation, location), unquote)
        if value is not ABSENT:
            values[parameter.key] = value
    return values


def read_fields(
    parameter: Parameter, fields: Fields, declared: Collection[str] = (), decode: Coder = unquote_plus
) -> Any:
    """Return what a query, cookies or a form carry, or `ABSENT`. `declared` names its neighbours."""
    schema, texts = parameter.schema, fields.get(parameter.name)
    if texts == [""] and parameter.allows_empty:
        return ABSENT
    if texts and len(texts) == 1 and (parameter.media_type or schema.types.isdisjoint(("array", "object"))):
        return _whole(parameter, decode(texts[0]))
    readings = []
    if texts and (parameter.explode or parameter.style == "deepObject" or len(texts) > 1):
        readings.append(_repeated(schema, [*map(decode, texts)]))
        readings += [typed(schema, decode(texts[0]))] if len(texts) == 1 and schema.types != {"array"} else []
    elif texts:
        readings += _delimited(schema, texts[0], _DELIMITERS.get(parameter.style, ","), decode)
    if "object" in schema.types and not parameter.media_type:
        if parameter.style == "deepObject":
            members = _unbracketed(parameter.name, fields, decode)
        else:
            members = _exploded(parameter, fields, declared, decode) if parameter.explode else {}
        readings += [_object(schema, members)] if members else []
    return _best(schema, readings) if readings else ABSENT


def read_text(parameter: Parameter, text: str) -> Any:
    """Return the value that a header, or a path's variable as it was sent, carries."""
    schema, decode = parameter.schema, unquote if parameter.location == "path" else str.strip
    if parameter.media_type:
        return _whole(parameter, decode(text))
    prefix = {"matrix": ";", "label": "."}.get(parameter.style, "")
    if not text.startswith(prefix):
        return None  # which is no value of the schema, so the style's prefix is required
    if prefix == ";":
        value = read_fields(parameter, split_fields(text, ";"), decode=unquote)
        return None if value is ABSENT else value
    text, delimiter = text.removeprefix(prefix), prefix if prefix and parameter.explode else ","
    if schema.types.isdisjoint(("array", "object")):
        return typed(schema, decode(text))
    return _best(schema, [*_delimited(schema, text, delimiter, decode, with_equals=parameter.explode)])


def typed(schema: Schema, text: str) -> Any:
    """Return what a text stands for: a number, a boolean or JSON if the schema has that type, else itself."""
    types = schema.types
    is_nested = text[:1] in ("{", "[") and not types.isdisjoint(("array", "object"))
    if is_nested or (not types.isdisjoint(("integer", "number", "boolean")) and _LITERAL.fullmatch(text)):
        with suppress(ValueError):
            value = parse_json(text) if is_nested else orjson.loads(text)
            return value if "string" not in types or schema.is_valid(value) else text
    return text


def _whole(parameter: Parameter, text: str) -> Any:
    if parameter.media_type and is_json(parameter.media_type):
        with suppress(ValueError):
            return parse_json(text)
    return typed(parameter.schema, text)


def _best(schema: Schema, readings: list[Any]) -> Any:
    return next(filter(schema.is_valid, readings), readings[0])


def _repeated(schema: Schema, texts: list[str]) -> Any:
    if len(texts) == 1 and "array" not in schema.types:
        return typed(schema, texts[0])
    return [typed(schema.child(index), text) for index, text in enumerate(texts)]


def _object(schema: Schema, members: dict[str, Any]) -> dict[str, Any]:
    return {
        name: (_object if isinstance(texts, dict) else _repeated)(schema.child(name), texts)  # pyright: ignore[reportArgumentType]
        for name, texts in members.items()
    }


def _delimited(
    schema: Schema, text: str, delimiter: str, decode: Coder, *, with_equals: bool = False
) -> Iterator[Any]:
    """Yield each reading of a joined text. Many clients encode the delimiter too, so that comes second."""
    splits = [decode(text).split(delimiter)]
    if delimiter in ",.":
        splits.insert(0, [*map(decode, text.split(delimiter))])
    for parts in splits if text else [[]]:
        if "array" in schema.types:
            yield _repeated(schema, parts)
        if "object" in schema.types and (with_equals or len(parts) % 2 == 0):
            pairs = (
                [part.partition("=")[::2] for part in parts]
                if with_equals
                else zip(parts[::2], parts[1::2], strict=True)
            )
            yield {name: typed(schema.child(name), item) for name, item in pairs}
    yield typed(schema, decode(text))


def _exploded(parameter: Parameter, fields: Fields, declared: Collection[str], decode: Coder) -> Fields:
    """Return an exploded object's members: its properties, or for a map all that nothing else declares."""
    branches = parameter.schema.branches
    known = {name for branch in branches for name in branch.get("properties", ())}
    is_map = not known or any(branch.get("additionalProperties") for branch in branches)
    return {
        name: [*map(decode, texts)]
        for name, texts in fields.items()
        if name in known or (is_map and name.partition("[")[0] not in declared)
    }


def _unbracketed(name: str, fields: Fields, decode: Coder) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for field, texts in fields.items():
        keys = (
            _BRACKETS.findall(field.removesuffix("[]")[len(name) :]) if field.startswith(f"{name}[") else []
        )
        holder = members
        for key in keys[:-1][:_MAX_BRACKETS]:
            if not isinstance(holder.get(key), dict):
                holder[key] = {}
            holder = holder[key]
        if keys:
            holder[keys[-1]] = [*map(decode, texts)]
    return members


@lru_cache(maxsize=4096)
def _to_read(operation: Operation) -> list[tuple[Parameter, bool, bool]]:
    """Return each parameter but a path's plain texts, with whether it is plain text and a plain scalar."""
    found = []
    for item in operation.parameters:
        is_plain = item.style in ("simple", "form") and not (item.media_type or item.allows_empty)
        is_text = is_plain and item.schema.types <= {"string"}
        if not (is_text and item.location == "path"):
            found.append((item, is_text, is_plain and item.schema.types.isdisjoint(("array", "object"))))
    return found


def _decoded(text: str) -> str:
    return unquote_plus(text) if "%" in text or "+" in text else text


@lru_cache(maxsize=4096)
def _names(operation: Operation, location: str) -> frozenset[str]:
    """Return the names that the parameters of one location take, an exploded object's properties included."""
    own = [item for item in operation.parameters if item.location == location]
    return frozenset(name for item in own for name in (item.name, *item.schema.properties))


def _encoded_variable(operation: Operation, path: str, name: str) -> str | None:
    """Return a path's variable as it was sent, where an encoded comma is not yet a delimiter."""
    for template, segment in zip(
        reversed(operation.path.split("/")), reversed(path.split("/")), strict=False
    ):
        if template == f"{{{name}}}":
            return segment
    return None
