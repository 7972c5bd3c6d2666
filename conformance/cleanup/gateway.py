"""Cleanup on gateways: from the ledger, or from the run id alone."""

from contextlib import suppress
from typing import Any

from ..clients.gateway import GatewayClient
from ..clients.rpc_response import Frame
from ..clients.target import Target
from ..engine.check import Blocked, Failed
from ..safety.ledger import Entry
from ..safety.track_rpc import CREATORS, OBJECT, SESSION, ObjectType, removal

_PAGE = 1000
_UNKNOWN_SESSION = 4007
_GRACE_SECONDS = 3


async def _gateways(_: Target) -> dict[tuple[str, ...], GatewayClient]:
    return {}


async def _gateway(target: Target, path: dict[str, str]) -> GatewayClient:
    """A client of its own, since the checks' one may have given the gateway up."""
    known, key = await target.once(_gateways), tuple(path.values())
    if key not in known:
        known[key] = (
            GatewayClient(target, path=path) if path else GatewayClient(target, url=target.state.gateway_url)
        )
    return known[key]


async def remove(target: Target, entry: Entry) -> None:
    """Remove an object, unless it goes with a runtime of the run's own. Raises `NotRun` if it stays."""
    gateway = await _gateway(target, entry.path)
    if not gateway.policy.trust.private:
        await remove_through(gateway, entry)


async def find(target: Target, path: dict[str, str] | None = None) -> None:
    """Put into the ledger whatever on a gateway has the run id in its name. Changes nothing."""
    gateway, run_id = await _gateway(target, path or {}), target.run_id
    for row in (await gateway.call("session.active_list")).rows("sessions"):
        if run_id in str(row.get("title")):
            gateway.tracker.add_session(row.get("session_key"), row.get("id"), stored=False)
    listing = {"limit": target.allow_literal(_PAGE), "include_hidden": True}
    for row in (await gateway.call("session.list", listing)).rows("sessions"):
        if run_id in str(row.get("title")):
            gateway.tracker.add_session(row.get("id"), None, stored=True)
    for maker, (sort, _) in CREATORS.items():
        # A control plane deletes its own profiles, and a replica is in no list.
        if maker != "groups.replicate" and not (path and maker == "profiles.create"):
            for row in await _listed(gateway, sort):
                if run_id in str(row.get(sort.label)):
                    target.state.ledger.add(OBJECT, str(row.get(sort.key)), gateway.path, made_by=maker)


async def remove_through(gateway: GatewayClient, entry: Entry) -> None:
    """Remove an object with a given client. Raises `NotRun` if it stays."""
    if not entry.gone:
        await (_remove_session(gateway, entry) if entry.kind == SESSION else _remove_object(gateway, entry))
        gateway.target.state.ledger.remove(entry.id, entry.kind)


async def _remove_session(gateway: GatewayClient, entry: Entry) -> None:
    gateway.policy.own.update(live := entry.facts.get("live", []))
    if entry.facts.get("prompted"):
        await _stop_turn(gateway, live[-1])
    for live_id in live:
        await gateway.call("session.close", {"session_id": live_id})
    if entry.facts.get("stored") or await gateway.may_store():
        answer = await gateway.call("session.delete", {"session_id": entry.id})
        if answer.code != _UNKNOWN_SESSION and entry.facts.get("stored"):
            answer.need()


async def _stop_turn(gateway: GatewayClient, live_id: str) -> None:
    """A turn that ended after its session was deleted would store the session again.

    It gets time to end by itself. Hermes still says `working` after a turn's last event, and an
    interrupt at that moment stays on the thread's id, where it stops a later tool of any session.
    """
    target = gateway.target

    async def status() -> Any:
        rows = (await gateway.call("session.active_list")).rows("sessions")
        return next((row.get("status") for row in rows if row.get("id") == live_id), "idle")

    with suppress(Failed):
        grace = min(_GRACE_SECONDS, target.timeout)
        if await target.poll(status, lambda now: now in ("idle", "waiting"), seconds=grace) == "idle":
            return
    await gateway.call("session.interrupt", {"session_id": live_id})
    with suppress(Failed):
        await target.poll(status, lambda now: now == "idle")


async def _listed(gateway: GatewayClient, sort: ObjectType) -> list[Frame]:
    rows = (await gateway.call(sort.lister)).rows(sort.rows) if sort.lister else []
    return [row for row in rows if not row.get("disbanded_at")]


async def _remove_object(gateway: GatewayClient, entry: Entry) -> None:
    """What counts is that it is no longer listed: `hermes profile delete` can fail and still delete."""
    answers = [await gateway.call(*call) for call in removal(entry)]
    if not answers:
        raise Blocked("this version does not know how to remove it")
    sort, last = CREATORS[entry.facts["made_by"]][0], answers[-1]
    if not sort.lister:
        last.need()
    if any(row.get(sort.key) == entry.id for row in await _listed(gateway, sort)):
        raise Blocked(f"still listed after {last.method}, which gave {last.summary}")
