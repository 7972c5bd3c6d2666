"""Declaring deployment checks, and the order in which they run."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any

from ....engine.check import Body, Check, check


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
    return check(
        id,
        source=f"EDITH 0.4.0: {id.partition('.')[0]} provider",
        subjects=subjects or [_SUBJECTS.get(phase, "changeInstanceState")],
        phase=phase,
        kind="model" if phase is Phase.TURN else "lifecycle",
        **more,
    )


def stored(id: str, *subjects: str, **more: Any) -> Callable[[Body], Check]:
    """Declare a PostgreSQL check."""
    return check(id, source="EDITH 0.4.0 docs: storage", subjects=subjects, kind="storage", **more)
