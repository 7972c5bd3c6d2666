"""Patterns that say what a result must show.

A dict names some fields of an object, a list all items in order, and None an absent or null field.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from ....safety.fields import dig

Json = dict[str, Any]
# Fields that hold what a user or a client has put there.
USERS_FIELDS = {"args", "ui_meta", "payload"}


class Mismatch(NamedTuple):
    """One place at which a result is not as expected. `expected` never quotes what a target sent."""

    path: str
    expected: str
    observed: Any


class ResultPattern(ABC):
    """An expectation that a literal value cannot express."""

    @abstractmethod
    def mismatches(self, value: Any, path: str) -> Iterator[Mismatch]: ...


def mismatches(pattern: Any, value: Any, path: str = "") -> Iterator[Mismatch]:
    """Yield each place at which a value departs from a pattern."""
    if isinstance(pattern, ResultPattern):
        yield from pattern.mismatches(value, path)
    elif isinstance(pattern, dict) and isinstance(value, dict):
        for key, child in pattern.items():
            yield from mismatches(child, value.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(pattern, list) and isinstance(value, list) and len(pattern) == len(value):
        for child, item in zip(pattern, value, strict=True):
            yield from mismatches(child, item, f"{path}[]")
    elif isinstance(pattern, dict | list):
        wanted = "an object" if isinstance(pattern, dict) else f"a list of {len(pattern)}"
        yield Mismatch(path, wanted, value)
    elif pattern != value or isinstance(pattern, bool) != isinstance(value, bool):
        yield Mismatch(path, "absent" if pattern is None else repr(pattern), value)


def matches(pattern: Any, value: Any) -> bool:
    """Return whether a value shows all that a pattern asks for."""
    return next(mismatches(pattern, value), None) is None


@dataclass(frozen=True)
class Is(ResultPattern):
    """A value for which a predicate holds."""

    description: str
    holds: Callable[[Any], object]

    def mismatches(self, value: Any, path: str) -> Iterator[Mismatch]:
        if not self.holds(value):
            yield Mismatch(path, self.description, value)


PRESENT = Is("present", bool)
EMPTY = Is("empty", lambda value: not value)


def equal_to(wanted: Any, description: str) -> ResultPattern:
    """Match exactly this value, which a finding calls by its description, since it may not be the run's."""
    return Is(description, lambda value: value == wanted)


def mentioning(*words: str) -> ResultPattern:
    """Match a value in which each of the words occurs."""
    return Is(f"text with {', '.join(words)}", lambda value: all(word in str(value) for word in words))


class All(ResultPattern):
    """A value that matches each of several patterns."""

    def __init__(self, *patterns: Any) -> None:
        self.patterns = patterns

    def mismatches(self, value: Any, path: str) -> Iterator[Mismatch]:
        for pattern in self.patterns:
            yield from mismatches(pattern, value, path)


@dataclass(frozen=True)
class Whole(ResultPattern):
    """An object with these fields, whose other fields stay as they were first seen, unless `varying`.

    `seen` belongs to the object, so that every reply and list in which it appears must agree.
    """

    fields: Json
    seen: Json
    varying: tuple[str, ...] = ()

    def mismatches(self, value: Any, path: str) -> Iterator[Mismatch]:
        yield from mismatches(self.fields, value, path)
        for key, child in value.items() if isinstance(value, dict) else ():
            if (
                key not in self.fields
                and key not in self.varying
                and self.seen.setdefault(key, child) != child
            ):
                yield Mismatch(f"{path}.{key}".lstrip("."), "as it was, since no write named it", child)


@dataclass(frozen=True)
class Rows(ResultPattern):
    """A list with each of `rows` once, by its `key`, and no other row that mentions one of `marks`.

    Rows of a gateway's users may stand between them, but no key may occur twice.
    """

    key: str
    rows: dict[Any, Any]
    marks: Sequence[str] = ()
    ordered: bool = False

    def mismatches(self, value: Any, path: str) -> Iterator[Mismatch]:
        listed = value if isinstance(value, list) else []
        keys = [str(dig(row, self.key)) for row in listed]
        by_key = dict(zip(keys, listed, strict=True))
        wanted = {str(key): row for key, row in self.rows.items()}
        if len(by_key) < len(keys):
            yield Mismatch(path, f"a list with each {self.key} once", value)
        for key, row in by_key.items():
            if key not in wanted and any(mark in str(row) for mark in self.marks):
                yield Mismatch(path, "a list without what is deleted, filtered out or another's", value)
        for key, pattern in wanted.items():
            if key in by_key:
                yield from mismatches(pattern, by_key[key], f"{path}[]")
            else:
                yield Mismatch(path, "a list with all that was written", value)
        if self.ordered and [key for key in keys if key in wanted] != [*wanted]:
            yield Mismatch(path, "a list in order", value)


def of_length(count: int) -> ResultPattern:
    """Match a list of this many items."""
    return Is(f"a list of {count}", lambda value: isinstance(value, list) and len(value) == count)


def with_name(name: str, *, listed: bool = True) -> ResultPattern:
    """Match a list that has this name, or one that has not."""
    return Is(
        f"a list {'with' if listed else 'without'} {name}", lambda names: (name in (names or ())) == listed
    )


def repeats(value: Any, path: str = "") -> Iterator[Mismatch]:
    """Yield each list, at any depth, in which an item follows its own copy."""
    if isinstance(value, dict):
        for key in value.keys() - USERS_FIELDS:
            yield from repeats(value[key], f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        if any(first == second for first, second in pairwise(value)):
            yield Mismatch(path, "a list with no item twice", value)
        for item in value:
            yield from repeats(item, f"{path}[]")
