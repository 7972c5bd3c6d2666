"""Asking what the client did."""

from dataclasses import asdict

from .client_rules import check_rule
from .control import Count, Json, check_target, control, reading
from .controlled_mock import ControlledMock
from .journal import parsed


@reading
async def calls(mock: ControlledMock, target: str | None = None, match: Json | None = None) -> list[Json]:
    """The client's latest calls, oldest first, with secrets masked."""
    if target and " " not in target:
        check_target(mock, target)
    return [call.shown() for call in mock.journal.find(target, match)]


@reading
async def frames(mock: ControlledMock) -> list[Json]:
    """The latest WebSocket frames, oldest first, each with its `sender`, and with secrets masked."""
    mask = mock.journal.redactor().value
    return [{"sender": sender, "frame": mask(parsed(text))} for sender, text in mock.journal.frames]


@reading
async def assert_called(
    mock: ControlledMock, target: str, match: Json | None = None, *, times: Count | None = None
) -> None:
    """Fail, showing the nearest call, unless the client made this call: at least once, or `times` times."""
    if " " not in target:
        check_target(mock, target)
    if complaint := mock.journal.complaint(target, match, times):
        raise AssertionError(complaint)


@reading
async def violations(mock: ControlledMock) -> list[dict[str, str]]:
    """How the client broke the contracts, leaving out what was waived."""
    return mock.journal.redactor().value([asdict(item) for item in mock.judge.violations])


@reading
async def assert_no_violations(mock: ControlledMock) -> None:
    """Fail if the client broke the contracts."""
    if found := mock.judge.violations:
        text = "\n  ".join(["the client broke the contracts:", *map(str, found)])
        raise AssertionError(mock.journal.redactor().text(text))


@control
async def waive(mock: ControlledMock, rule: str, subject: str | None = None) -> None:
    """Do not count violations of a rule: anywhere, or for one operation or method."""
    check_rule(rule)
    mock.judge.waived.add((rule, subject))


@reading
async def coverage(mock: ControlledMock) -> dict[str, dict[str, str]]:
    """Whether each operation and method is untried, probed (only refused) or succeeded."""
    depths = {None: "untried", False: "probed", True: "succeeded"}
    return {
        kind: {name: depths[mock.judge.exercised.get(name)] for name in names}
        for kind, names in (
            ("operations", mock.env.contracts.operations),
            ("methods", mock.env.contracts.methods),
        )
    }
