"""Toolsets: switching one shows in every list of tools, and leaves the others as they were."""

from collections.abc import Iterator

from .family import Family, Read, StateModel, StateStep
from .patterns import All, Is, Json, Rows, with_name

# Toolsets that need no key or program, with a tool of each.
TOOLSETS = {"file": "read_file", "clarify": "clarify", "memory": "memory"}


class Toolsets(StateModel):
    """The toolsets of one profile. `tools.configure` reaches a profile only through one of its sessions."""

    has_neighbour = False

    async def open(self) -> None:
        self.ids: Json = {}
        self.enabled: dict[str, bool] = {}
        if not self.profile:
            await self._learn()

    async def _learn(self) -> None:
        listed = (await self.call("toolsets.list", self.ids)).need()
        self.expect(listed, {"toolsets": Rows("name", {name: {} for name in TOOLSETS})})
        rows = [row for row in listed.rows("toolsets") if row.get("name") in TOOLSETS]
        self.enabled = {row["name"]: bool(row.get("enabled")) for row in rows}

    def reads(self) -> Iterator[Read]:
        rows = {name: {"enabled": enabled} for name, enabled in self.enabled.items()}
        yield Read("toolsets.list", self.ids, {"toolsets": Rows("name", rows)})
        with_tools = {name: row | {"tools": with_name(TOOLSETS[name])} for name, row in rows.items()}
        yield Read("tools.list", self.ids, {"toolsets": Rows("name", with_tools)})
        if self.ids:
            offered = Is("the enabled toolsets' tools, counted", self._is_offered)
            yield Read("tools.show", self.ids, offered)
        # Until a selection is saved, Hermes 0.21.4 can describe every toolset as off.
        if self.profile and self.last_write == "tools.configure":
            yield Read("profiles.describe", {"name": self.profile}, {"toolsets": Rows("name", rows)})

    def _is_offered(self, result: Json) -> bool:
        names = [
            tool.get("name") for part in result.get("sections") or () for tool in part.get("tools") or ()
        ]
        is_counted = result.get("total") == len(names) == len({*names})
        return is_counted and all((TOOLSETS[name] in names) == on for name, on in self.enabled.items())

    async def start_session(self) -> None:
        self.session, _ = await self.new_session()
        self.ids = self.session.ids
        await self.wait_for_agent(self.session)
        await self._learn()

    async def switch(self, action: str, *names: str) -> None:
        self.enabled |= dict.fromkeys(names, action == "enable")
        selection = All(*(with_name(name, listed=enabled) for name, enabled in self.enabled.items()))
        shows = {"changed": [*names], "unknown": [self.name], "enabled_toolsets": selection, "reset": True}
        params = {"action": action, "names": [*names, self.name, f"{self.name}:tool"]}
        answer = await self.write(
            "tools.configure", self.ids | params, shows | {"missing_servers": [self.name]}
        )
        await self.expect_same_info(answer, self.session, "info")
        listed = await self.call("toolsets.list", self.ids)
        agreeing = {name: {"enabled": True} for name in answer["enabled_toolsets"]}
        self.expect(listed, {"toolsets": Rows("name", agreeing)})
        if self.profile:
            described = await self.call("profiles.describe", {"name": self.profile})
            self.expect(described, {"toolsets": Rows("name", agreeing)})
            on = [str(row.get("name")) for row in described.rows("toolsets") if row.get("enabled")]
            self.expect(answer, {"enabled_toolsets": All(*map(with_name, on))})


FAMILY = Family(
    "tools",
    "A toolset switches the way that was asked, in every list of tools, and in its own profile only.",
    Toolsets,
    methods="tools.configure tools.list tools.show toolsets.list",
    needs=("tools.configure",),
    opening=[StateStep(Toolsets.start_session)],
    steps=[
        StateStep(Toolsets.switch, "disable", "file", "clarify"),
        StateStep(Toolsets.switch, "enable", "clarify"),
        StateStep(Toolsets.switch, "enable", "file"),
    ],
    relayed="private",
)
