"""Plugins: one that is on is switched off and on again, in the run's own profile."""

from collections.abc import Iterator

from ....engine.check import Unsupported
from .family import Family, Read, StateModel, StateStep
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

    async def switch(self, *, enable: bool, unchanged: bool) -> None:
        bundled = [key for key, row in self.rows_by_key.items() if row.get("source") == "bundled"]
        key = next((key for key in bundled if self.rows_by_key[key].get("status") == "enabled"), None)
        if key is None:
            raise Unsupported("no bundled plugin is on")
        status = self.status[key] = "enabled" if enable else "disabled"
        shows = {"ok": True, "unchanged": unchanged, "plugin": {"key": key, "status": status}}
        shows["plugin"] = Whole(shows["plugin"], self.rows_by_key[key])
        self.gateway.policy.require("external")  # Hermes 0.22 installs packages at each switch
        answer = await self.call("plugins.manage", {"action": "toggle", "key": key, "enable": enable})
        if answer.code == _NOT_SWITCHED:
            raise Unsupported(f"the host cannot install its plugins' packages ({answer.summary})")
        self.last_write = "plugins.manage"
        self.expect(answer, shows)


FAMILY = Family(
    "plugins",
    "A plugin switches the way that was asked, in its own profile only.",
    Plugins,
    methods="plugins.manage",
    needs=("plugins.manage",),
    opening=[StateStep(Plugins.switch, enable=False, unchanged=False)],
    steps=[
        StateStep(Plugins.switch, enable=False, unchanged=True),
        StateStep(Plugins.switch, enable=True, unchanged=False),
    ],
    relayed="never",
)
