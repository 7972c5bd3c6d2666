"""Leases: exclusive, expiring, and chosen as asked."""

import asyncio

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Unsupported
from ...resources import Resource, ResourceFactory
from ...resources.instances import (
    acquire,
    as_instance,
    becomes,
    moment,
    patch,
    patience,
    pool_of,
    release,
    tidy,
)
from ..contract_suite import suite

ACQUIRE, RELEASE = "acquireInstanceLease", "releaseInstanceLease"
DOCS = "EDITH 0.4.0 docs: leases"
REQUEST = "control-plane contract: AcquireLeaseRequest"
STRATEGY = "control-plane contract: SchedulingStrategy"
RACERS = 12
SLACK = 2  # seconds, for timestamps that are rounded


async def _held(target: Target, **body: object) -> tuple[ResourceFactory, Resource, HttpResponse]:
    """A pool of one member, and the lease on it."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 1)
    return world, pool, (await acquire(world, pool, **body)).need()


async def _is_free(world: ResourceFactory, pool: Resource, after: HttpResponse, why: str) -> HttpResponse:
    lease = await acquire(world, pool)
    after.require(lease.ok, f"the member to be free {why}", f"the next lease got {lease.summary}")
    return lease


async def _is_held(world: ResourceFactory, pool: Resource, after: HttpResponse, why: str) -> None:
    after.require(
        not (await acquire(world, pool)).ok, f"the member to stay leased {why}", "it was leased again"
    )


@suite.check("leases.exclusive", source=DOCS, subjects=[ACQUIRE])
@tidy
async def a_member_has_one_lease(target: Target) -> None:
    """Each lease is on another member of the pool, and a pool whose members are all held gives none."""
    world = await ResourceFactory.of(target)
    pool, found = await pool_of(world, 2)
    free = {member.id for member in found}
    for body in ({"stickyKey": "same"}, {}):
        lease = (await acquire(world, pool, **body)).expect_ok("a member is free")
        lease.require(lease["instanceId"] in free, "a free member of the pool", "a held one, or no member")
        about = (lease["poolId"], lease.get("connection", "instanceId"))
        lease.require(
            about == (pool.id, lease["instanceId"]), "this pool, and its member's connection", "others"
        )
        free.remove(lease["instanceId"])
    for body in ({}, {"stickyKey": "same"}):
        extra = await acquire(world, pool, **body)
        extra.require(not extra.ok, "no lease while every member is held", "a second lease on a member")


@suite.check("leases.race", source=DOCS, subjects=[ACQUIRE])
@tidy
async def racers_never_share(target: Target) -> None:
    """Requests sent at once get different members, also when the members have been leased before."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 2)
    for _ in range(2):
        replies = await asyncio.gather(*(acquire(world, pool) for _ in range(RACERS)))
        won = [reply for reply in replies if reply.ok] or [replies[0].expect_ok("members are free")]
        held = {reply["instanceId"] for reply in won}
        won[-1].require(len(held) == len(won), "one lease to a member", f"{len(won)} leases on {len(held)}")
        for lease in won:
            (await release(world, pool, lease)).need()


@suite.check("leases.release", source=DOCS, subjects=[RELEASE])
@tidy
async def release_frees_only_its_own(target: Target) -> None:
    """A release frees the member. Sent again, it does not free the member's next lease."""
    world, pool, first = await _held(target)
    released = (await release(world, pool, first)).expect_ok("the lease is live")
    await _is_free(world, pool, released, "after the release")
    await _is_held(world, pool, await release(world, pool, first), "when its old lease is released again")


@suite.check("leases.release.other-pool", source=DOCS, subjects=[RELEASE])
@tidy
async def release_needs_the_right_pool(target: Target) -> None:
    """Releasing a lease under another pool does not free it."""
    world, pool, lease = await _held(target)
    other, _ = await pool_of(world, 0, maximumSize=1)
    await _is_held(world, pool, await release(world, other, lease), "after a release under another pool")


@suite.check("leases.ttl", source=REQUEST, subjects=[ACQUIRE])
@tidy
async def the_ttl_sets_the_expiry(target: Target) -> None:
    """A lease expires `ttlSeconds` after it is made, by default 900."""
    world, loop = await ResourceFactory.of(target), asyncio.get_running_loop()
    began = loop.time()
    pool, _ = await pool_of(world, 2)
    for body, seconds in (({}, 900), ({"ttlSeconds": 300}, 300)):
        lease = (await acquire(world, pool, **body)).need()
        # Measured from the pool's creation, so that only the target's own clock counts.
        span = moment(lease["expiresAt"]) - moment(pool.doc.get("createdAt"))
        right = seconds - SLACK <= span <= seconds + loop.time() - began + SLACK
        lease.require(right, f"an expiry in {seconds} s", f"in about {span:.0f} s", cause="wrong expiry")


@suite.check("leases.ttl.huge", source=REQUEST, subjects=[ACQUIRE])
@tidy
async def a_huge_ttl_is_handled(target: Target) -> None:
    """A `ttlSeconds` that reaches past the year 9999 is granted or refused, and a refusal holds nothing."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 1)
    reply = await acquire(world, pool, ttlSeconds=10**12)
    if reply.ok:
        (await release(world, pool, reply)).need()
    await _is_free(world, pool, reply, "afterwards")


@suite.check("leases.expiry", source=DOCS, subjects=[ACQUIRE, RELEASE])
@tidy
async def a_lease_expires(target: Target) -> None:
    """An expired lease frees its member, and releasing it then does not free the member's next lease."""
    world, pool, first = await _held(target, ttlSeconds=1)
    await asyncio.sleep(1)
    await target.poll(
        lambda: acquire(world, pool),
        lambda reply: reply.ok,
        "a lease on the member whose lease has expired",
        SLACK + patience(target),
    )
    await _is_held(world, pool, await release(world, pool, first), "when its expired lease is released")


@suite.check("leases.labels", source=REQUEST, subjects=[ACQUIRE])
@tidy
async def labels_must_match(target: Target) -> None:
    """Only a member that has all the `requiredLabels` is leased."""
    world = await ResourceFactory.of(target)
    pool, found = await pool_of(world, 2)
    for member, zone in zip(found, "ab", strict=True):
        (await patch(world, member, {"labels": {"zone": zone, "tier": "warm"}})).need()
    for labels in ({"zone": "c", "tier": "warm"}, {"absent": "label"}):
        none = await acquire(world, pool, requiredLabels=labels)
        none.require(not none.ok, "no lease, since no member has the labels")
    for member, zone in ((found[1], "b"), (found[1], "b"), (found[0], "a")):
        lease = (await acquire(world, pool, requiredLabels={"zone": zone})).expect_ok(
            "a free member has the label"
        )
        lease.require(lease["instanceId"] == member.id, "the member that has the label", "another")
        (await release(world, pool, lease)).need()


@suite.check("leases.profile.existing", source=REQUEST, subjects=[ACQUIRE])
@tidy
async def a_profile_confines_the_choice(target: Target) -> None:
    """`profile.profileId` gives that profile's instance or nothing, even if another member is free."""
    world = await ResourceFactory.of(target)
    pool, found = await pool_of(world, 2)
    outsider = await world.first_profile(await world.fresh("instance"))
    none = await acquire(world, pool, profile={"profileId": outsider.id})
    none.require(not none.ok, "no lease for a profile outside the pool")
    wanted = {"profileId": (await world.first_profile(found[1])).id}
    lease = (await acquire(world, pool, profile=wanted)).expect_ok("the profile's instance is free")
    right = (lease["instanceId"], lease.get("profileId")) == (found[1].id, wanted["profileId"])
    lease.require(right, "that profile and its instance", "another")
    none = await acquire(world, pool, profile=wanted)
    none.require(not none.ok, "no lease while the profile's instance is held")


@suite.check("leases.profile.new", source=REQUEST, subjects=[ACQUIRE])
@tidy
async def a_new_profile_is_made(target: Target) -> None:
    """A `profile` body is made on the leased member. If Hermes refuses it, no member stays held."""
    world, name = await ResourceFactory.of(target), target.name("profile")
    await world.reachable()
    pool, _ = await pool_of(world, 1)
    pool.double.answer("profiles.create", {"error": {"code": 4062, "message": "the name is taken"}})
    refused = await acquire(world, pool, profile={"name": name})
    refused.require(not refused.ok, "no lease without its profile")
    (await release(world, pool, await _is_free(world, pool, refused, "after the refusal"))).need()
    pool.double.answer("profiles.create", None)
    lease = (await acquire(world, pool, profile={"name": name})).expect_ok("the member is free")
    lease.require(lease.get("profileId"), "the id of the new profile", "none")
    read = await target.http.call("getProfile", lease.json)
    lease.require(
        read.get("name") == name, "that profile on the leased instance", f"getProfile: {read.summary}"
    )


@suite.check(
    "leases.deleted-member", source="EDITH 0.4.0 docs: deleting an instance", subjects=["deleteInstance"]
)
@tidy
async def a_lease_goes_with_its_instance(target: Target) -> None:
    """Deleting a leased member ends its lease: it is not leased again, and does not hold its pool."""
    world, pool, lease = await _held(target)
    member = as_instance({"id": lease["instanceId"]})
    if (await target.http.call("deleteInstance", member.path)).refused:
        raise Unsupported("the target does not delete a leased instance")
    await becomes(world, member, None, "deleteInstance")
    again = await acquire(world, pool)
    again.require(
        again.get("instanceId") != member.id, "no lease on a deleted instance", "one", subject=ACQUIRE
    )
    if again.ok:  # on its replacement
        (await release(world, pool, again)).need()
    deleted = await target.http.call("deletePool", pool.path)
    seen = f"deletePool answered {deleted.summary}"
    deleted.require(deleted.ok, "the lease to be gone with its instance", seen, subject="deleteInstance")


async def _choices(
    world: ResourceFactory, pool: Resource, count: int, **body: object
) -> tuple[list[str], HttpResponse]:
    """The members that some leases get, each released before the next; and the last of the leases."""
    leases = []
    for _ in range(count):
        leases.append((await acquire(world, pool, **body)).need())
        (await release(world, pool, leases[-1])).need()
    return [lease["instanceId"] for lease in leases], leases[-1]


@suite.check("leases.strategy.round-robin", source=STRATEGY, level=SHOULD, subjects=[ACQUIRE])
@tidy
async def round_robin_takes_turns(target: Target) -> None:
    """`round_robin` gives each free member its turn."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 2, strategy="round_robin")
    chosen, lease = await _choices(world, pool, 4)
    lease.require(chosen[0] == chosen[2] != chosen[1] == chosen[3], "two members in turn", "another order")


@suite.check("leases.strategy.sticky", source=STRATEGY, level=SHOULD, subjects=[ACQUIRE])
@tidy
async def a_sticky_key_sticks(target: Target) -> None:
    """Under `sticky_key`, one key gets the same member for as long as that is free."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 2, strategy="sticky_key")
    chosen, lease = await _choices(world, pool, 4, stickyKey=target.name("key"))
    lease.require(len(set(chosen)) == 1, "one member for one key", "both members")


@suite.check("leases.strategy.least-sessions", source=STRATEGY, level=SHOULD, subjects=[ACQUIRE])
@tidy
async def least_sessions_avoids_the_busy(target: Target) -> None:
    """`least_sessions` gives the member that has fewer sessions."""
    world = await ResourceFactory.of(target)
    await world.reachable()
    pool, (used, idle) = await pool_of(world, 2, strategy="least_sessions")
    await world.fresh("session", await world.first_profile(used))
    chosen, lease = await _choices(world, pool, 2)
    lease.require(set(chosen) == {idle.id}, "the member with no session", "the one with a session")
