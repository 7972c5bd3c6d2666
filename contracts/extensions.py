"""Loading what other packages add, from `--load` modules and `hermes_testkit` entry points."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from .documents import InputError

ENTRY_POINTS = "hermes_testkit"
T = TypeVar("T")

_loaded: dict[str, object] = {}


def load_extensions(modules: Iterable[str]) -> None:
    """Import modules by name, from the installed packages or else the working folder."""
    for name in modules:
        if "/" in name or (name.endswith(".py") and os.path.isfile(name)):
            module = os.path.basename(name.rstrip("/")).removesuffix(".py")
            raise InputError(f"cannot load {name!r}: name a module, such as {module}, with no folder or .py")
        sys.path.append(folder := os.getcwd())
        try:
            _loaded[name] = _load(name, partial(import_module, name))
        finally:
            sys.path.remove(folder)


def provided(kind: type[T], *, installed: bool = True) -> list[T]:
    """Return each `kind` at the top level of a loaded module, or, if `installed`, of an entry point."""
    found: dict[int, T] = {}
    for source in (*(_installed() if installed else ()), *_loaded.values()):
        values = vars(source).values() if isinstance(source, ModuleType) else [source]
        found |= {id(value): value for value in values if isinstance(value, kind)}
    return list(found.values())


@cache
def _installed() -> list[object]:
    from importlib.metadata import entry_points

    return [_load(point.value, point.load) for point in entry_points(group=ENTRY_POINTS)]


def _load(name: str, load: Callable[[], object]) -> object:
    try:
        return load()
    except Exception as error:
        raise InputError(f"cannot load {name!r}: {type(error).__name__}: {error}") from error
