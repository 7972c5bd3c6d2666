"""Seeded defects in pools and leases."""

import asyncio

from ...control_plane import runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.membership import members
from ...control_plane.operations import leases, pools
from ...control_plane.stores import Document
from ...core.messages import Problem
from ...core.registry import Handler, defect

ACQUIRE, RELEASE = "acquireInstanceLease", "releaseInstanceLease"
RACE_SECONDS = 0.05


@defect("template-labels-dropped", of=runtimes.record, found_by="pools.members")
def drop_template_labels(inner: Handler, scope: Scope, id: str, spec: Document) -> Document:
    """A member does not get the labels of its pool's template."""
    return inner(scope, id, spec | {"labels": {}} if spec.get("poolId") else spec)


@defect("template-bootstrap-dropped", of="createPool", found_by="pools.bootstrap")
def drop_template_bootstrap(inner: Handler, call: OperationCall) -> Document:
    """A member is made without the bootstrap of its pool's template."""
    call.body["template"].pop("bootstrap", None)
    return inner(call)


@defect("stopped-member-counted-ready", of=pools.shown_pool, found_by="pools.counts")
def count_all_as_ready(inner: Handler, scope: Scope, pool: Document) -> Document:
    """readySize counts every member."""
    shown = inner(scope, pool)
    return shown | {"readySize": shown["currentSize"]}


@defect("pool-always-ready", of=pools.shown_pool, found_by="pools.failed")
def ready_once_tried(inner: Handler, scope: Scope, pool: Document) -> Document:
    """A pool is ready once its jobs have ended, even if they failed."""
    shown = inner(scope, pool)
    return shown if shown["provisioningJobs"] else shown | {"status": "ready"}


@defect("pool-never-shrinks", of=pools.surplus, found_by="pools.resize")
def no_surplus(inner: Handler, *_: object) -> list[Document]:
    """A lower desiredSize removes no member."""
    return []


@defect("pool-maximum-ignored", of=pools.check_sizes, found_by="pools.maximum")
def any_size(inner: Handler, *_: object) -> None:
    """A pool grows past its maximumSize."""


@defect("shrinking-takes-leased", of=pools.surplus, found_by="pools.shrink.leased")
def newest_go(inner: Handler, scope: Scope, pool: Document, count: int) -> list[Document]:
    """Shrinking removes the newest members, leased or not."""
    return members(scope, pool)[::-1][:count]


@defect("pool-delete-leaves-members", of="deletePool", found_by="pools.delete")
async def delete_only_the_pool(inner: Handler, call: OperationCall) -> None:
    """A deleted pool's members stay."""
    pool = call.get("pool", call.path["poolId"])
    pools.check_idle(call, pool)
    call.delete("pool", pool["id"])


@defect("lease-never-recorded", of=leases.take_slot, found_by=("leases.exclusive", "leases.sequences"))
def take_nothing(inner: Handler, *_: object) -> bool:
    """A member that is held is leased again."""
    return True


@defect("lease-check-races", of=ACQUIRE, found_by="leases.race")
async def look_then_take(inner: Handler, call: OperationCall) -> Document:
    """A member is seen to be free some time before it is taken, so racers share it."""
    pool = call.get("pool", call.path["poolId"])
    before = leases.leased(call, pool)
    await asyncio.sleep(RACE_SECONDS)
    for id in leases.leased(call, pool) - before:
        call.delete("lease_slot", id)
    return await inner(call)


@defect("release-frees-nothing", of=leases.free_slot, found_by="leases.release")
def keep_slot(inner: Handler, *_: object) -> None:
    """A released member stays held."""


@defect("stale-release-frees-successor", of=leases.free_slot, found_by=("leases.release", "leases.expiry"))
def free_any_holder(inner: Handler, scope: Scope, lease: Document) -> None:
    """Releasing an old lease frees the member's newer one."""
    scope.delete("lease_slot", lease["instanceId"])


@defect("release-under-any-pool", of=RELEASE, found_by="leases.release.other-pool")
def ignore_pool(inner: Handler, call: OperationCall) -> None:
    """A lease is released whichever pool the path names."""
    leases.free_slot(call, call.get("lease", call.path["leaseId"]))


@defect("ttl-default-wrong", of=ACQUIRE, found_by="leases.ttl")
def an_hour_by_default(inner: Handler, call: OperationCall) -> object:
    """A lease without ttlSeconds lasts an hour."""
    call.body = {"ttlSeconds": 3600} | call.body
    return inner(call)


@defect("huge-ttl-holds-member", of=ACQUIRE, found_by="leases.ttl.huge")
def refuse_too_late(inner: Handler, call: OperationCall) -> object:
    """A ttlSeconds that is too large is refused only after a member has been taken."""
    if call.body.get("ttlSeconds", 0) <= leases.MAX_TTL_SECONDS:
        return inner(call)
    call.body = {}
    inner(call)
    raise Problem(422, "Invalid TTL")


@defect("lease-never-expires", of=leases.is_live, found_by="leases.expiry")
def always_live(inner: Handler, *_: object) -> bool:
    """A lease holds its member for ever."""
    return True


@defect("one-label-suffices", of=leases.has_labels, found_by="leases.labels")
def any_label(inner: Handler, scope: Scope, member: Document, required: Document) -> bool:
    """A member needs only one of the requiredLabels."""
    return not required or bool(required.items() & member["labels"].items())


@defect("lease-ignores-profile", of=leases.candidates, found_by="leases.profile.existing")
def any_member(
    inner: Handler, call: OperationCall, present: list[Document], profile_id: str | None
) -> list[Document]:
    """A profileId does not confine the choice of member."""
    return inner(call, present, None)


@defect("refused-profile-holds-member", of=leases.free_slot, found_by="leases.profile.new")
def free_only_on_release(inner: Handler, call: OperationCall, lease: Document) -> None:
    """When Hermes refuses a lease's new profile, the member stays held."""
    if call.operation.id == RELEASE:
        inner(call, lease)


@defect("lease-outlives-instance", of=runtimes.destroy, found_by="leases.deleted-member")
async def leave_slot(inner: Handler, scope: Scope, instance: Document, *args: object) -> None:
    """The lease of a deleted instance still holds its pool."""
    slot = scope.peek("lease_slot", instance["id"])
    await inner(scope, instance, *args)
    if slot:
        scope.add("lease_slot", slot)


@defect(
    "strategy-ignored",
    of=leases.in_order,
    found_by=("leases.strategy.round-robin", "leases.strategy.least-sessions"),
)
def oldest_first(inner: Handler, call: OperationCall, pool: Document, free: list[Document]) -> list[Document]:
    """The oldest free member is leased, whatever the strategy."""
    return free


@defect("sticky-key-ignored", of=ACQUIRE, found_by="leases.strategy.sticky")
def drop_sticky_key(inner: Handler, call: OperationCall) -> object:
    """A stickyKey has no effect."""
    call.body.pop("stickyKey", None)
    return inner(call)
