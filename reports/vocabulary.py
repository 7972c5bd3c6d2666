"""The words that are known to be safe to publish: those of hermes-testkit itself and its pinned contracts."""

import builtins
import errno
import os
import re
from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..contracts import pinned
from ..contracts.loader import PINNED
from ..contracts.refs import Resolver

# Dots and hyphens join, so that a host name is judged whole and not label by label.
WORD = re.compile(r"\w+(?:[.-]+\w+)*")
_ESCAPE = re.compile(r"\\[nrt]")
_NUMBER = re.compile(
    r"v?\d{1,10}(\.\d+){0,2}(\.?(post|dev|rc|a|b)\d{1,2}|e-?\d{1,3}|m?s|[kmg]i?b?|z)?|\d{4}-\d\d-\d\d(t\d\d)?"
)
_MESSAGE_PARTS = {"body", "params", "result", "payload", "error", "data", "query"}


def words_of(text: str) -> set[str]:
    """Split a text into its words, in lower case."""
    return set(WORD.findall(_ESCAPE.sub(" ", text).lower()))


def is_known(word: str) -> bool:
    """Whether a word, in lower case, is a number, one of our words, or a path of fields in the contracts."""
    return bool(_NUMBER.fullmatch(word)) or word in _own_words() or ("." in word and _is_field_path(word))


@cache
def contract_words() -> set[str]:
    """The names and values in the pinned contracts, and their parts."""
    return _with_parts(words_of(" ".join(file.read_text("utf-8") for file in PINNED.glob("*.json"))))


@cache
def _own_words() -> set[str]:
    """Read from the installed source, so that whatever a check can say is known without a list to keep."""
    root = Path(__file__).parent.parent
    texts = [
        file.read_text("utf-8")
        for package in ("conformance", "contracts", "mocks", "reports")
        for pattern in ("*.py", "*.yaml")
        for file in (root / package).rglob(pattern)
    ]
    texts += [*dir(builtins), "errno", *errno.errorcode.values(), *map(os.strerror, errno.errorcode)]
    texts += [status.phrase for status in HTTPStatus]
    return _with_parts(words_of(" ".join(texts))) | contract_words()


def _with_parts(words: set[str]) -> set[str]:
    return words | set(re.findall(r"\w+", text := " ".join(words))) | set(re.findall("[a-z]+", text))


def _is_field_path(word: str) -> bool:
    """Each field must hold the next in some schema: `api.model.cloud` is made of field names too."""
    first, *rest = word.split(".")
    names = [name for name in (first, *rest)[first in _MESSAGE_PARTS :] if not name.isdigit()]
    holds = _fields()
    return (
        bool(names)
        and word.count(".") - len(names) < 3  # four numbers are an address
        and names[0] in holds
        and all(inner in holds[outer] for outer, inner in pairwise(names))
    )


@cache
def _fields() -> dict[str, set[str]]:
    """Each field name of the pinned contracts, with the names of the fields directly inside it."""
    resolver = Resolver(pinned().documents)
    holds: dict[str, set[str]] = {}

    def inside(document: str, node: Any, seen: frozenset[str]) -> Iterator[str]:
        if isinstance(node, list):
            for item in node:
                yield from inside(document, item, seen)
        elif isinstance(node, dict):
            yield from map(str.lower, node.get("properties", ()))
            if (ref := node.get("$ref")) and ref not in seen:
                place, target = resolver.locate(document, ref)
                yield from inside(place[0], target, seen | {ref})
            yield from inside(document, [node.get(key) for key in ("items", "anyOf", "oneOf", "allOf")], seen)

    def visit(document: str, node: Any) -> None:
        if isinstance(node, dict):
            fields = node.get("properties", {})
            for name, schema in fields.items():
                holds.setdefault(name.lower(), set()).update(inside(document, schema, frozenset()))
            node = [*fields.values(), *(item for key, item in node.items() if key != "properties")]
        for item in node if isinstance(node, list) else ():
            visit(document, item)

    for name, document in resolver.documents.items():
        visit(name, document)
    return holds
