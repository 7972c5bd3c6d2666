"""Declaring deployment checks, and the order in which they run."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any

from ....engine.check import Body, Check, check
from .promises import level_and_source


class Phase(IntEnum):
    """The order of the runtime checks, in which each finds the runtime as its step left it."""

    PROVISION = auto()
    USE = auto()
    TURN = auto()
    STOP = auto()
    START = auto()
    RESTART = auto()
    PATCH = auto()
    RECOVER = auto()
    DELETE = auto()
    RETAIN = auto()
    FAILED_START = auto()
    LEFT_BEHIND = auto()  # last, so that the wait for a delete passes while other checks run


_SUBJECTS = {
    Phase.PROVISION: "provisionUserInstance",
    Phase.FAILED_START: "provisionUserInstance",
    Phase.TURN: "submitTurn",
    Phase.PATCH: "updateInstance",
    Phase.DELETE: "deleteInstance",
    Phase.RETAIN: "deleteInstance",
    Phase.LEFT_BEHIND: "deleteInstance",
}


def declare(id: str, phase: Phase, *subjects: str, **more: Any) -> Callable[[Body], Check]:
    """Declare a runtime check. Evidence of model execution is a kind of its own."""
    level, source = level_and_source(id)
    return check(
        id,
        source=source,
        level=level,
        subjects=subjects or [_SUBJECTS.get(phase, "changeInstanceState")],
        phase=phase,
        kind="model" if phase is Phase.TURN else "lifecycle",
        **more,
    )


def stored(id: str, *subjects: str, **more: Any) -> Callable[[Body], Check]:
    """Declare a PostgreSQL check."""
    level, source = level_and_source(id)
    return check(id, source=source, level=level, subjects=subjects, kind="storage", **more)
