"""Plugins: one that is on is switched off and on again, in the run's own profile."""

from collections.abc import Iterator

from ....engine.check import Unsupported
from .family import REFUSED, Family, Read, StateModel, StateStep
from .patterns import All, Is, Json, Rows, Whole, equal_to

_NOT_SWITCHED = 5026


def _is_counted(result: Json) -> bool:
    return len(result.get("plugins") or ()) == (result.get("user_count") or 0) + (
        result.get("bundled_count") or 0
    )


class Plugins(StateModel):
    """The plugins of one profile."""

    has_neighbour = False

    async def open(self) -> None:
        rows = (await self.call("plugins.manage", {"action": "list"})).need().rows("plugins")
        self.rows_by_key = {str(row.get("key")): row for row in rows}
        self.status: Json = {
            key: equal_to(row.get("status"), "as it was") for key, row in self.rows_by_key.items()
        }

    def reads(self) -> Iterator[Read]:
        rows = Rows("key", {key: {"status": status} for key, status in self.status.items()})
        yield Read("plugins.manage", {"action": "list"}, All({"plugins": rows}, Is("counted", _is_counted)))

    def _bundled_and_on(self) -> list[Json]:
        rows = [row for row in self.rows_by_key.values() if row.get("source") == "bundled"]
        if on := [row for row in rows if row.get("status") == "enabled"]:
            return on
        raise Unsupported("no bundled plugin is on")

    async def compare_loaded(self) -> None:
        """A plugin can fail to load, or be off in the default profile. That does not befall them all."""
        answer = await self.call("plugins.list", {})
        loaded = {row.get("name"): row.get("enabled") for row in answer.rows("plugins")}
        found = [loaded.get(row.get("key"), loaded.get(row.get("name"))) for row in self._bundled_and_on()]
        has_all = Is("a list with each bundled plugin that is on", lambda _: None not in found and any(found))
        self.expect(answer, {"plugins": has_all})

    async def install_nothing(self, *keys: str) -> None:
        """The name is no address, so there is nothing to fetch."""
        self.gateway.policy.require("external")  # the catalog of plugins is online
        for key in keys:
            source = self.target.unknown_id()
            answer = await self.write("plugins.manage", {"action": "install", key: source}, REFUSED)
            answer.require(answer.names(source), f"an error that names the {key} that it cannot install")

    async def switch(self, by: str, *, enable: bool, unchanged: bool) -> None:
        names = [row.get("name") for row in self.rows_by_key.values()]
        row = min(self._bundled_and_on(), key=lambda row: names.count(row.get("name")))
        key = str(row.get("key"))
        status = self.status[key] = "enabled" if enable else "disabled"
        shows = {"ok": True, "unchanged": unchanged, "plugin": {"key": key, "status": status}}
        shows["plugin"] = Whole(shows["plugin"], self.rows_by_key[key])
        self.gateway.policy.require("external")  # Hermes 0.22 installs packages at each switch
        answer = await self.call("plugins.manage", {"action": "toggle", by: row.get(by), "enable": enable})
        if answer.code == _NOT_SWITCHED:
            raise Unsupported(f"the host cannot install its plugins' packages ({answer.summary})")
        self.last_write = "plugins.manage"
        self.expect(answer, shows)


FAMILY = Family(
    "plugins",
    "A plugin switches the way that was asked, in its own profile only.",
    Plugins,
    methods="plugins.manage plugins.list",
    needs=("plugins.manage",),
    opening=[StateStep(Plugins.switch, "key", enable=False, unchanged=False)],
    steps=[
        StateStep(Plugins.compare_loaded),
        StateStep(Plugins.install_nothing, "identifier", "repo", "catalog_name"),
        StateStep(Plugins.switch, "key", enable=False, unchanged=True),
        # Hermes 0.21.4 switches a plugin on only by the key or name by which it was switched off.
        StateStep(Plugins.switch, "key", enable=True, unchanged=False),
        StateStep(Plugins.switch, "name", enable=False, unchanged=False),
        StateStep(Plugins.switch, "name", enable=True, unchanged=False),
    ],
    relayed="never",
)
