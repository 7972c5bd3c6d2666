"""Pools: their sizes, their members, and what resizing and deleting may touch."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Blocked, Failed, Unsupported, check
from ...engine.runner import keep_going
from ...resources import Resource, ResourceFactory
from ...resources.instances import acquire, act, has_size, members, pool_of, release, soon
from ...resources.readiness import STARTING
from ...resources.runtimes import offers_external
from ...safety.fields import dig
from . import citations
from .declare import factory_check

CONTRACT = "control-plane contract: InstancePool"
CREATE, UPDATE, DELETE, LIST = "createPool", "updatePool", "deletePool", "listPools"
LONG_LIST = 6


async def settled(factory: ResourceFactory, pool: Resource) -> list[Resource]:
    """The members, once the pool has stopped changing them."""
    await factory.until(pool, lambda doc: doc.get("status") != "reconciling")
    return await members(factory, pool)


@factory_check("pools.members", source=CONTRACT, subjects=[CREATE])
async def a_pool_gets_its_members(factory: ResourceFactory) -> None:
    """A pool gets `desiredSize` members, or else `minimumSize`, each made from its template."""
    for sizes, size in (({"desiredSize": 2}, 2), ({"minimumSize": 1}, 1)):
        template = await factory.request(CREATE)
        wanted = template.body["template"] | {"labels": {"tier": "warm"}}
        template = template.but(body=template.body | sizes | {"maximumSize": 3, "template": wanted})
        reply = (await factory.send(template)).expect_ok("the sizes are in order")
        pool = await factory.made(template, reply)
        for member in await has_size(factory, pool, size, reply):
            made = dig(member.doc, "labels", "tier"), dig(member.doc, "runtime", "kind")
            reply.require(
                made == ("warm", wanted["runtime"]["kind"]), "the template's labels and runtime", f"{made}"
            )
        await factory.remove(pool)


@factory_check("pools.bootstrap", source="control-plane contract: InstanceTemplate", subjects=[CREATE])
async def members_are_bootstrapped(factory: ResourceFactory) -> None:
    """A member has the profile of the template's bootstrap."""
    name = factory.target.name("profile")
    await factory.reachable()
    template = {"runtime": factory.runtime(), "bootstrap": {"profile": {"name": name}}}
    _, (member,) = await pool_of(factory, 1, template=template)
    reply = (await factory.http.call("listProfiles", member.path)).need()
    listed = name in [item.get("name") for item in reply.items]
    reply.require(listed, "the template's profile on the member", "it is not listed", subject=CREATE)


@factory_check("pools.counts", source=CONTRACT, subjects=["getPool", "listPools"])
async def the_counts_are_true(factory: ResourceFactory) -> None:
    """`currentSize` and `readySize` count the members, also after one is stopped and one deleted."""
    pool, (first, second) = await pool_of(factory, 2)

    async def read(operation: str) -> tuple[tuple[object, object], tuple[int, int]]:
        listed = await factory.listed(operation) if operation == "listPools" else [await factory.read(pool)]
        shown = next((item for item in listed if item.get("id") == pool.id), {})
        statuses = [member.doc.get("status") for member in await members(factory, pool)]
        return (shown.get("currentSize"), shown.get("readySize")), (len(statuses), statuses.count("ready"))

    async def agree() -> None:
        for operation in ("getPool", "listPools"):
            try:
                await soon(factory.target, partial(read, operation), lambda seen: seen[0] == seen[1], "")
            except Failed:
                shown, real = await read(operation)
                raise Failed(f"currentSize and readySize {real}", f"{shown}", subject=operation) from None

    await agree()
    if (await act(factory, first, "stop")).ok:
        await factory.until(first, lambda doc: doc.get("status") != "draining")
    await factory.remove(second)
    await agree()


@factory_check("pools.resize", source="control-plane contract: updatePool", subjects=[UPDATE])
async def a_pool_grows_and_shrinks(factory: ResourceFactory) -> None:
    """A patch of `desiredSize` adds or removes members, and leaves the pool's other fields alone."""
    pool, _ = await pool_of(factory, 0, maximumSize=3, strategy="least_sessions")
    before = dict(await factory.read(pool))
    for size in (2, 1, 0):
        reply = await factory.http.call(UPDATE, pool.path, json={"desiredSize": size})
        await has_size(factory, pool, size, reply.expect_ok("the size is within the pool's bounds"))
    after = await factory.read(pool)
    moved = [
        key
        for key in ("name", "template", "maximumSize", "strategy", "createdAt")
        if after.get(key) != before.get(key)
    ]
    reply.require(not moved, "other fields to stay", f"{', '.join(moved)} changed")


@factory_check("pools.maximum", source=CONTRACT, each=lambda _: [CREATE, UPDATE])
async def the_maximum_holds(factory: ResourceFactory, operation: str) -> None:
    """A `desiredSize` above `maximumSize` is refused, or gives no more members than the maximum."""
    sizes = {"desiredSize": 2, "maximumSize": 1}
    if operation == CREATE:
        template = await factory.request(CREATE)
        template = template.but(body=template.body | sizes)
        if not (reply := await factory.send(template)).ok:
            return
        pool = await factory.made(template, reply)
    else:
        pool, _ = await pool_of(factory, 0, maximumSize=1)
        reply = await factory.http.call(UPDATE, pool.path, json={"desiredSize": 2})
        desired = (await factory.read(pool)).get("desiredSize")
        reply.require(
            reply.ok or desired == 0, "a refused patch to change nothing", f"desiredSize is {desired}"
        )
    count = len(await settled(factory, pool))
    await factory.remove(pool)
    reply.require(count <= 1, "at most 1 member", f"{count}")


@factory_check("pools.resize.race", source=CONTRACT, subjects=[UPDATE])
async def racing_patches_do_not_overshoot(factory: ResourceFactory) -> None:
    """Patches sent at once never give a pool more members than `maximumSize`."""
    pool, _ = await pool_of(factory, 0, maximumSize=1)
    replies = await asyncio.gather(
        *(factory.http.call(UPDATE, pool.path, json={"desiredSize": 1}) for _ in range(4))
    )
    reply = max(replies, key=lambda reply: reply.ok).need()
    await settled(factory, pool)
    found = await factory.target.poll(
        lambda: members(factory, pool),
        lambda found: not any(member.doc.get("status") in STARTING for member in found),
        "the members to start",
    )
    reply.require(
        len(found) <= 1, "at most 1 member", f"{len(found)}", cause="each patch adds its own members"
    )


async def _while_listed(
    factory: ResourceFactory, operation: str, pool: Resource, **request: Any
) -> HttpResponse:
    """Send a write to a pool together with a list of all pools, and return the list's reply."""
    listed, written = await asyncio.gather(
        factory.http.call(LIST), factory.http.call(operation, pool.path, **request)
    )
    written.need()
    return listed.need()


@factory_check("pools.list.race", source="RFC 9110 §9.2.1", subjects=[LIST], alone=True)
async def a_list_undoes_no_write(factory: ResourceFactory) -> None:
    """A patch or a delete of a pool stays done, though the pools were being listed meanwhile."""
    # A long list is still under way when a write ends, for the pool at one end of it or the other.
    first, *_, last = [await factory.fresh("pool") for _ in range(LONG_LIST)]
    with keep_going():
        for size, pool in enumerate((last, first, last), 3):
            listed = await _while_listed(factory, UPDATE, pool, json={"maximumSize": size})
            shown = (await factory.read(pool)).get("maximumSize")
            if shown != size:  # unless it is lost without a list too, which is another check's finding
                (await factory.http.call(UPDATE, pool.path, json={"maximumSize": size})).need()
                if (await factory.read(pool)).get("maximumSize") != size:
                    raise Blocked("a patch of maximumSize does not read back")
                raise listed.failure(f"maximumSize {size}", f"it is {shown}", cause="a patch is undone")
    for pool in (last, first):
        listed = await _while_listed(factory, DELETE, pool)
        read = await factory.http.call("getPool", pool.path)
        if read.ok and read.get("status") != "deleting":
            (await factory.http.call(DELETE, pool.path)).need()
            if (await factory.http.call("getPool", pool.path)).ok:
                raise Blocked("a deleted pool can be read even without a list")
            raise listed.failure("the deleted pool to stay gone", "it is back", cause="a delete is undone")


@factory_check("pools.shrink.leased", source=citations.LEASES, subjects=[UPDATE])
async def shrinking_spares_a_leased_member(factory: ResourceFactory) -> None:
    """Shrinking a pool never removes a member that has a live lease."""
    pool, _ = await pool_of(factory, 3)
    leases = [(await acquire(factory, pool)).need() for _ in range(3)]
    (await release(factory, pool, leases.pop(1))).need()
    for size in (2, 0):
        reply = await factory.http.call(UPDATE, pool.path, json={"desiredSize": size})
        if reply.ok and size:
            await settled(factory, pool)
        left = {member.id for member in await members(factory, pool)}
        reply.require(
            all(lease["instanceId"] in left for lease in leases), "leased members to stay", "one is gone"
        )


@factory_check("pools.delete", source="control-plane contract: deletePool", level=SHOULD, subjects=[DELETE])
async def no_member_outlives_its_pool(factory: ResourceFactory) -> None:
    """A deleted pool leaves no instance that claims to be its member; a refused delete removes none."""
    pool, _ = await pool_of(factory, 2)
    lease = (await acquire(factory, pool)).need()
    if not (reply := await factory.http.call(DELETE, pool.path)).ok:
        count = len(await members(factory, pool))
        reply.require(count == 2, "a refused delete to remove no member", f"{count} of 2 are left")
        (await release(factory, pool, lease)).need()
        reply = (await factory.http.call(DELETE, pool.path)).expect_ok("the pool is idle")
    try:
        await soon(factory.target, lambda: members(factory, pool), lambda found: not found, "")
    except Failed:
        raise reply.failure("no member of a deleted pool", "some are still listed") from None


@check("pools.failed", source=CONTRACT, subjects=["getPool", DELETE])
async def a_pool_of_failures_is_not_ready(target: Target) -> None:
    """A pool whose member cannot start does not call itself ready, leases nothing, and can be deleted."""
    if not offers_external(target):
        raise Unsupported("the target offers no external runtime, the only kind that fails harmlessly")
    factory = await ResourceFactory.of(target)
    template = await factory.request(CREATE)
    template = template.but(
        body=template.body
        | {"desiredSize": 1, "maximumSize": 1, "template": {"runtime": {"kind": "external"}}}
    )
    if not (reply := await factory.send(template)).ok:
        return
    pool = await factory.made(template, reply, wait=False)

    async def has_ended() -> bool:
        failed = any(member.doc.get("status") == "failed" for member in await members(factory, pool))
        return failed or (await factory.read(pool)).get("status") != "reconciling"

    try:
        with suppress(Failed):  # it may go on trying
            await soon(target, has_ended, bool, "")
        read = (await target.http.call("getPool", pool.path)).need()
        state = f"{read['status']}, with readySize {read['readySize']}"
        read.require(read["status"] != "ready" and not read["readySize"], "a pool that is not ready", state)
        lease = await acquire(factory, pool)
        lease.require(not lease.ok, "no lease on a member that never started")
        deleted = await target.http.call(DELETE, pool.path)
        deleted.require(deleted.status < 500, "the pool to be deleted, or a refusal")
    finally:
        await factory.remove(pool)
