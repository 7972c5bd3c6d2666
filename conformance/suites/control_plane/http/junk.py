"""Sending bodies that a lax server would store, in such a way that all of it can be removed again."""

from functools import partial
from typing import Any

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import LAST
from ....generation.violations import InvalidRequest, body_violations
from ....resources import RequestTemplate, ResourceFactory
from ....resources.templates import branches, is_single_use
from .common import confirm, discard, is_update, probe

# Stored junk breaks lists and lookups, so it is sent after all else, by one check at a time.
JUNK: dict[str, Any] = {"phase": LAST, "alone": True}
_SET_A_RUNTIME = ("createInstance", "provisionUserInstance", "updateInstance")
_OWN_PARENT = {"createProfile": "instance", "createSession": "profile"}


def has_json_body(operation: Operation) -> bool:
    return bool(operation.body) and "json" in (operation.body_media_type or "")


class Junk:
    """Sends invalid requests of one operation, and replaces whatever one of them may have spoiled."""

    def __init__(self, world: ResourceFactory, draft: RequestTemplate, *, spare_runtime: bool) -> None:
        self.world, self.draft = world, draft
        # An instance that is stored with a broken runtime may be beyond both repair and deletion.
        self.spare_runtime = spare_runtime

    @classmethod
    async def start(cls, target: Target, id: str) -> "Junk":
        world, parent = await ResourceFactory.of(target), None
        target.guard.require("junk", f"an invalid body for {id}")
        if id in _OWN_PARENT:  # these cannot all be deleted one by one, so they go with a double
            await world.reachable()
            parent = await world.fresh(_OWN_PARENT[id])
        draft = await world.request(id, parent)
        await confirm(world, draft)
        lax = id in _SET_A_RUNTIME and not await world.once(
            ("strict", id), partial(_checks_runtime, world, id)
        )
        junk = cls(world, draft, spare_runtime=lax)
        await junk.renew()
        return junk

    async def send(self, **changes: Any) -> HttpResponse:
        draft = self.draft.but(**changes)
        reply = await probe(self.world, draft, junk=True)
        await discard(self.world, draft, reply)
        if reply.status >= 500 or (reply.ok and not self.world.creates(draft)):
            await self.renew()
        return reply

    async def renew(self) -> None:
        """Move on to a new object, if the operation changes or holds the one that it is about."""
        operation, subject = self.draft.operation, self.draft.subject
        if is_update(operation) and subject:
            await self.world.remove(subject)
        if is_update(operation) or is_single_use(operation) or operation.id == "acquireInstanceLease":
            self.draft = await self.world.request(operation.id)

    def may_break(self, field: str) -> bool:
        return not (self.spare_runtime and field.partition(".")[0] == "runtime")

    def violations(self) -> list[InvalidRequest]:
        assert self.draft.operation.body
        bodies = [draft.body for draft in branches(self.world, self.draft)]
        found = body_violations(self.draft.operation.body, bodies)
        self.world.target.safe([violation.value for violation in found])
        return [violation for violation in found if self.may_break(violation.field)]


async def _checks_runtime(world: ResourceFactory, id: str) -> bool:
    """Whether an operation refuses the one mistake in a runtime that does no harm if it is stored."""
    draft = await world.request(id)
    draft = draft.but(body=draft.body | {"runtime": world.runtime() | {"skipReadinessCheck": "seven"}})
    reply = await probe(world, draft)
    await discard(world, draft, reply)
    if draft.subject:
        await world.remove(draft.subject)
    return reply.refused
