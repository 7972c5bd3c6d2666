"""Every operation works: in its plainest form, and with each optional part."""

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import Blocked
from ....engine.omissions import if_possible
from ....engine.runner import evidence, keep_going
from ....resources import RequestTemplate, ResourceFactory
from ....resources.templates import is_single_use, variations
from ...contract_suite import suite
from .common import (
    CONTRACT,
    Findings,
    confirm,
    dialled_if_needed,
    id_parameters,
    need_service,
    where,
    working,
)


@suite.check("http.succeeds", source=CONTRACT, each=where(lambda _: True))
async def every_operation_succeeds(target: Target, id: str) -> None:
    """A valid request about real objects succeeds."""
    world = await ResourceFactory.of(target)
    with keep_going():
        await _succeeds(world, id)
    if world.named and id == "getInstance":
        await _succeeds(world.named, id)
    elif world.named and "{instanceId}" in target.contracts.operations[id].path:
        with if_possible(target, "the named runtime"):  # less is allowed there than in a double
            if "/sessions" in target.contracts.operations[id].path:
                # EDITH 0.4.0 deletes only a session that has had a turn, unless its runtime goes too.
                place = target.guard.place((await world.named.shared("instance")).id)
                target.guard.require("write" if place.private else "model", "a session", place)
            await _succeeds(world.named, id)


async def _succeeds(world: ResourceFactory, id: str) -> None:
    draft = await world.request(id)
    reply = await world.send(draft)
    need_service(world, draft, reply)
    reply.expect_ok("the request is valid")
    await world.undo(draft, reply)
    # A change can leave an object in a shape that only a later read shows.
    thing = draft.subject
    if thing and draft.operation.method not in ("GET", "DELETE") and (read := world.kinds[thing.kind].read):
        await world.http.call(read, thing.path)


def _has_options(operation: Operation) -> bool:
    others = [item for item in operation.parameters if item.location != "path" or "enum" in item.schema.json]
    return bool(operation.body or [item for item in others if item.name not in ("cursor", "after")])


@suite.check("http.options", source=CONTRACT, each=where(_has_options))
async def every_option_is_accepted(target: Target, id: str) -> None:
    """Each optional field and parameter, each branch of a body and each bound itself is accepted.

    Some valid fields may be declined, such as an image for an external runtime; `REFUSABLE` has them.
    """
    world, plain = await working(target, id)
    await confirm(world, plain)
    with Findings() as findings:
        for draft in variations(world, plain):
            with keep_going():
                await dialled_if_needed(world, draft)
                if is_single_use(plain.operation):
                    again = await world.request(id)
                    draft = draft.but(path=again.path, subject=again.subject)
                _spare_data(draft)
                reply = await world.send(draft)
                await world.undo(draft, reply)
                if not reply.ok and draft.refusable:
                    evidence(f"{id} declines {draft.label.partition('=')[0]} ({reply.status})")
                elif not reply.ok:
                    findings.add("a valid request is refused", "success", reply, draft.label)


def _spare_data(draft: RequestTemplate) -> None:
    retains = draft.query.get("retainData") == "true"
    if retains and draft.subject and draft.subject.sent["runtime"]["kind"] != "external":
        raise Blocked("retainData would leave a real runtime's data behind; `verify` tests it")


def _returns_an_object(operation: Operation) -> bool:
    schemas = [spec.schema for status, spec in operation.responses.items() if status.startswith("2")]
    fields = {name for schema in schemas if schema for name in schema.properties}
    return operation.method != "DELETE" and bool(
        fields & {"id", *id_parameters(operation)} and "{" in operation.path
    )


@suite.check(
    "http.identity",
    source=CONTRACT,
    each=where(lambda operation: _returns_an_object(operation) and operation.id != "invokeHermesRpc"),
)
async def replies_are_about_what_was_asked(target: Target, id: str) -> None:
    """A reply names the object in the path, that object's parents, and the caller as its owner."""
    world, draft = await working(target, id)
    reply = (await world.send(draft)).need()
    await world.undo(draft, reply)
    wanted = {name: value for name, value in draft.path.items() if name.endswith("Id")}
    if draft.operation.path.endswith("Id}") and draft.subject:
        wanted["id"] = draft.subject.id
    for name, value in wanted.items():
        _same(reply, name, value)
    if reply.get("owner") is not None:
        for name, value in target.owner.items():
            _same(reply, f"owner.{name}", value)


def _same(reply: HttpResponse, field: str, wanted: str) -> None:
    found = reply.get(*field.split("."))
    reply.require(found in (None, wanted), f"{field} {wanted!r}", reply.show(found), cause=f"another {field}")
