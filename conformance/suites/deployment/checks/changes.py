"""Stop, start, restart, patch, recovery and delete do what they say, and a failed start leaves nothing."""

from collections.abc import Awaitable, Callable

from ....engine.check import Blocked, Check, Failed
from ....engine.runner import evidence
from ..lifecycle import VARIABLE, Instance, InstanceChange, Lifecycle
from ..observers.base import Sighting
from ..steps import need, require
from .declare import Phase, declare
from .runtime import connection_is_true, identity_is_true, profile_names


async def goes(
    life: Lifecycle, id: str, before: Sighting, part: Callable[[Sighting], object], what: str
) -> None:
    """Wait for a part of the instance to go. Absence counts only where the same observer saw presence."""
    if not part(before):
        raise Blocked(f"the observer never saw {what}")
    after = await life.observation.until(
        id, lambda seen: not part(seen), f"{what} to be gone", since=life.ended.get(id)
    )
    evidence(f"before: {before}; after: {after}")


def _runtime(seen: Sighting) -> object:
    return seen.running or seen.others


async def _data_stays(life: Lifecycle, change: InstanceChange) -> None:
    if not change.before.data:
        raise Blocked("the observer never saw the instance's data")
    # Only a sight that shows the runtime ended is known to be from after the change.
    seen = await life.observation.wait(
        change.instance.id, lambda seen: not seen.running, "the runtime to end"
    )
    require(seen.data == change.before.data, f"{change.before.data} to be kept", f"the observer sees {seen}")
    evidence(f"{seen.data} is kept")


async def _replaced(life: Lifecycle, change: InstanceChange) -> None:
    old = change.before.names
    if not old:
        raise Blocked("the observer saw nothing running before")
    expected = f"{', '.join(old)} to be replaced"
    try:
        seen = await life.observation.until(
            change.instance.id, lambda seen: seen.running and not old & seen.names, expected
        )
    except Failed:
        if (await life.observation.look(change.instance.id)).names - old:
            life.observation.strays |= old  # reported here, so not again by every later check
        raise
    evidence(f"{', '.join(old)} gave way to {', '.join(seen.names)}")


@declare("runtime.stop.reported", Phase.STOP)
async def stop_reported(life: Lifecycle) -> None:
    """A stopped instance says so, and takes no calls."""
    instance = (await life.stopped()).instance
    reply = await life.send(instance.path, "ping")
    reply.require(not reply.ok, "a call to a stopped instance to be refused", f"HTTP {reply.status}")


@declare("runtime.stop.stops", Phase.STOP)
async def stop_stops(life: Lifecycle) -> None:
    """After a stop, nothing is running."""
    change = await need(life.stopped())
    await goes(life, change.instance.id, change.before, lambda seen: seen.running, "the running runtime")


@declare("runtime.stop.keeps-data", Phase.STOP)
async def stop_keeps_data(life: Lifecycle) -> None:
    """A stop keeps the home, volume or claim."""
    await _data_stays(life, await need(life.stopped()))


@declare("runtime.restart.replaces", Phase.RESTART)
async def restart_replaces(life: Lifecycle) -> None:
    """A restart ends the program and starts it again."""
    await _replaced(life, await need(life.restarted()))


@declare("runtime.patch.applies", Phase.PATCH)
async def patch_applies(life: Lifecycle) -> None:
    """After a runtime patch, a runtime with the new variable is running."""
    change = await need(life.patched())

    def applied(seen: Sighting) -> bool:
        return any(unit.environment.get(VARIABLE) == life.mark("patched") for unit in seen.running)

    evidence(
        str(
            await life.observation.until(
                change.instance.id, applied, f"a runtime with the patched {VARIABLE}"
            )
        )
    )


@declare("runtime.patch.replaces", Phase.PATCH)
async def patch_replaces(life: Lifecycle) -> None:
    """A runtime patch ends the runtime that it replaces."""
    await _replaced(life, await need(life.patched()))


def _checks_after(
    name: str, phase: Phase, step: Callable[[Lifecycle], Awaitable[InstanceChange]], after: str
) -> list[Check]:
    """Return the three checks for each way in which a runtime comes back."""

    async def keeps_data(life: Lifecycle) -> None:
        instance = (await step(life)).instance
        # EDITH can call a pod ready while its successor is still starting.
        reply = await life.target.poll(
            lambda: life.send(instance.path, "profiles.list"),
            until=lambda reply: reply.ok,
            what="the runtime to answer",
            seconds=life.setup.start_timeout,
        )
        names = profile_names(reply.get("result"))
        require(life.mark("a") in names, "the profiles made before", sorted(names))

    async def identity(life: Lifecycle) -> None:
        await identity_is_true(life, (await need(step(life))).instance)

    async def connection(life: Lifecycle) -> None:
        await connection_is_true(life, (await need(step(life))).instance)

    checks = []
    for suffix, body, claim in (
        ("keeps-data", keeps_data, "the runtime answers and still has its profiles"),
        ("identity", identity, "the reported identity is that of the running runtime"),
        ("connection", connection, "the reported connection leads to the running runtime"),
    ):
        body.__doc__ = f"After {after}, {claim}."
        checks.append(declare(f"runtime.{name}.{suffix}", phase)(body))
    return checks


after_start = _checks_after("start", Phase.START, Lifecycle.started, "a stop and a start")
after_restart = _checks_after("restart", Phase.RESTART, Lifecycle.restarted, "a restart")
after_patch = _checks_after("patch", Phase.PATCH, Lifecycle.patched, "a runtime patch")
after_recover = _checks_after(
    "recover", Phase.RECOVER, Lifecycle.recovered, "a kill from outside and a reconcile"
)


async def _is_forgotten(life: Lifecycle, instance: Instance) -> None:
    await life.target.poll(
        lambda: life.http.call("getInstance", instance.path),
        until=lambda reply: reply.status in (404, 410),
        what="the deleted instance to be unknown",
        seconds=life.setup.settle,
    )


@declare("runtime.delete.reported", Phase.DELETE)
async def delete_reported(life: Lifecycle) -> None:
    """A deleted instance is unknown to the API."""
    await _is_forgotten(life, (await life.deleted()).instance)


@declare("runtime.delete.removes-runtime", Phase.DELETE)
async def delete_removes_runtime(life: Lifecycle) -> None:
    """A delete removes the runtime and the objects around it."""
    change = await need(life.deleted())
    await goes(life, change.instance.id, change.before, _runtime, "the runtime")


@declare("runtime.delete.removes-data", Phase.LEFT_BEHIND)
async def delete_removes_data(life: Lifecycle) -> None:
    """A delete removes the home, volume or claim."""
    change = await need(life.deleted())
    await goes(life, change.instance.id, change.before, lambda seen: seen.data, "the data")


@declare("runtime.retain.removes-runtime", Phase.RETAIN)
async def retain_removes_runtime(life: Lifecycle) -> None:
    """A delete with retainData still removes the runtime and the objects around it."""
    change = await life.retained()
    await goes(life, change.instance.id, change.before, _runtime, "the runtime")


@declare("runtime.retain.keeps-data", Phase.RETAIN)
async def retain_keeps_data(life: Lifecycle) -> None:
    """A delete with retainData keeps the home, volume or claim."""
    change = await need(life.retained())
    # Data in use outlasts its own deletion, so judge only when the delete has run its course.
    await need(_is_forgotten(life, change.instance))
    await _data_stays(life, change)


@declare("runtime.failed-start.reported", Phase.FAILED_START)
async def failed_start_reported(life: Lifecycle) -> None:
    """A runtime that exits at once fails its job."""
    await life.doomed()


async def _doomed(life: Lifecycle) -> Instance:
    instance = await need(life.doomed())
    _ = life.observation.observer
    if not instance.glimpse:
        raise Blocked("the job failed before the observer saw anything of the runtime")
    return instance


@declare("runtime.failed-start.removes-runtime", Phase.FAILED_START)
async def failed_start_removes_runtime(life: Lifecycle) -> None:
    """A failed start leaves no runtime behind."""
    instance = await _doomed(life)
    # A process that exits at once may come and go between two looks; the home it was given does not.
    seen = await life.observation.until(
        instance.id, lambda seen: not _runtime(seen), "the runtime to be gone", since=life.ended[instance.id]
    )
    evidence(f"during the job: {instance.glimpse}; after it: {seen}")


@declare("runtime.failed-start.removes-data", Phase.FAILED_START)
async def failed_start_removes_data(life: Lifecycle) -> None:
    """A failed start leaves no home, volume or claim behind."""
    instance = await _doomed(life)
    await goes(life, instance.id, instance.glimpse, lambda seen: seen.data or seen.scratch, "the data")


@declare("runtime.failed-start.deletable", Phase.FAILED_START, "deleteInstance")
async def failed_start_deletable(life: Lifecycle) -> None:
    """An instance that never started can be deleted."""
    instance = await need(life.doomed())
    if not instance.id:
        raise Blocked("the failed job left no instance to delete")
    await life.delete(instance)
    await _is_forgotten(life, instance)
