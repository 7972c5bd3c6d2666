"""Of many callers at once, on one replica or two, exactly one wins."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Sequence

from ....clients.http import HttpClient
from ....clients.http_response import HttpResponse
from ....engine.once import once
from ....engine.runner import evidence
from ....resources import Resource
from ....safety.fields import dig
from ..steps import need, require, same
from ..storage import Order, Storage, race
from .declare import stored
from .postgres import one

JOBS = 8
SHORT_LEASE = 1  # seconds


def _tally(replies: list[HttpResponse]) -> str:
    return ", ".join(
        f"{count} answered {status}" for status, count in sorted(Counter(r.status for r in replies).items())
    )


def _winner(replies: list[HttpResponse]) -> HttpResponse:
    winners = [reply for reply in replies if reply.ok]
    require(len(winners) == 1, f"exactly one winner among {len(replies)}", _tally(replies))
    evidence(_tally(replies))
    return winners[0]


async def _race_for_lease(store: Storage, pool: Resource, clients: Sequence[HttpClient]) -> HttpResponse:
    return _winner(await race(clients, lambda http: store.acquire(pool, http)))


async def _race_for_key(store: Storage, clients: Sequence[HttpClient]) -> Order:
    order = await store.order()
    replies = await race(clients, order.send)
    jobs = {reply["id"] for reply in replies if reply.ok}
    await need(asyncio.gather(*map(store.finish, jobs)))
    require(len(jobs) == 1, "one job for all callers", f"{len(jobs)} jobs, from {_tally(replies)}")
    same("the number of instances", 1, len(await store.named(order.name)))
    evidence(f"one job and one instance, from {_tally(replies)}")
    return order


@once
async def _leased(store: Storage) -> tuple[Resource, HttpResponse]:
    pool = await store.pool()
    return pool, await _race_for_lease(store, pool, [store.http])


@once
async def _ordered(store: Storage) -> Order:
    return await _race_for_key(store, [store.http])


@stored("postgres.race.lease", "acquireInstanceLease")
async def race_lease(store: Storage) -> None:
    """Of 32 callers racing for one free instance, one gets the lease."""
    await _leased(store)


@stored("postgres.race.lease-rows", "acquireInstanceLease", "releaseInstanceLease")
async def race_lease_rows(store: Storage) -> None:
    """The instance's one slot names the winner, and goes when the winner releases it."""
    await store.database()
    pool, lease = await need(_leased(store))
    database = await store.caught_up()
    slot = one(await database.resources("lease_slot", lease["instanceId"]), "the slot")
    same("the slot's lease", lease["id"], dig(slot["payload"], "leaseId"))
    (await store.release(pool, lease)).expect_ok()
    await store.caught_up()
    same(
        "the number of slots after the release",
        0,
        len(await database.resources("lease_slot", lease["instanceId"])),
    )


@stored("postgres.race.key", "provisionUserInstance")
async def race_key(store: Storage) -> None:
    """32 requests at once under one idempotency key make one job and one instance."""
    await _ordered(store)


@stored("postgres.race.key-rows", "provisionUserInstance")
async def race_key_rows(store: Storage) -> None:
    """That race leaves one row for the key and one for the instance."""
    await store.database()
    order, database = await need(_ordered(store)), await store.caught_up()
    one(await database.keys(order.key), "the key")
    one(await database.instances_named(order.name), "the instance")


@stored("postgres.race.update", "updateInstance")
async def race_update(store: Storage) -> None:
    """Of 32 updates at once from one revision, one is accepted."""
    instance = await store.provision()
    revision = (await store.read(instance)).need()["revision"]
    _winner(await race([store.http], lambda _: store.patch(instance, revision, store.target.name("racer"))))


@once
async def _expired(store: Storage) -> tuple[Resource, HttpResponse]:
    """A pool whose one member has changed hands, and the lease that ran out."""
    pool = await store.pool()
    old = (await store.acquire(pool, seconds=SHORT_LEASE)).need()
    # Counted here, since the two clocks may differ. The margin is for a server that rounds to seconds.
    await asyncio.sleep(SHORT_LEASE + 1)
    await _race_for_lease(store, pool, [store.http])
    return pool, old


@stored("postgres.lease.expiry", "acquireInstanceLease")
async def lease_expiry(store: Storage) -> None:
    """Of 32 callers racing for an instance whose lease has run out, one gets it."""
    await _expired(store)


@stored("postgres.lease.stale-release", "releaseInstanceLease")
async def lease_stale_release(store: Storage) -> None:
    """Releasing a lease that has run out does not free the lease that followed it."""
    pool, old = await need(_expired(store))
    await store.release(pool, old)
    reply = await store.acquire(pool)
    reply.require(not reply.ok, "the newer lease to hold", "the instance was leased again")


async def _jobs_run_once(store: Storage, clients: Sequence[HttpClient]) -> None:
    orders = [await store.order() for _ in range(JOBS)]
    replies = await asyncio.gather(*map(Order.send, orders, itertools.cycle(clients)))
    made = await asyncio.gather(*(store.finish(reply.need()["id"]) for reply in replies))
    for order, id in zip(orders, made, strict=True):
        same(f"the instances named {order.name}", [id], await store.named(order.name))
    evidence(f"{JOBS} jobs at once made {JOBS} instances")


@stored("postgres.jobs.once", "provisionUserInstance")
async def jobs_once(store: Storage) -> None:
    """Eight jobs queued at once are each done once."""
    await _jobs_run_once(store, [store.http])


@stored("postgres.replicas.shared", "getInstance", "updateInstance")
async def replicas_shared(store: Storage) -> None:
    """What one replica has written, the other reads at once."""
    first, second = await store.replicas()
    instance = await store.provision()
    for writer, reader in ((first, second), (second, first)):
        revision = (await store.read(instance, reader)).expect_ok("the other replica made it")["revision"]
        label = store.target.name("shared")
        (await store.patch(instance, revision, label, writer)).expect_ok("the revision is current")
        same(
            "the label on the other replica",
            label,
            (await store.read(instance, reader)).get("labels", "stage"),
        )


@stored("postgres.replicas.lease", "acquireInstanceLease")
async def replicas_lease(store: Storage) -> None:
    """Of 32 callers on two replicas racing for one free instance, one gets the lease."""
    clients = await store.replicas()
    await _race_for_lease(store, await store.pool(), clients)


@stored("postgres.replicas.key", "provisionUserInstance")
async def replicas_key(store: Storage) -> None:
    """32 requests to two replicas under one idempotency key make one job and one instance."""
    await _race_for_key(store, await store.replicas())


@stored("postgres.replicas.jobs", "provisionUserInstance")
async def replicas_jobs(store: Storage) -> None:
    """Eight jobs queued at once on two replicas are each done once."""
    await _jobs_run_once(store, await store.replicas())
