"""The default `check` of real Hermes, beside that of the first release."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

from lab import hermes

from . import release
from .measure import Row


def install() -> None:
    """Install Hermes and the release."""
    hermes.install()
    release.install()


@contextmanager
def _target() -> Generator[list[str]]:
    with hermes.running() as server:
        yield [server.url]


def rows() -> Iterator[Row]:
    yield from release.compared(f"`check` on real Hermes {hermes.PINNED}", _target, "≤ 1")
