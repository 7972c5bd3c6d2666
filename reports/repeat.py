"""The short command that repeats a finding, and the full one in `report.json` that it stands for."""

import os
import re
import shlex

from ..contracts import InputError
from .model import Report
from .text import suggestion

_RUNNERS = ("check", "verify", "model", "plugin")
# The value of a header or a token command is never stored: a variable stands in for it.
_VARIABLE = re.compile(r'"([\w-]+: )?\$([A-Z0-9_]+)"')


def _name(check: str, subject: str) -> str:
    return f"{check}[{subject}]" if subject else check


def short_repeat(check: str, subject: str) -> str:
    """Return a command that names only the finding, and so can be published."""
    return f"hermes-testkit report repeat {shlex.quote(_name(check, subject))}"


def repeat_arguments(report: Report, name: str) -> list[str]:
    """Return the arguments of `hermes-testkit` that repeat a finding, given as CHECK or CHECK[SUBJECT]."""
    if report.public:
        raise InputError("this is a public copy, without the target's address: use the run's report.json")
    commands = [
        (known, finding.repeat)
        for check in report.checks
        for finding in check.findings
        for known in (check.id, _name(check.id, finding.subject))
        if finding.repeat
    ]
    if not (command := next((line for known, line in commands if known.lower() == name.lower()), "")):
        near = suggestion(name, (known for known, _ in commands))
        raise InputError(f"the report has no finding of {name} that can be repeated{near}")
    command = _VARIABLE.sub(_filled, command)
    try:
        program, runner, *rest = shlex.split(command)
    except ValueError:
        program, runner, rest = "", "", []
    if program != "hermes-testkit" or runner not in _RUNNERS:
        raise InputError(f"the command of {name} is not a run of hermes-testkit")
    return [runner, *rest]


def _filled(match: re.Match[str]) -> str:
    if not (value := os.environ.get(match[2])):
        raise InputError(f"set {match[2]}: the run had a value for it, which a report does not keep")
    return shlex.quote((match[1] or "") + value)
