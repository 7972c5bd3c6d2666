"""Leases: exclusive, expiring, and chosen as asked."""

import asyncio
from functools import partial

from ...clients.http_response import HttpResponse
from ...engine.check import SHOULD, Unsupported
from ...resources import Resource, ResourceFactory
from ...resources.instances import (
    acquire,
    becomes,
    lent_pool,
    moment,
    patch,
    patience,
    pool_of,
    release,
)
from ...resources.kinds import as_instance
from . import citations
from .declare import factory_check

ACQUIRE, RELEASE = "acquireInstanceLease", "releaseInstanceLease"
REQUEST = "control-plane contract: AcquireLeaseRequest"
STRATEGY = "control-plane contract: SchedulingStrategy"
RACERS = 8
SLACK = 2  # seconds, for timestamps that are rounded


async def _held(factory: ResourceFactory, **body: object) -> tuple[Resource, HttpResponse]:
    """A pool of one member, and the lease on it."""
    pool = await factory.pools[1].borrow()
    return pool, (await acquire(factory, pool, **body)).need()


async def _is_free(factory: ResourceFactory, pool: Resource, after: HttpResponse, why: str) -> HttpResponse:
    lease = await acquire(factory, pool)
    after.require(lease.ok, f"the member to be free {why}", f"the next lease got {lease.summary}")
    return lease


async def _is_held(factory: ResourceFactory, pool: Resource, after: HttpResponse, why: str) -> None:
    after.require(
        not (await acquire(factory, pool)).ok, f"the member to stay leased {why}", "it was leased again"
    )


@factory_check("leases.exclusive", source=citations.LEASES, subjects=[ACQUIRE])
async def a_member_has_one_lease(factory: ResourceFactory) -> None:
    """Each lease is on another member of the pool, and a pool whose members are all held gives none."""
    pool, found = await lent_pool(factory, 2)
    free = {member.id for member in found}
    for body in ({"stickyKey": "same"}, {}):
        lease = (await acquire(factory, pool, **body)).expect_ok("a member is free")
        lease.require(lease["instanceId"] in free, "a free member of the pool", "a held one, or no member")
        about = (lease["poolId"], lease.get("connection", "instanceId"))
        lease.require(
            about == (pool.id, lease["instanceId"]), "this pool, and its member's connection", "others"
        )
        free.remove(lease["instanceId"])
    for body in ({}, {"stickyKey": "same"}):
        extra = await acquire(factory, pool, **body)
        extra.require(not extra.ok, "no lease while every member is held", "a second lease on a member")


@factory_check("leases.race", source=citations.LEASES, subjects=[ACQUIRE])
async def racers_never_share(factory: ResourceFactory) -> None:
    """Requests sent at once get different members, also when the members have been leased before."""
    pool = await factory.pools[2].borrow()
    for _ in range(2):
        replies = await asyncio.gather(*(acquire(factory, pool) for _ in range(RACERS)))
        won = [reply for reply in replies if reply.ok] or [replies[0].expect_ok("members are free")]
        held = {reply["instanceId"] for reply in won}
        won[-1].require(len(held) == len(won), "one lease to a member", f"{len(won)} leases on {len(held)}")
        for lease in won:
            (await release(factory, pool, lease)).need()


@factory_check("leases.release", source=citations.LEASES, subjects=[RELEASE])
async def release_frees_only_its_own(factory: ResourceFactory) -> None:
    """A release frees the member. Sent again, it does not free the member's next lease."""
    pool, first = await _held(factory)
    released = (await release(factory, pool, first)).expect_ok("the lease is live")
    await _is_free(factory, pool, released, "after the release")
    await _is_held(factory, pool, await release(factory, pool, first), "when its old lease is released again")


@factory_check("leases.release.other-pool", source=citations.LEASES, subjects=[RELEASE])
async def release_needs_the_right_pool(factory: ResourceFactory) -> None:
    """Releasing a lease under another pool does not free it."""
    pool, lease = await _held(factory)
    other, _ = await pool_of(factory, 0, maximumSize=1)
    await _is_held(factory, pool, await release(factory, other, lease), "after a release under another pool")


@factory_check("leases.ttl", source=REQUEST, subjects=[ACQUIRE])
async def the_ttl_sets_the_expiry(factory: ResourceFactory) -> None:
    """A lease expires `ttlSeconds` after it is made, by default 900."""
    pool, loop = await factory.pools[2].borrow(), asyncio.get_running_loop()
    began = loop.time()
    clock = await factory.fresh("pool")
    for body, seconds in (({}, 900), ({"ttlSeconds": 300}, 300)):
        lease = (await acquire(factory, pool, **body)).need()
        # Measured from an empty pool's creation, so that only the target's own clock counts.
        span = moment(lease["expiresAt"]) - moment(clock.doc.get("createdAt"))
        right = seconds - SLACK <= span <= seconds + loop.time() - began + SLACK
        lease.require(right, f"an expiry in {seconds} s", f"in about {span:.0f} s", cause="wrong expiry")


@factory_check("leases.ttl.huge", source=REQUEST, subjects=[ACQUIRE])
async def a_huge_ttl_is_handled(factory: ResourceFactory) -> None:
    """A `ttlSeconds` that reaches past the year 9999 is granted or refused, and a refusal holds nothing."""
    pool = await factory.pools[1].borrow()
    reply = await acquire(factory, pool, ttlSeconds=10**12)
    if reply.ok:
        (await release(factory, pool, reply)).need()
    await _is_free(factory, pool, reply, "afterwards")


@factory_check("leases.expiry", source=citations.LEASES, subjects=[ACQUIRE, RELEASE])
async def a_lease_expires(factory: ResourceFactory) -> None:
    """An expired lease frees its member, and releasing it then does not free the member's next lease."""
    pool, first = await _held(factory, ttlSeconds=1)
    await asyncio.sleep(1)
    await factory.target.poll(
        lambda: acquire(factory, pool),
        lambda reply: reply.ok,
        "a lease on the member whose lease has expired",
        SLACK + patience(factory.target),
    )
    await _is_held(factory, pool, await release(factory, pool, first), "when its expired lease is released")


@factory_check("leases.labels", source=REQUEST, subjects=[ACQUIRE])
async def labels_must_match(factory: ResourceFactory) -> None:
    """Only a member that has all the `requiredLabels` is leased."""
    pool, found = await lent_pool(factory, 2)
    for member, zone in zip(found, "ab", strict=True):
        (await patch(factory, member, {"labels": {"zone": zone, "tier": "warm"}})).need()
    for labels in ({"zone": "c", "tier": "warm"}, {"absent": "label"}):
        none = await acquire(factory, pool, requiredLabels=labels)
        none.require(not none.ok, "no lease, since no member has the labels")
    for member, zone in ((found[1], "b"), (found[1], "b"), (found[0], "a")):
        lease = (await acquire(factory, pool, requiredLabels={"zone": zone})).expect_ok(
            "a free member has the label"
        )
        lease.require(lease["instanceId"] == member.id, "the member that has the label", "another")
        (await release(factory, pool, lease)).need()


@factory_check("leases.profile.existing", source=REQUEST, subjects=[ACQUIRE])
async def a_profile_confines_the_choice(factory: ResourceFactory) -> None:
    """`profile.profileId` gives that profile's instance or nothing, even if another member is free."""
    pool, found = await lent_pool(factory, 2)
    outsider = await factory.first_profile(await factory.shared("instance"))
    none = await acquire(factory, pool, profile={"profileId": outsider.id})
    none.require(not none.ok, "no lease for a profile outside the pool")
    wanted = {"profileId": (await factory.first_profile(found[1])).id}
    lease = (await acquire(factory, pool, profile=wanted)).expect_ok("the profile's instance is free")
    right = (lease["instanceId"], lease.get("profileId")) == (found[1].id, wanted["profileId"])
    lease.require(right, "that profile and its instance", "another")
    none = await acquire(factory, pool, profile=wanted)
    none.require(not none.ok, "no lease while the profile's instance is held")


@factory_check("leases.profile.new", source=REQUEST, subjects=[ACQUIRE])
async def a_new_profile_is_made(factory: ResourceFactory) -> None:
    """A `profile` body is made on the leased member. If Hermes refuses it, no member stays held."""
    name = factory.target.name("profile")
    await factory.reachable()
    pool = await factory.pools[1].borrow()
    pool.double.answer("profiles.create", {"error": {"code": 4062, "message": "the name is taken"}})
    refused = await acquire(factory, pool, profile={"name": name})
    refused.require(not refused.ok, "no lease without its profile")
    (await release(factory, pool, await _is_free(factory, pool, refused, "after the refusal"))).need()
    pool.double.answer("profiles.create", None)
    lease = (await acquire(factory, pool, profile={"name": name})).expect_ok("the member is free")
    lease.require(lease.get("profileId"), "the id of the new profile", "none")
    read = await factory.http.call("getProfile", lease.json)
    lease.require(
        read.get("name") == name, "that profile on the leased instance", f"getProfile: {read.summary}"
    )


@factory_check("leases.deleted-member", source=citations.CLEANUP, subjects=["deleteInstance"])
async def a_lease_goes_with_its_instance(factory: ResourceFactory) -> None:
    """Deleting a leased member ends its lease: it is not leased again, and does not hold its pool."""
    pool, _ = await pool_of(factory, 1)
    lease = (await acquire(factory, pool)).need()
    member = as_instance({"id": lease["instanceId"]})
    if (await factory.http.call("deleteInstance", member.path)).refused:
        raise Unsupported("the target does not delete a leased instance")
    await becomes(factory, member, None, "deleteInstance")
    again = await acquire(factory, pool)
    again.require(
        again.get("instanceId") != member.id, "no lease on a deleted instance", "one", subject=ACQUIRE
    )
    if again.ok:  # on its replacement
        (await release(factory, pool, again)).need()
    deleted = await factory.http.call("deletePool", pool.path)
    seen = f"deletePool answered {deleted.summary}"
    deleted.require(deleted.ok, "the lease to be gone with its instance", seen, subject="deleteInstance")


async def _scheduled(factory: ResourceFactory, strategy: str) -> tuple[Resource, list[Resource]]:
    """Return a pool of two that has a strategy: a lent one if that can be patched, or else a new one."""
    pool, found = await lent_pool(factory, 2)
    reply = await factory.http.call("updatePool", pool.path, json={"strategy": strategy})
    return (
        (pool, found) if reply.get("strategy") == strategy else await pool_of(factory, 2, strategy=strategy)
    )


async def _choices(
    factory: ResourceFactory, pool: Resource, count: int, **body: object
) -> tuple[list[str], HttpResponse]:
    """The members that some leases get, each released before the next; and the last of the leases."""
    leases = []
    for _ in range(count):
        leases.append((await acquire(factory, pool, **body)).need())
        (await release(factory, pool, leases[-1])).need()
    return [lease["instanceId"] for lease in leases], leases[-1]


@factory_check("leases.strategy.round-robin", source=STRATEGY, level=SHOULD, subjects=[ACQUIRE])
async def round_robin_takes_turns(factory: ResourceFactory) -> None:
    """`round_robin` gives each free member its turn."""
    pool, _ = await _scheduled(factory, "round_robin")
    chosen, lease = await _choices(factory, pool, 4)
    lease.require(chosen[0] == chosen[2] != chosen[1] == chosen[3], "two members in turn", "another order")


@factory_check("leases.strategy.sticky", source=STRATEGY, level=SHOULD, subjects=[ACQUIRE])
async def a_sticky_key_sticks(factory: ResourceFactory) -> None:
    """Under `sticky_key`, one key gets the same member for as long as that is free."""
    pool, _ = await _scheduled(factory, "sticky_key")
    chosen, lease = await _choices(factory, pool, 4, stickyKey=factory.target.name("key"))
    lease.require(len(set(chosen)) == 1, "one member for one key", "both members")


@factory_check("leases.strategy.least-sessions", source=STRATEGY, level=SHOULD, subjects=[ACQUIRE])
async def least_sessions_avoids_the_busy(factory: ResourceFactory) -> None:
    """`least_sessions` gives the member that has fewer sessions."""
    await factory.reachable()
    pool, (used, idle) = await _scheduled(factory, "least_sessions")
    await factory.fresh("session", await factory.first_profile(used))
    chosen, lease = await _choices(factory, pool, 2)
    lease.require(set(chosen) == {idle.id}, "the member with no session", "the one with a session")


@factory_check(
    "leases.successor", source="control-plane contract: InstanceLease", subjects=["acquireInstanceLease"]
)
async def a_later_lease_is_its_own(factory: ResourceFactory) -> None:
    """The lease that follows an expired one has an id and an expiry of its own."""
    pool = await factory.pools[1].borrow()
    first = (await acquire(factory, pool, ttlSeconds=1)).need()
    await asyncio.sleep(1)
    second = await factory.target.poll(partial(acquire, factory, pool), lambda reply: reply.ok, "the expiry")
    same = [field for field in ("id", "expiresAt") if second.get(field) == first.get(field)]
    second.require(not same, "a new lease", f"it has the old {' and '.join(same)}")
