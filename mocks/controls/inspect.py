"""Asking what the client did."""

from dataclasses import asdict

from .client_rules import check_rule
from .control import ControlGroup, Count, Json, check_target, control, reading
from .journal import RecordedCall, parsed


class InspectControls(ControlGroup):
    """The controls that examine the client's calls."""

    @reading
    async def calls(self, target: str | None = None, match: Json | None = None) -> list[RecordedCall]:
        """Return the client's latest calls, oldest first. Secrets are masked, except in Python attributes."""
        if target:
            check_target(self.mock, target)
        return self.mock.journal.find(target, match)

    @reading
    async def native_calls(self, method: str | None = None, match: Json | None = None) -> list[RecordedCall]:
        """Return the latest calls that the control plane made to simulated runtimes for the client."""
        if method:
            check_target(self.mock, method)
        return self.mock.native_journal.find(method, match)

    @reading
    async def reasons(self) -> list[str]:
        """Return why server requests were withdrawn and prompts missed their scripts, and what is unused."""
        return self.mock.journal.redactor().value([*self.mock.reasons, *self.mock.unused_scripts()])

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
