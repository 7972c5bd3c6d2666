"""The suite of `hermes-testkit model`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

from ....reports.model import Level
from ...engine.check import Check, Suite, checks_in
from . import probes, server_checks, tool_checks
from .cases import ModelCase, load_cases
from .playing import needs_of, play


def model_suite(files: Iterable[Path] = ()) -> Suite:
    """Return the wire checks, then a check for each built-in case and each case in the files."""
    checks = checks_in(probes, server_checks, tool_checks)
    return Suite("model", [*checks, *map(_check_of, load_cases(files))])


def _check_of(case: ModelCase) -> Check:
    spec = case.spec
    title = spec.title or " ".join(spec.prompt.split())[:100]
    level, needs = cast(Level, spec.level), tuple(needs_of(spec))
    return Check(spec.id, level, case.source, title, partial(play, case), needs=needs, kind="model")
