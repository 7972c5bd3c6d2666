"""Every operation works: in its plainest form, and with each optional part."""

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import Blocked, check
from ....engine.omissions import if_possible
from ....engine.runner import evidence, keep_going
from ....resources import RequestTemplate, ResourceFactory
from ....resources.templates import is_single_use, variations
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


@check("http.succeeds", source=CONTRACT, each=where(lambda _: True))
async def every_operation_succeeds(target: Target, id: str) -> None:
    """A valid request about real objects succeeds."""
    factory = await ResourceFactory.of(target)
    with keep_going():
        await _succeeds(factory, id)
    if factory.named and id == "getInstance":
        await _succeeds(factory.named, id)
    elif factory.named and "{instanceId}" in target.contracts.operations[id].path:
        with if_possible("the named runtime"):  # less is allowed there than in a double
            if "/sessions" in target.contracts.operations[id].path:
                # EDITH 0.4.0 deletes only a session that has had a turn, unless its runtime goes too.
                place = target.state.guard.trust_in((await factory.named.shared("instance")).id)
                target.state.guard.require("write" if place.private else "model", "a session", place)
            await _succeeds(factory.named, id)


async def _succeeds(factory: ResourceFactory, id: str) -> None:
    template = await factory.request(id)
    reply = await factory.send(template)
    need_service(factory, template, reply)
    reply.expect_ok("the request is valid")
    await factory.undo(template, reply)
    # A change can leave an object in a shape that only a later read shows.
    resource = template.subject
    if (
        resource
        and template.operation.method not in ("GET", "DELETE")
        and (read := factory.kinds[resource.kind].read)
    ):
        await factory.http.call(read, resource.path)


def _has_options(operation: Operation) -> bool:
    others = [item for item in operation.parameters if item.location != "path" or "enum" in item.schema.json]
    return bool(operation.body or [item for item in others if item.name not in ("cursor", "after")])


@check("http.options", source=CONTRACT, each=where(_has_options))
async def every_option_is_accepted(target: Target, id: str) -> None:
    """Each optional field and parameter, each branch of a body and each bound itself is accepted.

    Some valid fields may be declined, such as an image for an external runtime; `REFUSABLE` has them.
    """
    factory, plain = await working(target, id)
    await confirm(factory, plain)
    with Findings() as findings:
        for template in variations(factory, plain):
            with keep_going():
                await dialled_if_needed(factory, template)
                if is_single_use(plain.operation):
                    again = await factory.request(id)
                    template = template.but(path=again.path, subject=again.subject)
                _spare_data(template)
                reply = await factory.send(template)
                await factory.undo(template, reply)
                if not reply.ok and template.refusable:
                    evidence(f"{id} declines {template.label.partition('=')[0]} ({reply.status})")
                elif not reply.ok:
                    findings.add("a valid request is refused", "success", reply, template.label)


def _spare_data(template: RequestTemplate) -> None:
    retains = template.query.get("retainData") == "true"
    if retains and template.subject and template.subject.sent["runtime"]["kind"] != "external":
        raise Blocked("retainData would leave a real runtime's data behind; `verify` tests it")


def _returns_an_object(operation: Operation) -> bool:
    schemas = [spec.schema for status, spec in operation.responses.items() if status.startswith("2")]
    fields = {name for schema in schemas if schema for name in schema.properties}
    return operation.method != "DELETE" and bool(
        fields & {"id", *id_parameters(operation)} and "{" in operation.path
    )


@check(
    "http.identity",
    source=CONTRACT,
    each=where(lambda operation: _returns_an_object(operation) and operation.id != "invokeHermesRpc"),
)
async def replies_are_about_what_was_asked(target: Target, id: str) -> None:
    """A reply names the object in the path, that object's parents, and the caller as its owner."""
    factory, template = await working(target, id)
    reply = (await factory.send(template)).need()
    await factory.undo(template, reply)
    wanted = {name: value for name, value in template.path.items() if name.endswith("Id")}
    if template.operation.path.endswith("Id}") and template.subject:
        wanted["id"] = template.subject.id
    for name, value in wanted.items():
        _same(reply, name, value)
    if reply.get("owner") is not None:
        for name, value in target.owner.items():
            _same(reply, f"owner.{name}", value)


def _same(reply: HttpResponse, field: str, wanted: str) -> None:
    found = reply.get(*field.split("."))
    reply.require(found in (None, wanted), f"{field} {wanted!r}", reply.show(found), cause=f"another {field}")
