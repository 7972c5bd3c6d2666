"""Sending bodies that a lax server would store, in such a way that all of it can be removed again."""

from functools import partial
from typing import Any

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import LAST
from ....generation.violations import InvalidRequest, body_violations
from ....resources import RequestTemplate, Resource, ResourceFactory
from ....resources.restoring import is_free
from ....resources.templates import branches, is_single_use
from ....safety.operation_call import INSTANCE_MAKERS
from .common import confirm, dialled_if_needed, discard, is_update, probe

# Pools go through all instances, and sessions through all bindings, so their junk is kept apart.
_LATER = ("createPool", "updatePool", "acquireInstanceLease", "createToolBinding")
# Stored junk breaks lists and lookups, so it is sent after all else, by one check at a time for an operation.
JUNK: dict[str, Any] = {"phase": LAST, "alone": True, "wave": lambda id: int(id in _LATER)}
_MOVE_ON = {"revision", "updatedAt", "labels", "health", "connection"}
_SET_A_RUNTIME = ("createInstance", "provisionUserInstance", "updateInstance")


def has_json_body(operation: Operation) -> bool:
    """Whether an operation takes a JSON body."""
    return bool(operation.body) and "json" in (operation.body_media_type or "")


class Junk:
    """Sends invalid requests of one operation, and replaces whatever one of them may have spoiled."""

    def __init__(self, factory: ResourceFactory, template: RequestTemplate, *, spare_runtime: bool) -> None:
        self.factory, self.template = factory, template
        # An instance that is stored with a broken runtime may be beyond both repair and deletion.
        self.spare_runtime = spare_runtime
        # Each request that is accepted starts a job, whose record can never be deleted.
        self.is_costly = template.operation.id in (*INSTANCE_MAKERS, "startImageBuild")

    @classmethod
    async def start(cls, target: Target, id: str) -> "Junk":
        factory, parent = await ResourceFactory.of(target), None
        target.state.guard.require("junk", f"an invalid body for {id}")
        # These cannot all be deleted one by one, so they go with a runtime of the run's own.
        if id in ("createProfile", "createSession"):
            parent = await factory.parent_for("profile")
            if not (parent and target.state.guard.trust_in(parent.id).private):
                await factory.reachable()
            parent = parent if id == "createProfile" else await factory.fresh("profile", parent)
        await confirm(factory, id)
        lax = id in _SET_A_RUNTIME and not (await runtime_mistake(factory, id)).refused
        return cls(factory, await factory.request(id, parent), spare_runtime=lax)

    async def send(self, **changes: Any) -> HttpResponse:
        template = self.template.but(**changes)
        reply = await self._probe(template)
        await discard(self.factory, template, reply)
        if reply.status >= 500 or (reply.ok and not self.factory.creates(template)):
            await self.renew()
        if reply.status >= 500:  # a runtime that is out of reach would explain it
            await dialled_if_needed(self.factory, template)
        return reply

    async def _probe(self, template: RequestTemplate) -> HttpResponse:
        """Send a request. A refusal keeps the revision, so that is read again only if it proves stale."""
        if template.subject and template.headers.get("If-Match") == "<revision>":
            known = template.with_parameter("If-Match", str(template.subject.doc.get("revision")))
            if (reply := await probe(self.factory, known, junk=True)).status not in (409, 412):
                return reply
        return await probe(self.factory, template, junk=True)

    async def renew(self) -> None:
        """Move on to a new object, if the operation changes or holds the one that it is about."""
        operation, subject = self.template.operation, self.template.subject
        if subject and operation.id == "updateInstance" and await self._repair(subject):
            return
        if subject and operation.method == "PUT" and await self._put_back(subject):
            return
        if subject and operation.id == "acquireInstanceLease" and await is_free(self.factory, subject):
            return
        if subject and (is_update(operation) or operation.id == "acquireInstanceLease"):
            await self.factory.remove(subject)
        if is_update(operation) or is_single_use(operation) or operation.id == "acquireInstanceLease":
            self.template = await self.factory.request(operation.id)

    async def _repair(self, instance: Resource) -> bool:
        """Patch an instance back to how it began, since a new one takes a job. Return whether that worked."""
        http, first = self.factory.http.housekeeping(), instance.at_first
        revision = {"If-Match": str((await http.call("getInstance", instance.path)).get("revision"))}
        body = {name: first[name] for name in ("name", "desiredState") if name in first} | {"labels": {}}
        reply = await http.call("updateInstance", instance.path, json=body, headers=revision)
        return _is_restored(instance, reply, _MOVE_ON)

    async def _put_back(self, resource: Resource) -> bool:
        """Replace an object with the body that made it. Return whether that worked."""
        http = self.factory.http.housekeeping()
        reply = await http.call(self.template.operation.id, resource.path, json=resource.sent)
        return _is_restored(resource, reply, {"updatedAt", "status"})

    def may_break(self, field: str) -> bool:
        return not (self.spare_runtime and field.partition(".")[0] == "runtime")

    def violations(self) -> list[InvalidRequest]:
        assert self.template.operation.body
        bodies = [template.body for template in branches(self.factory, self.template)]
        found = body_violations(self.template.operation.body, bodies)
        self.factory.target.allow_literal([violation.value for violation in found])
        return [violation for violation in found if self.may_break(violation.field)]


def _is_restored(resource: Resource, reply: HttpResponse, moving: set[str]) -> bool:
    """Return whether a reply shows an object as it began, but for the `moving` fields."""
    if not reply.ok or not isinstance(reply.json, dict):
        return False
    resource.doc, first = reply.json, resource.at_first
    return all(reply.get(name) == first.get(name) for name in (first.keys() | reply.json) - moving)


async def runtime_mistake(factory: ResourceFactory, id: str) -> HttpResponse:
    """Return the reply to the one mistake in a runtime that does no harm if it is stored."""
    return await factory.result_of(("runtime mistake", id), partial(_send_mistake, factory, id))


async def _send_mistake(factory: ResourceFactory, id: str) -> HttpResponse:
    template = await factory.request(id)
    template = template.but(
        body=template.body | {"runtime": factory.runtime() | {"skipReadinessCheck": "seven"}}
    )
    reply = await probe(factory, template)
    await discard(factory, template, reply)
    return reply
