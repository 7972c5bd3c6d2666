"""What a gateway lists about itself: reads that must agree with each other and with the catalog."""

from collections.abc import Iterator
from typing import Any

from .family import Family, Read, StateModel, StateStep
from .patterns import EMPTY, All, Is, Json, equal_to, with_name

# What a client of the room protocol's second version may use.
_ROOM_FEATURES = """authority_epoch coordinator_fencing room_identity monotonic_log idempotent_send
    replayable_disband typed_events actor_identity log_replication authority_takeover"""


def _column(rows: Any, *keys: str) -> list[Any]:
    return [[row.get(key) for key in keys] for row in rows or ()]


class Inventories(StateModel):
    """The lists of a gateway that the run does not change."""

    def reads(self) -> Iterator[Read]:
        for method in ("config.show", "mcp.catalog", "plugins.list", "tools.show", "commands.catalog"):
            yield Read(method, {}, {})

    async def compare_toolsets(self) -> None:
        keys = ("name", "tool_count", "enabled")
        full = await self.call("tools.list", {})
        is_counted = all(
            row.get("tool_count") == len(row.get("tools") or ()) for row in full.rows("toolsets")
        )
        self.expect(full, Is("toolsets with as many tools as they count", lambda _: is_counted))
        same = Is(
            "those of tools.list", lambda rows: _column(rows, *keys) == _column(full.get("toolsets"), *keys)
        )
        self.expect(await self.call("toolsets.list", {}), {"toolsets": same})

    async def compare_group_methods(self) -> None:
        names = sorted(name for name in self.target.contracts.methods if name.startswith("groups."))
        listed = Is("the catalog's group methods", lambda given: sorted(given or ()) == names)
        answer = await self.call("groups.capabilities", {})
        link: Json = answer.get("room_link") or {}
        catalog: Json = link.get("catalog") or {}
        same = {"enabled": bool(catalog), "endpoint": equal_to(catalog.get("endpoint"), "its catalog's")}
        shows = {
            "methods": listed,
            "room_link": same,
            "persistent_process": bool(catalog.get("persistent_process")),
        }
        if answer.get("protocol_version") == 2:
            shows["features"] = All(*map(with_name, _ROOM_FEATURES.split()))
        self.expect(answer, shows)

    async def compare_setup(self) -> None:
        answer = await self.call("setup.status", {})
        has_provider = any(map(answer.get, ("other_providers", "free_tier")))
        settled = {"ready": Is("true or absent", lambda ready: ready is not False)}
        self.expect(answer, settled | ({"provider_configured": True} if has_provider else {}))
        if self.target.state.gateway_url:  # a relay names its own profile
            unknown = await self.call("setup.status", {"profile": self.target.unknown_id()})
            self.expect(unknown, {"ok": False, "provider_configured": EMPTY})


FAMILY = Family(
    "inventories",
    "A gateway's lists of its own tools and methods agree with each other, and have nothing twice.",
    Inventories,
    methods="""tools.list toolsets.list tools.show groups.capabilities config.show mcp.catalog plugins.list
        commands.catalog setup.status""",
    needs=(),
    opening=[],
    steps=[
        StateStep(Inventories.compare_toolsets),
        StateStep(Inventories.compare_group_methods),
        StateStep(Inventories.compare_setup),
    ],
    in_own_profile=False,
)
