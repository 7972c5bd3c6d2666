"""How EDITH 0.4.0 departs from the contracts on patches of instances and profiles."""

import asyncio

from ...control_plane.call import OperationCall, Scope
from ...control_plane.operations import instances, profiles
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document
from ...core.messages import Problem
from ...core.registry import Handler
from . import RACE_SECONDS, departure


@departure("desired-state-ignored", of=instances.wanted_state, found_by="instances.desired-state")
def store_desired_state(inner: Handler, call: OperationCall, patch: Document) -> None:
    """A patched `desiredState` is stored and never acted on."""


@departure("revision-check-races", of="updateInstance", found_by="instances.revision.race")
async def check_then_write(inner: Handler, call: OperationCall) -> Document:
    """If-Match is compared some time before the write, so racing patches all succeed."""
    instances.check_revision(call, call.instance())
    await asyncio.sleep(RACE_SECONDS)
    call.request.headers["if-match"] = call.instance()["revision"]
    return await inner(call)


@departure("runtime-merged-shallowly", of=instances.patched_runtime, found_by="instances.merge.runtime")
def merge_one_level(inner: Handler, call: OperationCall, instance: Document, patch: Document) -> Document:
    """An object inside a runtime patch replaces the old one whole."""
    return inner(call, instance, patch) | patch


@departure("profile-patch-shallow", of=profiles.patched, found_by="profiles.update.merges")
def replace_whole(inner: Handler, scope: Scope, profile: Document, patch: Document) -> Document:
    """A patched `config` replaces the stored one."""
    return patch


@departure("failed-runtime-patch-500", of="updateInstance", found_by="http.server-error")
async def crash_on_failed_start(inner: Handler, call: OperationCall) -> Document:
    """A patch whose runtime cannot be started gives 500."""
    try:
        return await inner(call)
    except Problem as problem:
        if problem.title in ("Invalid endpoint", "Runtime provider failed"):
            raise internal_error() from None
        raise
