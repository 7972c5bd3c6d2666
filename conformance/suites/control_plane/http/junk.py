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
    """Whether an operation takes a JSON body."""
    return bool(operation.body) and "json" in (operation.body_media_type or "")


class Junk:
    """Sends invalid requests of one operation, and replaces whatever one of them may have spoiled."""

    def __init__(self, factory: ResourceFactory, template: RequestTemplate, *, spare_runtime: bool) -> None:
        self.factory, self.template = factory, template
        # An instance that is stored with a broken runtime may be beyond both repair and deletion.
        self.spare_runtime = spare_runtime

    @classmethod
    async def start(cls, target: Target, id: str) -> "Junk":
        factory, parent = await ResourceFactory.of(target), None
        target.state.guard.require("junk", f"an invalid body for {id}")
        if id in _OWN_PARENT:  # these cannot all be deleted one by one, so they go with a double
            await factory.reachable()
            parent = await factory.fresh(_OWN_PARENT[id])
        template = await factory.request(id, parent)
        await confirm(factory, template)
        lax = id in _SET_A_RUNTIME and not await factory.once(
            ("strict", id), partial(_checks_runtime, factory, id)
        )
        junk = cls(factory, template, spare_runtime=lax)
        await junk.renew()
        return junk

    async def send(self, **changes: Any) -> HttpResponse:
        template = self.template.but(**changes)
        reply = await probe(self.factory, template, junk=True)
        await discard(self.factory, template, reply)
        if reply.status >= 500 or (reply.ok and not self.factory.creates(template)):
            await self.renew()
        return reply

    async def renew(self) -> None:
        """Move on to a new object, if the operation changes or holds the one that it is about."""
        operation, subject = self.template.operation, self.template.subject
        if is_update(operation) and subject:
            await self.factory.remove(subject)
        if is_update(operation) or is_single_use(operation) or operation.id == "acquireInstanceLease":
            self.template = await self.factory.request(operation.id)

    def may_break(self, field: str) -> bool:
        return not (self.spare_runtime and field.partition(".")[0] == "runtime")

    def violations(self) -> list[InvalidRequest]:
        assert self.template.operation.body
        bodies = [template.body for template in branches(self.factory, self.template)]
        found = body_violations(self.template.operation.body, bodies)
        self.factory.target.allow_literal([violation.value for violation in found])
        return [violation for violation in found if self.may_break(violation.field)]


async def _checks_runtime(factory: ResourceFactory, id: str) -> bool:
    """Whether an operation refuses the one mistake in a runtime that does no harm if it is stored."""
    template = await factory.request(id)
    template = template.but(
        body=template.body | {"runtime": factory.runtime() | {"skipReadinessCheck": "seven"}}
    )
    reply = await probe(factory, template)
    await discard(factory, template, reply)
    if template.subject:
        await factory.remove(template.subject)
    return reply.refused
