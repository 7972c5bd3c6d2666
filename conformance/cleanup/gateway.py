"""Cleanup on gateways: from the ledger, or from the run id alone."""

from typing import TYPE_CHECKING

from ..clients.gateway import GatewayClient
from ..safety.ledger import Entry
from ..safety.track_rpc import MAKINGS, OBJECT

if TYPE_CHECKING:
    from ..clients.target import Target

_PAGE = 1000


async def _gateways(_: "Target") -> dict[tuple[str, ...], GatewayClient]:
    return {}


async def _gateway(target: "Target", path: dict[str, str]) -> GatewayClient:
    """A client of its own, since the checks' one may have given the gateway up."""
    known, key = await target.once(_gateways), tuple(path.values())
    if key not in known:
        known[key] = (
            GatewayClient(target, path=path) if path else GatewayClient(target, url=target.gateway_url)
        )
    return known[key]


async def remove(target: "Target", entry: Entry) -> None:
    """Raises `NotRun` if the object stays. What lies in a runtime of the run's own goes with it."""
    gateway = await _gateway(target, entry.path)
    if not gateway.rules.place.private:
        await gateway.belongings.remove(entry)


async def find(target: "Target", path: dict[str, str] | None = None) -> None:
    """Put into the ledger whatever on a gateway has the run id in its name. Changes nothing."""
    gateway, run_id = await _gateway(target, path or {}), target.run_id
    for row in (await gateway.call("session.active_list")).rows("sessions"):
        if run_id in str(row.get("title")):
            gateway.belongings.add_session(row.get("session_key"), row.get("id"), stored=False)
    listing = {"limit": target.safe(_PAGE), "include_hidden": True}
    for row in (await gateway.call("session.list", listing)).rows("sessions"):
        if run_id in str(row.get("title")):
            gateway.belongings.add_session(row.get("id"), None, stored=True)
    for maker, (sort, _) in MAKINGS.items():
        # A control plane deletes its own profiles, and a replica is in no list.
        if maker != "groups.replicate" and not (path and maker == "profiles.create"):
            for row in await gateway.belongings.listed(sort):
                if run_id in str(row.get(sort.label)):
                    target.ledger.add(OBJECT, str(row.get(sort.key)), gateway.path, made_by=maker)
