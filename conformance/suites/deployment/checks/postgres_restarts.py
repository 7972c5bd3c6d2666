"""What was answered before a restart of the control plane, or of the database, holds after it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import orjson

from ....clients.http_response import HttpResponse
from ....doubles.gateway import GatewayDouble
from ....engine.check import Blocked, Check, Excluded, NotRun
from ....engine.omissions import if_possible, leave_out
from ....engine.once import once
from ....engine.runner import evidence
from ....resources import Resource
from ..steps import need, require, same
from ..storage import Order, Provisioned, Storage
from .declare import stored

# Any replica may take a job. This is one more than a replica of EDITH runs at once by default.
JOBS_ACROSS_REPLICAS = 5
CLAIM_SECONDS = 5  # for idle workers to take the jobs that are queued


@dataclass(frozen=True)
class Before:
    """What was written before a restart."""

    instance: Provisioned
    document: HttpResponse
    pool: Resource  # its one member is leased
    session: HttpResponse | NotRun


async def _write(store: Storage) -> Before:
    instance, pool = await store.provision(), await store.pool()
    (await store.acquire(pool, seconds=3600)).need()
    revision = (await store.read(instance)).need()["revision"]
    try:
        session = (await store.open_session(await store.profile())).need()
    except NotRun as missing:
        session = missing
    return Before(instance, (await store.patch(instance, revision, "written")).need(), pool, session)


def _command(command: str | None, flag: str) -> str:
    if not command:
        raise Excluded("it needs a command that does the restart", f"{flag} COMMAND")
    return command


async def _run(command: str) -> None:
    silent = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_shell(command, stdin=silent, stdout=silent)
    if code := await process.wait():
        raise Blocked(f"the restart command exited with {code}")


async def _back_again(store: Storage) -> None:
    """Wait until the API can read its store."""

    async def answers() -> bool:
        try:
            return (await store.http.housekeeping().call("listInstances", query={"limit": 1})).ok
        except NotRun:
            store.target.state.revive()
            return False

    await store.target.poll(answers, what="the API to work again", seconds=store.setup.start_timeout)


async def _dialled_gateway(store: Storage) -> GatewayDouble:
    factory = await store.factory()
    return (await factory.fresh("profile", await factory.fresh("instance"))).double


async def _restart_plane(store: Storage, double: GatewayDouble) -> None:
    """Restart the control plane. The proof is that its socket to this gateway closes."""
    command = _command(store.setup.restart_control_plane_command, "--restart-control-plane")
    held = set(double.sockets)
    if not held:
        leave_out("the proof of the restart", Blocked("the control plane keeps no socket to a gateway"))
    await _run(command)

    async def survivors() -> int:
        return len(held.intersection(double.sockets))

    if await store.settled(survivors, lambda count: not count):
        raise Blocked("the command did not restart the control plane: its socket to a gateway stayed open")
    await _back_again(store)


@once
async def _plane_restarted(store: Storage) -> Before:
    _command(store.setup.restart_control_plane_command, "--restart-control-plane")
    before = await _write(store)
    await _restart_plane(store, await _dialled_gateway(store))
    return before


@once
async def _restart_database(store: Storage) -> Before:
    command = _command(store.setup.restart_database_command, "--restart-database")
    database, before = None, await _write(store)
    with suppress(NotRun):
        database = await store.database()
    # The restart of a primary shows on its standby as the end of the process that received from it.
    server = database and await database.server()
    await _run(command)
    await _back_again(store)
    if database and await database.server() == server:
        raise Blocked("the command did not restart the database, as far as the server of --dsn shows")
    return before


async def _database_restarted(store: Storage) -> Before:
    before = await _restart_database(store)
    with if_possible("the proof that the command restarted the database"):
        await store.database()
    return before


def _checks_after(
    name: str, what: str, phase: int, restarted: Callable[[Storage], Awaitable[Before]]
) -> list[Check]:
    async def resources(store: Storage) -> None:
        before = await restarted(store)
        after = (await store.read(before.instance)).expect_ok("the instance was there before")
        for field in ("name", "labels", "revision", "status"):
            same(f"the instance's {field}", before.document[field], after[field])
        same("the job's instance", before.instance.id, await store.finish(before.instance.job))

    async def lease(store: Storage) -> None:
        pool = (await need(restarted(store))).pool
        (await store.http.call("getPool", pool.path)).expect_ok("the pool was there before")
        reply = await store.acquire(pool)
        reply.require(not reply.ok, "the lease to hold", "the instance was leased again")

    async def key(store: Storage) -> None:
        instance = (await need(restarted(store))).instance
        reply = (await instance.order.send(store.http)).expect_ok("it repeats a request that succeeded")
        reply.require(reply["id"] == instance.job, "the first answer again", "a new job")

    async def session(store: Storage) -> None:
        if isinstance(made := (await need(restarted(store))).session, NotRun):
            raise made
        profile = await store.profile()
        kept = await store.http.call("getSession", profile.path | {"sessionId": made["id"]})
        same("the session's title", made.get("title"), kept.expect_ok("it was there before").get("title"))
        (await store.open_session(profile)).expect_ok("the runtime took a session before")

    checks = []
    for body, subject, claim in (
        (resources, "getInstance", "an instance, its last update and its job are as they were"),
        (lease, "acquireInstanceLease", "a live lease still holds"),
        (key, "provisionUserInstance", "an idempotency key still gives its first answer"),
        (session, "createSession", "a session is still there, and its runtime is still reached"),
    ):
        body.__doc__ = f"After a restart of {what}, {claim}."
        checks.append(stored(f"postgres.{name}.{body.__name__}", subject, phase=phase)(body))
    return checks


after_plane_restart = _checks_after("plane-restart", "the control plane", 1, _plane_restarted)
after_database_restart = _checks_after("database-restart", "the database", 2, _database_restarted)


@dataclass(frozen=True)
class HeldJob:
    """A provisioning job whose gateway keeps silent at the job's last step."""

    id: str
    order: Order
    double: GatewayDouble

    @property
    def is_waiting(self) -> bool:
        return bool(self.double.calls("profiles.create") and self.double.sockets)

    async def let_go(self) -> None:
        """Answer the call, if its caller is still there, and every later one."""
        self.double.answer("profiles.create", None)
        if self.is_waiting:
            call = next(
                frame for frame in self.double.frames[::-1] if frame.get("method") == "profiles.create"
            )
            result = await self.double.call("profiles.create", call["params"])
            for socket in self.double.sockets[-1:]:
                await socket.send(
                    orjson.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}).decode()
                )


async def _hold_job(store: Storage) -> HeldJob:
    double = (await store.factory()).doubles.gateway()
    double.answer("profiles.create", lambda _: {})
    order = await store.order(
        runtime=double.runtime, bootstrap={"profile": {"name": store.target.name("first")}}
    )
    return HeldJob((await order.send(store.http)).need()["id"], order, double)


async def _interrupt(store: Storage, jobs: list[HeldJob], witness: GatewayDouble) -> list[HeldJob]:
    """Restart the control plane, and return the jobs that it was running. Other replicas' jobs go on."""

    async def waiting() -> list[HeldJob]:
        return [job for job in jobs if job.is_waiting]

    await store.target.poll(waiting, what="a job to call its gateway")
    running = await store.settled(waiting, lambda found: found == jobs, CLAIM_SECONDS)
    callers = [set(job.double.sockets) for job in running]
    for job in running:
        job.double.answer("profiles.create", None)
    await _restart_plane(store, witness)
    return [job for job, old in zip(running, callers, strict=True) if old.isdisjoint(job.double.sockets)]


@stored("postgres.plane-restart.job", "provisionUserInstance", phase=1)
async def interrupted_job(store: Storage) -> None:
    """A job that a restart interrupts is taken up again, and makes one instance."""
    _command(store.setup.restart_control_plane_command, "--restart-control-plane")
    await (await store.factory()).reachable()
    witness = await _dialled_gateway(store)  # first, since the held jobs may leave no worker free
    jobs = [await _hold_job(store) for _ in range(JOBS_ACROSS_REPLICAS if store.setup.replica else 1)]
    interrupted = await need(_interrupt(store, jobs, witness))
    for job in jobs:
        if job not in interrupted:
            await job.let_go()
    made = {job.id: await store.finish(job.id, store.setup.start_timeout) for job in jobs}
    if not interrupted:
        raise Blocked("the restart interrupted no job, since another replica was running it")
    for job in interrupted:
        instances = await store.named(job.order.name)
        require(instances == [made[job.id]], "one instance", f"{len(instances)} instances")
    evidence(f"{len(interrupted)} of {len(jobs)} jobs were interrupted at their bootstrap profile")
