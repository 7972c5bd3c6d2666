"""Sending a request with an id that names nothing, or nothing of the caller's."""

from functools import partial

from ....clients.http import HttpClient
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import NotRun, Stopped
from ....engine.omissions import if_possible, leave_out
from ....resources import RequestTemplate, Resource, ResourceFactory
from ....resources.runtimes import offers_external
from ....resources.templates import template_in
from .common import Findings, declined_in_band, id_parameters, kind_with, probe, untouched


async def decoy(factory: ResourceFactory, kind: str) -> Resource:
    """An object whose id is sent where it does not belong. A fault may destroy it, so it is not shared."""
    if kind == "instance" and not offers_external(factory.target):
        await factory.instances_work()
        return await factory.second_instance()
    if kind == "job":  # no operation changes one
        return await factory.shared(kind)
    return await factory.once(("decoy", kind), partial(factory.fresh, kind))


async def aimed(target: Target, id: str) -> tuple[ResourceFactory, RequestTemplate]:
    """A working request, with something in each list. Where none can be built, one that names nothing."""
    factory = await ResourceFactory.of(target)
    try:
        if (kind := kind_with(factory, "list", id)) and kind.name == "session":
            await factory.shared("session")
        return await untouched(target, id)
    except Stopped:
        raise
    except NotRun as why:
        if len(names := id_parameters(target.contracts.operations[id])) != 1:
            raise
        leave_out("a request about a real object", why)
        return factory, template_in(factory, id, None).with_parameter(names[0], target.unknown_id())


async def _survives(factory: ResourceFactory, resource: Resource | None, reply: HttpResponse) -> bool:
    if reply.get("ok") or reply.get("instanceId") or reply.get("id"):  # it says that it did something
        return False
    if (
        resource and resource.kind == "lease" and resource.parent
    ):  # then the one member of its pool is still held
        with if_possible("seeing that the lease is still held"):
            return not (await factory.send(await factory.request("acquireInstanceLease", resource.parent))).ok
    read = resource and factory.kinds[resource.kind].read
    return not (resource and read) or (await factory.http.call(read, resource.path)).ok


async def must_miss(
    factory: ResourceFactory,
    findings: Findings,
    template: RequestTemplate,
    cause: str,
    case: str,
    *,
    spared: Resource | None,
    http: HttpClient | None = None,
) -> None:
    """Send a request that names nothing, and record a finding if it is a `hit`."""
    if reply := await hit(factory, template, spared=spared, http=http):
        findings.unless_refused(reply, cause, case)


async def hit(
    factory: ResourceFactory,
    template: RequestTemplate,
    *,
    spared: Resource | None,
    http: HttpClient | None = None,
) -> HttpResponse | None:
    """Send a request, and return its reply unless that is a refusal, an empty list or a harmless delete."""
    reply = await probe(factory, template, http=http)
    if reply.refused or (reply.ok and (reply.get("items") == [] or declined_in_band(reply))):
        return None
    if reply.ok and template.operation.method == "DELETE" and await _survives(factory, spared, reply):
        return None
    return reply
