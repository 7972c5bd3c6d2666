"""Making a lent object fit for the next case. Each function returns whether that worked."""

from ..engine.scope import CaseScope
from .kinds import Resource
from .reader import ResourceReader

_STEADY = ("id", "owner", "status", "desiredState", "runtime")


async def double(instance: Resource, scope: CaseScope) -> bool:
    """Reset the double behind an instance. One that has lost its sockets may have upset the target."""
    if instance.double.was_cut_off:
        return False
    await instance.double.reset()
    return True


async def instance(reader: ResourceReader, instance: Resource, scope: CaseScope) -> bool:
    """Start an instance if it was stopped. One whose runtime was changed is of no further use."""
    http = reader.http.housekeeping()
    read = await http.call("getInstance", instance.path)
    if read.get("status") == "stopped":
        (await http.call("changeInstanceState", instance.path | {"action": "start"})).need()
        read = await http.call("getInstance", instance.path)
    instance.doc = read.json if isinstance(read.need().json, dict) else {}
    return all(instance.doc.get(name) == instance.at_first.get(name) for name in _STEADY)


async def pool(reader: ResourceReader, pool: Resource, scope: CaseScope) -> bool:
    """Its leases have gone with the case, but after a failure it may hold one that nobody can name."""
    return scope.is_sound or await is_free(reader, pool)


async def is_free(reader: ResourceReader, pool: Resource) -> bool:
    """Lease every member of a pool and give them back."""
    http, size = reader.http.housekeeping(), pool.sent["desiredSize"]
    leases = [await http.call("acquireInstanceLease", pool.path, json={}) for _ in range(size)]
    released = [
        await http.call("releaseInstanceLease", pool.path | {"leaseId": lease.get("id")})
        for lease in leases
        if lease.ok
    ]
    return (
        sum(reply.ok for reply in released) == len({str(lease.get("instanceId")) for lease in leases}) == size
    )
