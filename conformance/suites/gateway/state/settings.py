"""Settings: each reads back, changes no other, and stays within its profile or session."""

from collections.abc import Iterator
from typing import Any

from ....engine.check import Excluded, Unsupported
from .family import REFUSED, Family, Read, StateModel, StateStep
from .patterns import EMPTY, All, Rows, equal_to, mentioning, of_length
from .workspaces import INSIDE, OUTSIDE

# Two values of each, so that one differs from what is there. Approvals are never switched off.
VALUES = {
    "busy": ("queue", "steer"),
    "approvals.mode": ("smart", "manual"),
    "reasoning": ("high", "low"),
    "density": ("on", "off"),
    "focus": ("on", "off"),
    "details_mode": ("expanded", "hidden"),
    "thinking_mode": ("full", "truncated"),
    "indicator": ("ascii", "emoji"),
    "mouse": ("wheel", "off"),
    "statusbar": ("bottom", "off"),
    "theme": ("dark", "light"),
    "personality": ("concise", "none"),
    "skin": ("mono", "slate"),
}
# The keys whose value follows from another's until they are set themselves.
_DERIVED = {"details_mode": "thinking_mode", "thinking_mode": "details_mode"}


class SettingsModel(StateModel):
    """The settings of one profile."""

    has_neighbour = False

    async def open(self) -> None:
        self.values: dict[str, Any] = {}
        self.original: dict[str, Any] = {}
        for key in VALUES:
            try:
                value = self.original[key] = (await self.call("config.get", {"key": key})).need().get("value")
                self.values[key] = equal_to(value, "as it was")
            except Excluded as why:
                self.skip(f"the setting {key}", why)

    def reads(self) -> Iterator[Read]:
        for key, value in self.values.items():
            yield Read("config.get", {"key": key}, {"value": value})

    async def set(self, key: str, *values: str) -> None:
        if key in self.original and not self.profile:
            self.undo.push_async_callback(self.call, "config.set", {"key": key, "value": self.original[key]})
        for value in values if key in self.original else ():
            await self.write("config.set", {"key": key, "value": value}, {"key": key, "value": value})
            self.values[key] = value
            self.values.pop(_DERIVED.get(key, ""), None)
            self.expect(await self.call("config.get", {"key": key}), {"value": value})
            if key == "skin":
                await self.expect_event("skin.changed", "", {"name": value})

    async def toggle(self, key: str) -> None:
        await self.set(key, "off")
        for value in ("on", "off") if key in self.original else ():
            await self.write("config.set", {"key": key, "value": "toggle"}, {"value": value})
            self.expect(await self.call("config.get", {"key": key}), {"value": value})

    async def show_reasoning(self, *words: str) -> None:
        for word in words:
            await self.write("config.set", {"key": "reasoning", "value": word}, {"value": word})
            self.expect(await self.call("config.get", {"key": "reasoning"}), {"display": word})

    async def set_by_command(self, turns: str) -> None:
        """Set what only the command line can, in the run's own profile."""
        if not self.profile:
            raise Unsupported("it needs a profile of its own")
        before = (await self.call("config.show", {})).need().rows("sections")
        argv = ["-p", self.profile, "config", "set", "agent.max_turns", turns]
        await self.write("cli.exec", {"argv": argv}, {"blocked": False, "code": 0})
        shown = [
            {"title": part.get("title"), "rows": of_length(len(part.get("rows") or ()))} for part in before
        ]
        self.expect(await self.call("config.show", {}), {"sections": All(shown, mentioning(f"'{turns}'"))})

    async def switch(self, key: str) -> None:
        """No method reads these back, so they are set only where nothing need be restored."""
        if not self.profile:
            raise Unsupported("it needs a profile of its own")
        for word, value in (("off", False), ("true", True)):
            await self.write("config.set", {"key": key, "value": word}, {"key": key, "value": value})

    async def locate(self) -> None:
        for folder in (INSIDE, OUTSIDE):
            self.expect(await self.call("config.get", {"key": "project", "cwd": folder}), {"cwd": folder})
        file = mentioning(*filter(None, [self.profile]), "config.yaml")
        self.expect(await self.call("config.show", {}), {"sections": file})

    async def set_wrongly(self, key: str) -> None:
        await self.write("config.set", {"key": key, "value": self.name}, REFUSED)


class SessionSettings(StateModel):
    """What one session overrides, beside a session that overrides nothing."""

    has_neighbour = False

    async def open(self) -> None:
        self.infos: dict[str, dict[str, Any]] = {}  # by live id
        self.effort = equal_to(
            (await self.call("config.get", {"key": "reasoning"})).get("value"), "as it was"
        )

    def reads(self) -> Iterator[Read]:
        yield Read("config.get", {"key": "reasoning"}, {"value": self.effort})
        for id, info in self.infos.items():
            ids = {"session_id": id}
            yield Read("session.activate", ids, {"info": info})
            yield Read(
                "config.get", ids | {"key": "reasoning"}, {"value": info.get("reasoning_effort", self.effort)}
            )

    async def create(self, **params: str) -> None:
        params = {key: value.format(self.name) for key, value in params.items()}
        session, _ = await self.new_session(**params)
        await self.wait_for_agent(session)
        info = (await self.call("session.activate", session.ids)).need().get("info") or {}
        self.infos[session.id] = {
            key: equal_to(info.get(key), "as it was") for key in ("yolo", "model")
        } | params
        self.is_asking = not info.get("yolo")

    async def create_with_tier(self, *, fast: bool) -> None:
        session, _ = await self.new_session(fast=fast)
        await self.wait_for_agent(session)
        self.infos[session.id] = {"service_tier": "priority" if fast else EMPTY}
        shows = {"value": "fast" if fast else "normal"}
        self.expect(await self.call("config.get", session.ids | {"key": "fast"}), shows)

    async def create_with_provider(self) -> None:
        """The reply keeps the client's pick, before the agent finds that there is no such provider."""
        pick = {"model": f"{self.name}-model", "provider": f"{self.name}-provider"}
        self.expect((await self.new_session(**pick))[1], {"info": pick})

    async def find_soul(self) -> None:
        """What a profile's agent is told about itself is among the files of its context."""
        if not self.profile:
            raise Unsupported("it needs a profile of its own")
        await self.write("profiles.configure", {"name": self.profile, "soul": self.name})
        soul = {"loaded": True, "chars": len(self.name), "path": mentioning(self.profile)}
        shows = {"context_files": Rows("label", {"SOUL.md": soul})}
        self.expect(
            await self.call("session.context_breakdown", {"session_id": next(iter(self.infos))}), shows
        )

    async def override(self, key: str, value: str, **info: Any) -> None:
        if key == "yolo" and not self.is_asking:
            raise Unsupported("the gateway's approvals are off for every session")
        id = next(iter(self.infos))
        answer = await self.write("config.set", {"session_id": id, "key": key, "value": value}, {"key": key})
        self.expect(answer, {"confirm_required": EMPTY, "deferred": EMPTY})
        self.infos[id] |= info
        await self.expect_event("session.info", id, info)

    async def set_for_profile(self, effort: str) -> None:
        if not self.profile:
            raise Unsupported("it needs a profile of its own")
        *_, id = self.infos
        params = {"session_id": id, "key": "reasoning", "value": effort, "scope": "global"}
        await self.write("config.set", params, {"value": effort})
        self.effort = effort


FAMILY = Family(
    "settings",
    "A setting reads back as it was set, changes no other, and stays within its profile.",
    SettingsModel,
    methods="config.set config.get config.show cli.exec",
    needs=("config.set",),
    opening=[],
    steps=[
        *(StateStep(SettingsModel.set, key, *values) for key, values in VALUES.items()),
        StateStep(SettingsModel.toggle, "density"),
        StateStep(SettingsModel.show_reasoning, "hide", "show"),
        StateStep(SettingsModel.set_wrongly, "busy"),
    ],
    relayed="private",
    has_machine=True,
    once=[
        StateStep(SettingsModel.switch, "display.in_app_tips"),
        StateStep(SettingsModel.locate),
        StateStep(SettingsModel.set_by_command, "4321"),
    ],
)
OF_SESSIONS = Family(
    "session-settings",
    "A session's own model, effort and approval switch show in its info, and nowhere else.",
    SessionSettings,
    methods="config.set config.get session.create session.activate",
    needs=("config.set",),
    opening=[
        StateStep(SessionSettings.create, model="{}-model", reasoning_effort="xhigh"),
        StateStep(SessionSettings.create),
    ],
    steps=[
        StateStep(SessionSettings.override, "reasoning", "minimal", reasoning_effort="minimal"),
        StateStep(SessionSettings.override, "yolo", "on", yolo=True),
        StateStep(SessionSettings.override, "yolo", "off", yolo=False),
        StateStep(SessionSettings.set_for_profile, "ultra"),
        StateStep(SessionSettings.create_with_tier, fast=True),
        StateStep(SessionSettings.create_with_tier, fast=False),
        StateStep(SessionSettings.create_with_provider),
        StateStep(SessionSettings.find_soul),
    ],
    relayed="private",
)
