"""Pure functions of JSON documents: hiding private keys and secrets, merge patch, digests."""

from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson

from .stores import Document

WRITE_ONLY = ("token", "password")


def public(document: Document) -> Document:
    """The document without its top-level keys that start with "_"."""
    shown = document.copy()
    for key in _private(tuple(document)):
        del shown[key]
    return shown


@lru_cache(maxsize=256)
def _private(keys: tuple[str, ...]) -> list[str]:
    """Documents come in a few shapes, and a page has many of one."""
    return [key for key in keys if key.startswith("_")]


def whole_list(items: list[Document]) -> Document:
    """The page of a list that takes no cursor."""
    return {"items": items, "nextCursor": None}


def without(document: Document, *keys: str) -> Document:
    """Return a copy that lacks these keys."""
    return {key: value for key, value in document.items() if key not in keys}


def without_credentials(holder: Document) -> Document:
    """A runtime or a connection, without the write-only fields of its `authorization`."""
    authorization = holder.get("authorization")
    if not isinstance(authorization, dict):
        return holder
    return {**holder, "authorization": without(authorization, *WRITE_ONLY)}


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396. Neither argument is changed."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def digest(value: object) -> str:
    """`sha256:` over the value as compact, key-sorted JSON."""
    return "sha256:" + sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()
