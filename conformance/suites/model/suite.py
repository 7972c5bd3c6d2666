"""The checks of a run: those of the wire, then one for each case."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

from ....contracts import InputError, pinned
from ....reports.model import Level
from ...engine.check import Case, Check, Suite
from ...engine.options import Options
from ...engine.selection import select
from . import server_checks, tool_checks
from .cases import load_cases
from .playing import needs_of, play
from .probes import NEEDS, wire

__all__ = ["Plan", "server_checks", "tool_checks"]


class Plan:
    """`chosen` is what was asked for, with the wire checks that it needs."""

    def __init__(
        self, files: Iterable[Path] = (), only: tuple[str, ...] = (), skip: tuple[str, ...] = ()
    ) -> None:
        self.suite = Suite("model", wire.checks.values())
        needs = dict(NEEDS)
        for case in load_cases(files):
            spec = case.spec
            title = spec.title or " ".join(spec.prompt.split())[:100]
            level = cast(Level, spec.level)
            self.suite.add(Check(spec.id, level, case.source, title, partial(play, case), kind="model"))
            needs[spec.id] = tuple(needs_of(spec))
        try:
            selection = select(self.suite, pinned(), Options(only=only, skip=skip))
        except InputError as error:
            raise InputError(str(error).replace("`check --list`", "`model --list`")) from None
        ids = {case.check.id for case in selection.cases}
        # A check needs only earlier ones, so one pass from the end finds them all.
        for id in reversed([*self.suite.checks]):
            if id in ids:
                ids.update(needs[id])
        self.chosen: list[Case] = [case for case in self.suite.cases() if case.check.id in ids]
        self.left_out: list[Check] = [case.check for case in self.suite.cases() if case.check.id not in ids]
        self.muted: list[Check] = selection.muted
