"""Asking what the client did."""

from dataclasses import asdict

from .client_rules import check_rule
from .control import ControlGroup, Count, Json, check_target, control, reading
from .controlled_mock import ControlledMock
from .journal import Journal, RecordedCall, parsed
from .typos import check_match, check_route


def _find(
    mock: ControlledMock, journal: Journal, target: str | None, match: Json | None
) -> list[RecordedCall]:
    """Return the calls that fit. If there is none, refuse a search that has a typo."""
    found = journal.find(target, match)
    if target:
        check_target(mock, target)
        if not found:
            check_route(mock, target)
            check_match(mock, target, match)
    return found


class InspectControls(ControlGroup):
    """The controls that examine the client's calls."""

    @reading
    async def calls(self, target: str | None = None, match: Json | None = None) -> list[RecordedCall]:
        """Return the client's latest calls, oldest first. Secrets are masked, except in Python attributes."""
        return _find(self.mock, self.mock.journal, target, match)

    @reading
    async def native_calls(self, method: str | None = None, match: Json | None = None) -> list[RecordedCall]:
        """Return the latest calls that the control plane made to simulated runtimes for the client."""
        return _find(self.mock, self.mock.native_journal, method, match)

    @reading
    async def reasons(self) -> list[str]:
        """Return why server requests were withdrawn and prompts missed their scripts, and what is unused."""
        mock = self.mock
        return mock.journal.redactor().value([*mock.reasons, *mock.unused_scripts(), *mock.unmet()])

    @reading
    async def frames(self) -> list[Json]:
        """Return the latest WebSocket frames, oldest first, each with its `sender`. Secrets are masked."""
        mask = self.mock.journal.redactor().value
        return [{"sender": sender, "frame": mask(parsed(text))} for sender, text in self.mock.journal.frames]

    @reading
    async def assert_called(
        self, target: str, match: Json | None = None, *, times: Count | None = None
    ) -> None:
        """Fail, showing the nearest call, unless the client made this call (exactly `times` times)."""
        check_target(self.mock, target)
        _find(self.mock, self.mock.journal, target, match)
        if complaint := self.mock.journal.complaint(target, match, times):
            raise AssertionError(complaint)

    @reading
    async def violations(self) -> list[dict[str, str]]:
        """Return how the client broke the contracts, leaving out what was waived."""
        return self.mock.journal.redactor().value([asdict(item) for item in self.mock.client.violations])

    @reading
    async def advice(self) -> list[dict[str, str]]:
        """Return the rules of conduct that the client broke and that are not waived. They fail no test."""
        return self.mock.journal.redactor().value([asdict(item) for item in self.mock.client.advice])

    @reading
    async def assert_no_violations(self) -> None:
        """Fail if the client broke the contracts."""
        if found := self.mock.client.violations:
            text = "\n  ".join(["the client broke the contracts:", *map(str, found)])
            raise AssertionError(self.mock.journal.redactor().text(text))

    @control
    async def waive(self, rule: str, subject: str | None = None) -> None:
        """Do not count violations of a rule: anywhere, or for one operation or method."""
        check_rule(rule)
        self.mock.client.waived.add((rule, subject))

    @reading
    async def coverage(self) -> dict[str, dict[str, str]]:
        """Return whether each operation and method is untried, probed (only refused) or succeeded."""
        depths = {None: "untried", False: "probed", True: "succeeded"}
        return {
            kind: {name: depths[self.mock.client.exercised.get(name)] for name in names}
            for kind, names in (
                ("operations", self.mock.env.contracts.operations),
                ("methods", self.mock.env.contracts.methods),
            )
        }
