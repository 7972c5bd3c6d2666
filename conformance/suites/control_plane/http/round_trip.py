"""An object with every optional field, and with text beyond ASCII, is the same however it is fetched."""

from contextlib import suppress
from typing import Any

from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import Blocked, check
from ....engine.omissions import leave_out
from ....engine.runner import keep_going
from ....generation.examples import Examples
from ....generation.fixed_values import named
from ....resources import RequestTemplate, Resource, ResourceFactory
from ....resources.bodies import REFUSABLE
from ....resources.runtimes import offers_external
from ....safety.fields import FUZZABLE, dig
from .common import CONTRACT, dialled_if_needed, is_update, readable_writes
from .comparing import differences, read_schema

# Of two, three and four bytes; a combining mark, which normalizing would change; JSON's escapes.
BEYOND_ASCII = ' é漢🙂e\u0301 "\\<&>'
# These need another object, contradict a field beside them, or are features that `features.optional` tries.
_LEFT_OUT = {"poolId", "managedImageId", "image", "imageDigest", "cloneFrom", "authorization", "mcpServerId"}
_LEFT_OUT |= {"resumeNativeSessionId", "toolBindingIds", "secretRef"}
_LEFT_OUT_AT_THE_TOP = {"kubernetes", "desiredState", "minimumSize", "desiredSize"}
_SECOND_ITEMS = {
    "platforms": "linux/arm64",
    "args": "--",
    "command": "--",
    "exposedPorts": 9120,
    "apt": "zip",
}
_FIELDS: dict[str, dict[str, Any]] = {
    "createPool": {"desiredSize": 0, "strategy": "random"},
    "updatePool": {"minimumSize": 1, "desiredSize": 1},
}


def _fullest(factory: ResourceFactory, template: RequestTemplate, kind: str, *, sparing: bool) -> Any:
    """Return a body with each optional field that reads back; if `sparing`, none that may be declined."""
    assert template.operation.body
    examples, body = Examples(template.operation.body), template.body
    readable, tried = read_schema(factory, kind).properties, examples.covered([body])
    sparing = sparing or not offers_external(factory.target)  # a real runtime would act on them

    def is_wanted(path: tuple[str, ...]) -> bool:
        if path == ("runtime",) and not offers_external(factory.target):
            return False  # the example is an external one
        declinable = sparing and named(path, REFUSABLE)
        return not (declinable or named(path, _LEFT_OUT) or path[0] in _LEFT_OUT_AT_THE_TOP)

    def pruned(value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: pruned(item, (*path, key)) for key, item in value.items() if is_wanted((*path, key))}
        second = _SECOND_ITEMS.get(path[-1])
        return [*value, second] if second and isinstance(value, list) else value

    while spot := next(examples.options(body, tried), None):
        tried.add(spot.path)
        if spot.path[0] in readable and is_wanted(spot.path):
            body = spot.put(pruned(spot.value, spot.path))
    return factory.target.allow_literal(body | _FIELDS.get(template.operation.id, {}))


def _with_awkward_text(template: RequestTemplate, ending: str) -> Any:
    """Return a filled body whose free texts have an ending."""
    assert template.operation.body
    examples, body = Examples(template.operation.body), template.body
    for index in range(len(list(examples.spots(body)))):
        spot = list(examples.spots(body))[index]
        is_free = isinstance(spot.value, str) and not spot.node.keys() & {
            "enum",
            "const",
            "format",
            "pattern",
        }
        if is_free and (named(spot.path, FUZZABLE) or spot.path == ("name",)):
            body = spot.put(spot.value + ending)
        elif spot.path == ("baseImage",) and "@" not in spot.value:
            body = spot.put(f"{spot.value}@sha256:{'0' * 64}")
    return body


async def _write(
    factory: ResourceFactory, plain: RequestTemplate, kind: str
) -> tuple[Resource, RequestTemplate, HttpResponse]:
    """Send the fullest body that the target takes. Return the object, the request and its reply."""

    async def send(*, sparing: bool) -> tuple[RequestTemplate, HttpResponse]:
        template = plain.but(body=_fullest(factory, plain, kind, sparing=sparing))
        await dialled_if_needed(factory, template)
        template = await factory.fill(template)
        body = _with_awkward_text(template, BEYOND_ASCII + plain.operation.method)
        template = template.but(body=factory.target.allow_literal(body))
        return template, await factory.send(template)

    template, reply = await send(sparing=False)
    if reply.refused:
        leave_out("the fields that may be declined", Blocked(f"{reply.subject} answered {reply.summary}"))
        template, reply = await send(sparing=True)
    resource = plain.subject if is_update(plain.operation) else await factory.made(template, reply.need())
    assert resource
    return resource, template, reply.need()


async def _views(factory: ResourceFactory, resource: Resource) -> list[tuple[str, Any]]:
    """Return an object as it is read, and each item of its list that has its id, with the operations."""
    kind = factory.kinds[resource.kind]
    listed = await factory.listed(kind.list, resource.path) if kind.list else []
    read = await factory.http.call(kind.read or "", resource.path)
    items = [(str(kind.list), item) for item in listed if item.get("id") == resource.id]
    return [(str(kind.read), read.json), *items] if read.ok else items


@check("http.round-trip", source=CONTRACT, each=readable_writes)
async def a_full_object_is_the_same_everywhere(target: Target, id: str) -> None:
    """A write with every optional field, and text beyond ASCII, shows in its reply, its read and its list."""
    factory = await ResourceFactory.of(target)
    operation = factory.operation(id)
    kind = factory.creates(RequestTemplate(operation)) or next(
        kind
        for kind in factory.kinds.values()
        if kind.read and factory.operation(kind.read).path == operation.path
    )
    subject = None
    if is_update(operation):
        subject, *_ = await _write(factory, await factory.request(kind.create or ""), kind.name)
        await _views(factory, subject)  # so that a cache has something to go stale
    resource, template, reply = await _write(factory, await factory.request(id, subject), kind.name)
    views = await _views(factory, resource)
    places = [place for place, _ in views]
    with keep_going():
        wanted = [place for place in (kind.read, kind.list) if place]
        shown = f"it is in {', '.join(places) or 'neither'}"
        reply.require(places == wanted, f"the object once in {' and in '.join(wanted)}", shown, cause=shown)
    views += [(id, reply.json)] if reply.get("id") == resource.id and reply.status != 202 else []
    for place, document in views:
        for field, ours, theirs in differences(read_schema(factory, kind.name), template.body, document):
            with keep_going():
                observed = f"{place} shows {'none' if theirs is None else ascii(theirs):.120}"
                cause = f"{field.partition('.')[0]} is not kept"
                raise reply.failure(f"{field} to be {ours!a:.80}", observed, cause=cause)
    health = {dig(view, "health", "ready") for _, view in views if dig(view, "status") == "ready"} - {None}
    reply.require(len(health) < 2, "one health in each view of it", "it is both ready and not ready")
    with suppress(Blocked):
        await _stays_gone(factory, resource)


async def _stays_gone(factory: ResourceFactory, resource: Resource) -> None:
    """Delete an object that has been read and listed, and fail if either still shows it."""
    delete = factory.kinds[resource.kind].delete
    if resource.kind == "session" or not delete:  # a session must first have a turn, and be closed
        return
    if resource.kind == "pool":
        return await factory.remove(resource)
    if resource.kind == "instance":
        return await _takes_its_parts(factory, resource)
    reply = (await factory.http.call(delete, resource.path)).need()
    if reply.status != 202 and (places := [place for place, _ in await _views(factory, resource)]):
        raise reply.failure(
            "the object to be gone", f"it is in {', '.join(places)}", cause="it is still shown"
        )


async def _takes_its_parts(factory: ResourceFactory, instance: Resource) -> None:
    """Delete an instance, and fail if what could be read under its path still can."""
    parts = ("getInstanceConnection", "getInstanceCapabilities")
    for part in parts:
        await factory.http.call(part, instance.path)
    await factory.remove(instance)
    if (await factory.http.call("getInstance", instance.path)).refused:
        for part in parts:
            (await factory.http.call(part, instance.path)).expect_refusal("the instance is gone")
