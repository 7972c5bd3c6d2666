"""What it takes before EDITH 0.4.0 deletes an object that it has refused to delete."""

from contextlib import suppress

from ..clients.http import HttpClient
from ..clients.target import Target
from ..engine.check import Failed
from ..safety.fields import dig
from ..safety.ledger import Entry
from .inventory import list_all


async def _session(target: Target, http: HttpClient, session: Entry) -> None:
    """Hermes deletes only a session that it has stored and closed. A turn stores one, as does a title."""
    if not session.facts.get("prompted"):
        live = (await http.call("getSession", session.ids)).get("nativeSessionId")
        if http.state.ledger.owns(live):
            params = {"session_id": live, "title": target.name("session")}
            request = {"jsonrpc": "2.0", "id": 1, "method": "session.title", "params": params}
            await http.call("invokeHermesRpc", session.path, json=request, vetted=True)
    await http.call("actOnSession", session.ids, json={"type": "close"})


async def _pool(target: Target, http: HttpClient, pool: Entry) -> None:
    """A pool is busy while members are being made, and while a lease that we cannot name is live."""
    with suppress(Failed):
        await target.poll(
            lambda: http.call("getPool", pool.ids),
            until=lambda reply: dig(reply.json, "status") != "reconciling",
            what="the pool to settle",
            seconds=2 if pool.facts.get("runtime") == "external" else None,
        )
    for item in await list_all(http, "listInstances") or ():
        if dig(item, "poolId") == pool.id and (member := http.state.ledger.get(item.get("id"), "instance")):
            await target.remove(member.id, "instance")


async def _instance(target: Target, http: HttpClient, instance: Entry) -> None:
    """EDITH 0.4.0 cannot delete an instance whose runtime never started, until a patch repairs it."""
    current = await http.call("getInstance", instance.ids)
    runtime = {"kind": current.get("runtime", "kind")}
    if runtime["kind"] == "external":
        # The address only has to be well formed, so it is one on the target itself.
        endpoint = f"ws{str(target.url).removeprefix('http')}/{target.run_id}"
        runtime["endpoint"] = target.allow_literal(endpoint)
    elif current.get("status") == "failed" and runtime["kind"] == instance.facts.get("runtime"):
        runtime["skipReadinessCheck"] = True  # it may fail again, if only it is recorded
    else:
        return
    revision = {"If-Match": str(current.get("revision"))}
    await http.call("updateInstance", instance.ids, json={"runtime": runtime}, headers=revision)


UNBLOCKERS = {"session": _session, "pool": _pool, "instance": _instance}
