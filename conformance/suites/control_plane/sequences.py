"""Generated sequences of requests, judged by a model of what they should leave behind."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...clients.target import Target
from ...engine.check import Excluded, check
from ...engine.omissions import leave_out
from ...resources import Resource, ResourceFactory
from ...resources.runtimes import offers_external
from . import citations

if TYPE_CHECKING:
    from ...generation.worker import Machine

STEPS = 8
SHRINKS = 200


async def _run(target: Target, make: "Callable[[], Machine]") -> None:
    from ...generation.worker import run_machine

    await run_machine(
        make, seed=target.seed, examples=max(target.options.examples // 2, 2), steps=STEPS, shrinks=SHRINKS
    )


@check(
    "instances.sequences",
    source="control-plane contract: instances and profiles; runtime contract: sessions",
    subjects=["updateInstance", "changeInstanceState", "deleteInstance", "listProfiles", "listSessions"],
)
async def instances_follow_their_model(target: Target) -> None:
    """After any sequence of patches, actions, creates and deletes, instances hold just what was put in."""
    from .state_machines.instances import Instances

    factory = await ResourceFactory.of(target)
    await factory.instances_work()
    has_runtime = not offers_external(target) or factory.doubles.addressable
    if not has_runtime:
        leave_out("profiles and sessions", Excluded("they need a runtime"))
    await _run(target, lambda: Instances(factory, has_runtime=has_runtime))


@check(
    "leases.sequences",
    source=citations.LEASES,
    subjects=["acquireInstanceLease", "releaseInstanceLease", "updatePool"],
)
async def leases_follow_their_model(target: Target) -> None:
    """After any sequence of leases, releases and resizes, a member is leased exactly if it is free."""
    from .state_machines.pools import Pool

    factory = await ResourceFactory.of(target)
    await factory.instances_work()
    used: list[Resource] = []
    await _run(target, lambda: Pool(factory, used))
