"""Opening a family's model on a gateway, in a profile of the run's own where there can be one."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import groupby

from ....clients.target import Target
from ....engine.check import Excluded, NotRun, Unsupported
from ..scripted import learn_model, scripted_gateway
from ..under_test import gateway_of
from .family import Family, StateModel

_ONE_PROFILE = "it needs a profile of its own, and a control plane's relay serves one profile"


async def _create_profile(target: Target) -> str:
    """Create the profile that the families share. It borrows the gateway's model, so that agents start."""
    gateway, name = await gateway_of(target), target.name("state")
    params = {"name": name, "no_alias": True, "no_skills": True, "share_auth": True}
    (await gateway.call("profiles.create", params)).need()
    return name


async def own_profile(target: Target) -> str:
    """Return the profile that the families share, or raise `NotRun` if there can be none."""
    if not target.state.gateway_url:
        raise Unsupported(_ONE_PROFILE)
    (await gateway_of(target)).policy.admit_method("profiles.create")
    return await target.once(_create_profile)


async def admit(target: Target, family: Family) -> str | None:
    """Return the profile in which a family is played, or raise `NotRun` if it cannot be."""
    gateway, methods = await gateway_of(target), target.contracts.methods
    for name in family.needs:
        if name not in methods:
            raise Unsupported(f"the catalog lacks {name}")
        if name == "prompt.submit":  # `--allow model` would not do, since the replies must be known
            await scripted_gateway(target)
        elif methods[name].calls_model:
            await learn_model(target)
        gateway.policy.admit_method(name)
    if family.is_global and not (gateway.policy.trust.private or gateway.policy.is_disposable):
        raise Excluded("it changes what all of the gateway's users share", "--disposable")
    if not target.state.gateway_url:
        if family.relayed == "never" or (family.relayed == "private" and not gateway.policy.trust.private):
            raise Unsupported(_ONE_PROFILE)
    elif family.in_own_profile:
        return await own_profile(target)
    return None


@asynccontextmanager
async def opened(target: Target, family: Family, profile: str | None, stem: str) -> AsyncIterator[StateModel]:
    """Give a family's model, and remove what it has made afterwards."""
    gateway = await gateway_of(target)
    async with gateway.borrowed() as client:
        model = family.model(gateway, client, stem, profile)
        try:
            await model.open()
            yield model
        finally:
            with suppress(NotRun):
                await model.undo.aclose()


async def play(target: Target, family: Family) -> None:
    """Play a family's steps in order. After each kind of step, the default profile must be as it was."""
    profile, stem = await admit(target, family), target.name(family.name)
    async with AsyncExitStack() as stack:
        neighbour = None
        if profile:
            neighbour = await stack.enter_async_context(opened(target, family, None, stem))
            if family.model.has_neighbour:
                await neighbour.begin(family.opening[:1])
        model = await stack.enter_async_context(opened(target, family, profile, stem))
        await model.begin(family.opening)
        await _look_beside(model, neighbour)
        for _, steps in groupby([*family.steps, *family.once], lambda step: step.action):
            for step in steps:
                await model.take(step)
            await _look_beside(model, neighbour)


async def _look_beside(model: StateModel, neighbour: StateModel | None) -> None:
    if neighbour:
        neighbour.last_write = f"{model.last_write} in another profile"
        await neighbour.look()
