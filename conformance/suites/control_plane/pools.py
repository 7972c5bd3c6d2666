"""Pools: their sizes, their members, and what resizing and deleting may touch."""

import asyncio
from contextlib import suppress
from functools import partial

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Failed, Unsupported
from ...resources import Resource, ResourceFactory
from ...resources.instances import STARTING, acquire, act, members, pool_of, release, soon, tidy
from ...resources.runtimes import offers_external
from ...safety.fields import dig
from ..contract_suite import suite

CONTRACT = "control-plane contract: InstancePool"
CREATE, UPDATE, DELETE = "createPool", "updatePool", "deletePool"


async def settled(world: ResourceFactory, pool: Resource) -> list[Resource]:
    """The members, once the pool has stopped changing them."""
    await world.until(pool, lambda doc: doc.get("status") != "reconciling")
    return await members(world, pool)


async def has_size(world: ResourceFactory, pool: Resource, size: int, cause: HttpResponse) -> list[Resource]:
    await world.until(pool, lambda doc: doc.get("status") != "reconciling")
    try:
        return await soon(world.target, lambda: members(world, pool), lambda found: len(found) == size, "")
    except Failed:
        raise cause.failure(f"{size} members", f"{len(await members(world, pool))}") from None


@suite.check("pools.members", source=CONTRACT, subjects=[CREATE])
async def a_pool_gets_its_members(target: Target) -> None:
    """A pool gets `desiredSize` members, or else `minimumSize`, each made from its template."""
    world = await ResourceFactory.of(target)
    for sizes, size in (({"desiredSize": 2}, 2), ({"minimumSize": 1}, 1)):
        draft = await world.request(CREATE)
        template = draft.body["template"] | {"labels": {"tier": "warm"}}
        draft = draft.but(body=draft.body | sizes | {"maximumSize": 3, "template": template})
        reply = (await world.send(draft)).expect_ok("the sizes are in order")
        pool = await world.made(draft, reply)
        for member in await has_size(world, pool, size, reply):
            made = dig(member.doc, "labels", "tier"), dig(member.doc, "runtime", "kind")
            reply.require(
                made == ("warm", template["runtime"]["kind"]), "the template's labels and runtime", f"{made}"
            )
        await world.remove(pool)


@suite.check("pools.bootstrap", source="control-plane contract: InstanceTemplate", subjects=[CREATE])
@tidy
async def members_are_bootstrapped(target: Target) -> None:
    """A member has the profile of the template's bootstrap."""
    world, name = await ResourceFactory.of(target), target.name("profile")
    await world.reachable()
    template = {"runtime": world.runtime(), "bootstrap": {"profile": {"name": name}}}
    _, (member,) = await pool_of(world, 1, template=template)
    reply = (await target.http.call("listProfiles", member.path)).need()
    listed = name in [item.get("name") for item in reply.items]
    reply.require(listed, "the template's profile on the member", "it is not listed", subject=CREATE)


@suite.check("pools.counts", source=CONTRACT, subjects=["getPool", "listPools"])
@tidy
async def the_counts_are_true(target: Target) -> None:
    """`currentSize` and `readySize` count the members, also after one is stopped and one deleted."""
    world = await ResourceFactory.of(target)
    pool, (first, second) = await pool_of(world, 2)

    async def read(operation: str) -> tuple[tuple[object, object], tuple[int, int]]:
        listed = await world.listed(operation) if operation == "listPools" else [await world.read(pool)]
        shown = next((item for item in listed if item.get("id") == pool.id), {})
        statuses = [member.doc.get("status") for member in await members(world, pool)]
        return (shown.get("currentSize"), shown.get("readySize")), (len(statuses), statuses.count("ready"))

    async def agree() -> None:
        for operation in ("getPool", "listPools"):
            try:
                await soon(target, partial(read, operation), lambda seen: seen[0] == seen[1], "")
            except Failed:
                shown, real = await read(operation)
                raise Failed(f"currentSize and readySize {real}", f"{shown}", subject=operation) from None

    await agree()
    if (await act(world, first, "stop")).ok:
        await world.until(first, lambda doc: doc.get("status") != "draining")
    await world.remove(second)
    await agree()


@suite.check("pools.resize", source="control-plane contract: updatePool", subjects=[UPDATE])
@tidy
async def a_pool_grows_and_shrinks(target: Target) -> None:
    """A patch of `desiredSize` adds or removes members, and leaves the pool's other fields alone."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 1, maximumSize=3, strategy="least_sessions")
    before = dict(await world.read(pool))
    for size in (3, 1, 0):
        reply = await target.http.call(UPDATE, pool.path, json={"desiredSize": size})
        await has_size(world, pool, size, reply.expect_ok("the size is within the pool's bounds"))
    after = await world.read(pool)
    moved = [
        key
        for key in ("name", "template", "maximumSize", "strategy", "createdAt")
        if after.get(key) != before.get(key)
    ]
    reply.require(not moved, "other fields to stay", f"{', '.join(moved)} changed")


@suite.check("pools.maximum", source=CONTRACT, each=lambda _: [CREATE, UPDATE])
@tidy
async def the_maximum_holds(target: Target, operation: str) -> None:
    """A `desiredSize` above `maximumSize` is refused, or gives no more members than the maximum."""
    world = await ResourceFactory.of(target)
    sizes = {"desiredSize": 2, "maximumSize": 1}
    if operation == CREATE:
        draft = await world.request(CREATE)
        draft = draft.but(body=draft.body | sizes)
        if not (reply := await world.send(draft)).ok:
            return
        pool = await world.made(draft, reply)
    else:
        pool, _ = await pool_of(world, 1)
        reply = await target.http.call(UPDATE, pool.path, json={"desiredSize": 2})
        desired = (await world.read(pool)).get("desiredSize")
        reply.require(
            reply.ok or desired == 1, "a refused patch to change nothing", f"desiredSize is {desired}"
        )
    count = len(await settled(world, pool))
    await world.remove(pool)
    reply.require(count <= 1, "at most 1 member", f"{count}")


@suite.check("pools.resize.race", source=CONTRACT, subjects=[UPDATE])
@tidy
async def racing_patches_do_not_overshoot(target: Target) -> None:
    """Patches sent at once never give a pool more members than `maximumSize`."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 0, maximumSize=2)
    replies = await asyncio.gather(
        *(target.http.call(UPDATE, pool.path, json={"desiredSize": 2}) for _ in range(4))
    )
    reply = max(replies, key=lambda reply: reply.ok).need()
    await settled(world, pool)
    found = await target.poll(
        lambda: members(world, pool),
        lambda found: not any(member.doc.get("status") in STARTING for member in found),
        "the members to start",
    )
    reply.require(
        len(found) <= 2, "at most 2 members", f"{len(found)}", cause="each patch adds its own members"
    )


@suite.check("pools.shrink.leased", source="EDITH 0.4.0 docs: leases", subjects=[UPDATE])
@tidy
async def shrinking_spares_a_leased_member(target: Target) -> None:
    """Shrinking a pool never removes a member that has a live lease."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 3)
    leases = [(await acquire(world, pool)).need() for _ in range(3)]
    (await release(world, pool, leases.pop(1))).need()
    for size in (2, 0):
        reply = await target.http.call(UPDATE, pool.path, json={"desiredSize": size})
        if reply.ok and size:
            await settled(world, pool)
        left = {member.id for member in await members(world, pool)}
        reply.require(
            all(lease["instanceId"] in left for lease in leases), "leased members to stay", "one is gone"
        )


@suite.check("pools.delete", source="control-plane contract: deletePool", level=SHOULD, subjects=[DELETE])
@tidy
async def no_member_outlives_its_pool(target: Target) -> None:
    """A deleted pool leaves no instance that claims to be its member; a refused delete removes none."""
    world = await ResourceFactory.of(target)
    pool, _ = await pool_of(world, 2)
    lease = (await acquire(world, pool)).need()
    if not (reply := await target.http.call(DELETE, pool.path)).ok:
        count = len(await members(world, pool))
        reply.require(count == 2, "a refused delete to remove no member", f"{count} of 2 are left")
        (await release(world, pool, lease)).need()
        reply = (await target.http.call(DELETE, pool.path)).expect_ok("the pool is idle")
    try:
        await soon(target, lambda: members(world, pool), lambda found: not found, "")
    except Failed:
        raise reply.failure("no member of a deleted pool", "some are still listed") from None


@suite.check("pools.failed", source=CONTRACT, subjects=["getPool", DELETE])
async def a_pool_of_failures_is_not_ready(target: Target) -> None:
    """A pool whose member cannot start does not call itself ready, leases nothing, and can be deleted."""
    if not offers_external(target):
        raise Unsupported("the target offers no external runtime, the only kind that fails harmlessly")
    world = await ResourceFactory.of(target)
    draft = await world.request(CREATE)
    draft = draft.but(
        body=draft.body | {"desiredSize": 1, "maximumSize": 1, "template": {"runtime": {"kind": "external"}}}
    )
    if not (reply := await world.send(draft)).ok:
        return
    pool = await world.made(draft, reply, wait=False)

    async def has_ended() -> bool:
        failed = any(member.doc.get("status") == "failed" for member in await members(world, pool))
        return failed or (await world.read(pool)).get("status") != "reconciling"

    try:
        with suppress(Failed):  # it may go on trying
            await soon(target, has_ended, bool, "")
        read = (await target.http.call("getPool", pool.path)).need()
        state = f"{read['status']}, with readySize {read['readySize']}"
        read.require(read["status"] != "ready" and not read["readySize"], "a pool that is not ready", state)
        lease = await acquire(world, pool)
        lease.require(not lease.ok, "no lease on a member that never started")
        deleted = await target.http.call(DELETE, pool.path)
        deleted.require(deleted.status < 500, "the pool to be deleted, or a refusal")
    finally:
        await world.remove(pool)
