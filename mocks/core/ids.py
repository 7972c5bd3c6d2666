"""Identifiers that repeat for the same seed."""

from random import Random

from .registry import rule


class Ids:
    """Makes ids from a seed."""

    def __init__(self, env: object, seed: int | None) -> None:
        """With no seed they never repeat, as stores and runtimes that outlive the process need."""
        self.env = env
        self.random = Random(seed)

    def hex(self, digits: int = 32) -> str:
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    @rule
    def new(self, prefix: str) -> str:
        return f"{prefix}_{self.hex()}"
