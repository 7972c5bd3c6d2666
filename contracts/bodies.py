"""Writing and reading HTTP bodies: JSON, forms, uploads and plain text. The mock and `check` share it."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus

import orjson

from .documents import parse_json
from .media_types import EVENT_STREAM, FORM, MULTIPART, best_match, essence, is_json, options
from .model import Content, Operation, Parameter
from .parameters import ABSENT, Fields, as_text, read_fields, split_fields, typed, write_fields
from .sampling import has_sample
from .schema import Schema

MAX_FIELDS = 10_000
_JSON, _BYTES = "application/json", "application/octet-stream"


def content_for(contents: Iterable[Content], content_type: str) -> Content | None:
    """Return the declared content that covers a Content-Type."""
    by_type = {content.declared: content for content in contents}
    return by_type.get(content_type) or by_type.get(best_match(by_type, content_type) or "")


def concrete_type(content: Content) -> str:
    """Return the Content-Type to send: the declared one, or one within a declared range."""
    kind = essence(content.declared)
    if not kind.endswith("/*"):
        return content.declared
    if kind in ("*/*", "application/*"):
        return _BYTES if _is_file(content.schema) else _JSON
    usual = {"text/*": "text/plain", "image/*": "image/png", "multipart/*": MULTIPART}
    return usual.get(kind) or kind.replace("*", "octet-stream")


def is_readable(content: Content, content_type: str | None = None) -> bool:
    """Return whether such a body can be written and validated, which an object in XML or CSV cannot."""
    kind = essence(content_type or concrete_type(content))
    is_known = is_json(kind) or kind in (FORM, MULTIPART, EVENT_STREAM)
    return (
        is_known or "string" in content.schema.types or content.schema.types.isdisjoint(("object", "array"))
    )


def is_servable(operation: Operation) -> bool:
    """Return whether the usual response of an operation can be written."""
    spec = operation.response(operation.usual_status)
    return (
        not spec
        or not spec.contents
        or any(is_readable(item) and has_sample(item.schema) for item in spec.contents)
    )


def write_body(content: Content, value: Any) -> tuple[str, bytes]:
    """Return the Content-Type and the bytes of a value."""
    content_type = concrete_type(content)
    kind = essence(content_type)
    if is_json(kind):
        return content_type, orjson.dumps(value)
    if kind not in (FORM, MULTIPART) or not isinstance(value, dict):
        return content_type, as_text(value).encode(options(content_type).get("charset", "utf-8"), "replace")
    sent = [(_field(content, name), item) for name, item in value.items() if item is not None]
    if kind == FORM:
        return content_type, "&".join(
            "=".join(pair) for f, item in sent for pair in write_fields(f, item)
        ).encode()
    parts = [_part(content, field, *pair) for field, item in sent for pair in write_fields(field, item, str)]
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:32]
    line = f"--{boundary}".encode()
    return f"{MULTIPART}; boundary={boundary}", b"".join(line + part for part in parts) + line + b"--\r\n"


def read_body(content: Content, content_type: str, raw: bytes) -> Any:
    """Return the value of a readable body; a file is text with a character for each byte.

    ValueError says what the body must be.
    """
    kind = essence(content_type)
    try:
        if is_json(kind):
            return parse_json(raw)
        if kind not in (FORM, MULTIPART):
            charset = options(content_type).get("charset", "utf-8" if kind[:5] == "text/" else "latin-1")
            return typed(content.schema, raw.decode(charset))
        fields = split_fields(raw.decode()) if kind == FORM else _parts(content, content_type, raw)
        if len(fields) > MAX_FIELDS:
            raise ValueError(f"more than {MAX_FIELDS} fields")
    except (ValueError, LookupError) as error:
        raise ValueError(f"must be {'JSON' if is_json(kind) else kind} ({error})") from None
    return _form(content, fields, unquote_plus if kind == FORM else str)


def _form(content: Content, fields: Fields, decode: Any) -> dict[str, Any]:
    declared = [name for branch in content.schema.branches for name in branch.get("properties", ())]
    spread = [_field(content, name) for name in declared if name in content.encoding]
    taken = {*declared, *(name for field in spread for name in field.schema.properties)}
    others = [name for name in fields if name.partition("[")[0] not in taken]
    values = {name: read_fields(_field(content, name), fields, taken, decode) for name in declared}
    values |= {name: read_fields(_field(content, name), {name: fields[name]}, (), decode) for name in others}
    return {name: value for name, value in values.items() if value is not ABSENT}


@lru_cache(maxsize=4096)
def _field(content: Content, name: str) -> Parameter:
    """Return a form's field as a parameter. Without a style of its own, an object is sent as JSON."""
    schema, encoding = content.schema.child(name), content.encoding.get(name, {})
    style = encoding.get("style", "form")
    media_type = None
    if not encoding.keys() & {"style", "explode", "allowReserved"} and "array" not in schema.types:
        is_object = "object" in schema.types and "string" not in schema.types
        media_type = _JSON if is_object else None
    explode = encoding.get("explode", style == "form")
    return Parameter(name, "query", False, schema, name, style, explode, media_type)


def _is_file(schema: Schema) -> bool:
    branches = [*schema.branches, *schema.child(0).branches]
    return any(node.get("format") == "binary" or "contentMediaType" in node for node in branches)


def _part(content: Content, field: Parameter, name: str, text: str) -> bytes:
    name = name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
    head = f'\r\nContent-Disposition: form-data; name="{name}"'
    usual = field.media_type
    if _is_file(field.schema):
        head, usual = f'{head}; filename="{name}"', _BYTES
    declared = content.encoding.get(field.name, {}).get("contentType", "").partition(",")[0]
    if media_type := concrete_type(Content(declared, field.schema)) if declared else usual:
        head += f"\r\nContent-Type: {media_type}"
    return f"{head}\r\n\r\n{text}\r\n".encode()


def _parts(content: Content, content_type: str, raw: bytes) -> Fields:
    boundary = options(content_type).get("boundary", "")
    _, *parts = (b"\r\n" + raw).split(f"\r\n--{boundary}".encode(), MAX_FIELDS + 1)
    if not boundary or not parts or not parts.pop().startswith(b"--"):
        raise ValueError(f"no closing boundary within {MAX_FIELDS} parts")
    fields: Fields = {}
    for part in parts:
        head, _, body = part.partition(b"\r\n\r\n")
        lines = [
            line for line in head.decode().split("\r\n") if line.lower().startswith("content-disposition:")
        ]
        about = options("".join(lines))
        if "name" not in about:
            raise ValueError("a part has no name")
        is_file = "filename" in about or _is_file(content.schema.child(about["name"]))
        fields.setdefault(about["name"], []).append(body.decode("latin-1" if is_file else "utf-8"))
    return fields
