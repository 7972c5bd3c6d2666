"""The safety model for foreign contracts, of whose objects a run cannot tell its own from others'."""

from ..engine.check import Excluded
from ..engine.options import DISPOSABLE
from .guard import Guard


def admit_foreign(guard: Guard, name: str, effect: str, *, changes: bool) -> None:
    """Raise `Excluded` unless the call may be made. A made-up id may name anyone's object."""
    guard.require(effect, name)
    if changes and not guard.options.allow >= DISPOSABLE:
        raise Excluded(
            f"{name} could change what is not the run's, and nothing would undo it", "--disposable"
        )
