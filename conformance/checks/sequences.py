"""Generated sequences of requests, judged by a model of what they should leave behind."""

from ..target import Target
from ..world import World
from . import suite

STEPS = 14


def _sequences(target: Target) -> int:
    return max(1, target.options.examples // 2)


@suite.check(
    "instances.sequences",
    source="control-plane contract: instances and profiles; runtime contract: sessions",
    subjects=["updateInstance", "changeInstanceState", "deleteInstance", "listProfiles", "listSessions"],
)
async def instances_follow_their_model(target: Target) -> None:
    """After any sequence of patches, actions, creates and deletes, instances hold just what was put in."""
    from ..generation.worker import run_machine
    from ..models.instances import Instances

    world = await World.of(target)
    await world.reachable()
    await run_machine(lambda: Instances(world), seed=target.seed, examples=_sequences(target), steps=STEPS)


@suite.check(
    "leases.sequences",
    source="EDITH 0.4.0 docs: leases",
    subjects=["acquireInstanceLease", "releaseInstanceLease", "updatePool"],
)
async def leases_follow_their_model(target: Target) -> None:
    """After any sequence of leases, releases and resizes, a member is leased exactly if it is free."""
    from ..generation.worker import run_machine
    from ..models.pools import Pool

    world = await World.of(target)
    await world.instances_work()
    await run_machine(lambda: Pool(world), seed=target.seed, examples=_sequences(target), steps=STEPS)
