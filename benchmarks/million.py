"""`scale` with a million instances, on the two stores that fill within a minute."""

import tempfile
from collections.abc import Iterator

from .measure import Row
from .scale import compared

MANY = 1_000_000


def rows() -> Iterator[Row]:
    yield from compared("memory", ["memory", "memory"], MANY)
    with tempfile.TemporaryDirectory() as scratch:
        yield from compared("SQLite", [f"sqlite:///{scratch}/{name}.db" for name in ("few", "many")], MANY)
