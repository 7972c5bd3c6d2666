"""Every operation works: in its plainest form, and with each optional part."""

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import check
from ....engine.omissions import if_possible, leave_out
from ....engine.runner import evidence, keep_going
from ....resources import ResourceFactory
from ....resources.bodies import BODIES
from ....resources.runtimes import offers_external
from ....safety.guard import Unsafe
from .common import (
    CONTRACT,
    Findings,
    id_parameters,
    need_service,
    plain_exchange,
    where,
)
from .trials import trials_of


@check("http.succeeds", source=CONTRACT, each=where(lambda _: True))
async def every_operation_succeeds(target: Target, id: str) -> None:
    """A valid request about real objects succeeds."""
    factory = await ResourceFactory.of(target)
    with keep_going():
        await _succeeds(factory, id)
    if factory.named is factory:
        return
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
    template, reply = await plain_exchange(factory, id)
    need_service(factory, template, reply)
    reply.expect_ok("the request is valid")


def _has_options(operation: Operation) -> bool:
    others = [item for item in operation.parameters if item.location != "path" or "enum" in item.schema.json]
    return bool(operation.body or [item for item in others if item.name not in ("cursor", "after")])


@check("http.options", source=CONTRACT, each=where(_has_options))
async def every_option_is_accepted(target: Target, id: str) -> None:
    """Each optional field and parameter, each branch of a body and each bound itself is accepted.

    Some valid fields may be declined, such as an image for an external runtime; `REFUSABLE` has them.
    """
    if not offers_external(target) and "runtime" in repr(BODIES.get(id)):
        leave_out("most settings of a runtime", Unsafe("a real one would be started with them"))
    with Findings() as findings:
        for trial in await trials_of(await ResourceFactory.of(target), id):
            template, reply = trial.template, trial.reply
            if reply is None and trial.not_run:
                with keep_going():
                    raise trial.not_run
            elif reply and not reply.ok and template.refusable:
                evidence(f"{id} declines {template.label.partition('=')[0]} ({reply.status})")
            elif reply and not reply.ok:
                findings.add("a valid request is refused", "success", reply, template.label)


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
    template, reply = await plain_exchange(await ResourceFactory.of(target), id)
    reply.need()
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
