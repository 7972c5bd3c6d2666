"""The checks that follow from the table of families."""

from functools import partial

from ....clients.target import Target
from ....engine.check import Check
from ....engine.runner import keep_going
from ..under_test import PROTOCOL, gateway_check
from . import (
    attachments,
    bot_chats,
    commands,
    conversations,
    cron,
    goals,
    groups,
    infos,
    inventories,
    mcp,
    mcp_sign_in,
    models,
    peers,
    plugins,
    profiles,
    projects,
    reloads,
    sessions,
    settings,
    switches,
    tools,
    vault,
    workspaces,
)
from .family import Family
from .playing import play

FAMILIES = [
    *(
        sessions.IN_DEFAULT_PROFILE,
        sessions.IN_OWN_PROFILE,
        goals.FAMILY,
        settings.FAMILY,
        settings.OF_SESSIONS,
        tools.FAMILY,
    ),
    *(projects.FAMILY, workspaces.FAMILY, vault.FAMILY, mcp.FAMILY, cron.FAMILY, groups.FAMILY),
    profiles.FAMILY,
    attachments.FAMILY,
    conversations.FAMILY,
    commands.FAMILY,
    infos.FAMILY,
    inventories.FAMILY,
    mcp_sign_in.FAMILY,
    models.FAMILY,
    peers.FAMILY,
    plugins.FAMILY,
    reloads.FAMILY,
    bot_chats.FAMILY,
    switches.FAMILY,
]


def _check_of(family: Family) -> Check:
    body = partial(play, family=family)
    body.__doc__ = family.title
    # Alone, since another check's sessions and settings would show in the lists.
    return gateway_check(
        f"native.state.{family.name}",
        source=f"{PROTOCOL}: state",
        subjects=family.methods.split(),
        alone=True,
    )(body)


CHECKS = [_check_of(family) for family in FAMILIES]


@gateway_check("native.state.machine", source=f"{PROTOCOL}: state", kind="model", alone=True)
async def state_follows_the_models(target: Target) -> None:
    """Writes to projects, the vault, MCP servers, cron jobs and settings read back in any order."""
    from .machine import shuffle

    for family in FAMILIES:
        if family.has_machine:
            with keep_going():
                await shuffle(target, family)
