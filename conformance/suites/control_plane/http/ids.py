"""An id gives access only to the object that it names, under its own parents."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from .....contracts import Operation
from ....clients.target import Target
from ....engine.check import SHOULD, Blocked, check
from ....engine.omissions import if_possible, leave_out
from ....engine.runner import keep_going
from ....generation.examples import Examples
from ....resources import RequestTemplate, ResourceFactory
from ....resources.templates import variations
from ....safety.guard import Unsafe
from ....safety.operation_call import INSTANCE_MAKERS
from .. import citations
from .common import (
    CONTRACT,
    Findings,
    confirm,
    declined_in_band,
    id_parameters,
    is_intact,
    probe,
    where,
    working,
)
from .wrong_ids import aimed, decoy, hit, must_miss

_DECOYS = ("instance", "job", "profile", "session", "pool", "bundle", "server", "recipe", "build", "image")
# The kinds that a server is likeliest to keep in one table with a kind, or to accept in its place.
_NEIGHBOURS = {
    "instance": ("job", "profile", "pool"),
    "profile": ("instance", "session"),
    "session": ("instance", "profile"),
    "turn": ("job", "session"),
    "pool": ("instance", "job"),
    "bundle": ("server", "recipe"),
    "server": ("bundle", "recipe"),
    "build": ("job", "recipe", "image"),
    "binding": ("bundle", "server"),
    "recipe": ("build", "image", "bundle"),
    "image": ("build", "recipe"),
    "login": ("job", "session"),
}
_ODD_ENDINGS = {"a NUL character": "\0", "quotes and accents": "é'\"%", "2,000 characters": "x" * 2000}


def _named_parameters(operation: Operation) -> list[str]:
    """Also providers and accounts, which can be unknown though they belong to nobody."""
    return [
        item.name
        for item in operation.parameters
        if item.location == "path" and "enum" not in item.schema.json
    ]


@check("http.ids.unknown", source=f"{CONTRACT}: its path; RFC 9110 §15.5.5", each=where(_named_parameters))
async def unknown_ids_are_refused(target: Target, id: str) -> None:
    """An unknown id anywhere in a path is refused, however odd, and causes no server error."""
    factory, plain = await aimed(target, id)
    names = _named_parameters(plain.operation)
    with Findings() as findings:
        for name in names:
            parameter = plain.operation.parameter(name)
            numeric = parameter and parameter.schema.json.get("type") == "integer"
            ids = {f"an unknown {name}": "999" if numeric else target.unknown_id()}
            if numeric:
                ids[f"a huge {name}"] = "9" * 20
            elif name == names[-1]:  # a parent gets these in its own operations
                endings = list(_ODD_ENDINGS.items())[: None if plain.operation.method == "GET" else 1]
                ids |= {f"{what} in {name}": target.unknown_id() + end for what, end in endings}
            for case, value in ids.items():
                template = plain.with_parameter(name, value)
                with keep_going():
                    await must_miss(
                        factory, findings, template, "the id is unknown", case, spared=plain.subject
                    )


def _lists_children(operation: Operation) -> bool:
    spec = operation.response(200)
    return bool(id_parameters(operation) and spec and spec.schema and "items" in spec.schema.properties)


@check("http.ids.list-parent", level=SHOULD, source="RFC 9110 §15.5.5", each=where(_lists_children))
async def a_list_needs_its_parent(target: Target, id: str) -> None:
    """A list under a parent that does not exist is refused, so that it is not taken for an empty one."""
    factory, plain = await aimed(target, id)
    with Findings() as findings:
        for name in id_parameters(plain.operation):
            if (reply := await probe(factory, plain.with_parameter(name, target.unknown_id()))).ok:
                findings.unless_refused(reply, "the parent is unknown", f"an unknown {name}")


def _decoys_for(factory: ResourceFactory, operation: Operation, kind: str) -> tuple[str, ...]:
    """Return every kind for the read of an object. Its other operations get the likeliest."""
    known = factory.kinds.get(kind)
    if not known or not known.read or operation.id == known.read:
        return _DECOYS
    return tuple(other for other in _DECOYS if other != kind and other in _NEIGHBOURS.get(kind, _DECOYS))


@check("http.ids.other-kind", source=f"{CONTRACT}: its path; RFC 9110 §15.5.5", each=where(id_parameters))
async def ids_of_another_kind_are_refused(target: Target, id: str) -> None:
    """The id of an object of another kind names nothing."""
    factory, plain = await aimed(target, id)
    name = id_parameters(plain.operation)[-1]
    kind, tried = name.removesuffix("Id"), 0
    with Findings() as findings:
        for other in _decoys_for(factory, plain.operation, kind):
            with if_possible(f"the id of a {other}"):
                resource = await decoy(factory, other)
                # Where ids count up, one can well name two objects.
                if (
                    not target.state.ledger.owns(resource.id, kind)
                    and resource.id not in target.state.guard.foreign
                ):
                    template, case = plain.with_parameter(name, resource.id), f"the id of a {other} as {name}"
                    await must_miss(
                        factory, findings, template, "the id is of another kind", case, spared=resource
                    )
                    tried += 1
    if not tried:
        await decoy(factory, "bundle")  # says why none could be made


@check(
    "http.ids.other-parent",
    source=f"{CONTRACT}: its path; {citations.ADAPTER_FIXES}",
    each=where(lambda op: len(id_parameters(op)) > 1),
)
async def ids_under_another_parent_are_refused(target: Target, id: str) -> None:
    """An object cannot be reached through a parent that is not its own."""
    factory, plain = await aimed(target, id)
    with Findings() as findings:
        for name in id_parameters(plain.operation)[:-1]:
            unrelated = await decoy(factory, name.removesuffix("Id"))
            template, case = plain.with_parameter(name, unrelated.id), f"another {unrelated.kind}'s {name}"
            await must_miss(
                factory, findings, template, "the parent is not its own", case, spared=plain.subject
            )


@check("http.ids.path-wins", source=CONTRACT, each=where(id_parameters))
async def only_the_path_names_the_object(target: Target, id: str) -> None:
    """A query parameter or a body field of the same name cannot replace an id in the path."""
    factory, plain = await aimed(target, id)
    if plain.subject is None:
        await factory.request(id)  # says why there is no object
    tried = False
    with Findings() as findings:
        for name in id_parameters(plain.operation):
            if not target.state.ledger.owns(plain.path[name]):
                # The guard would judge the request by the unknown id in its path.
                leave_out(f"the {name}", Unsafe("it is not the run's own"))
                continue
            for place in ("query",) if plain.operation.method == "GET" else ("query", "body"):
                if findings.count(cause := f"the {place} overrides the path"):
                    continue
                case = f"an unknown {name} with a real one in the {place}"
                real, blind = {name: plain.path[name]}, plain.with_parameter(name, target.unknown_id())
                template = (
                    blind.but(query=real) if place == "query" else blind.but(body=(plain.body or {}) | real)
                )
                with if_possible(case):
                    if reply := await hit(factory, template, spared=plain.subject):
                        alone = plain.operation.method != "DELETE" and await hit(factory, blind, spared=None)
                        if alone and (alone.ok or not reply.ok):  # the real id made no difference
                            raise Blocked("an unknown one is not refused")  # that is another check's finding
                        findings.unless_refused(reply, cause, case)
                        if not await is_intact(factory, plain):
                            plain = await factory.request(id)
                    tried = True
    if not any(target.state.ledger.owns(plain.path[name]) for name in id_parameters(plain.operation)):
        raise Unsafe("no id in its path is the run's own")
    if not tried:
        await confirm(factory, id)  # says why, if the operation itself is held back
        raise Blocked("no id in its path could be put to the test")


# A request of these cannot mean anything without the objects that its body names.
_NEED_THEIR_REFERENCES = ("createToolBinding", "executeToolCall", "acquireInstanceLease", "actOnMcpServer")
_REFERRING = (
    *_NEED_THEIR_REFERENCES,
    "createInstance",
    "provisionUserInstance",
    "createPool",
    "createSession",
)
_REFERRING += ("createToolBundle", "replaceToolBundle", "startImageBuild", "actOnSession")


def _references(
    factory: ResourceFactory, plain: RequestTemplate, elsewhere: str
) -> Iterator[tuple[str, RequestTemplate]]:
    """For each field that names another object, a request in which it names none."""
    assert plain.operation.body
    examples, seen = Examples(plain.operation.body), set()
    for template in [plain, *variations(factory, plain)]:
        for spot in examples.spots(template.body):
            names_one = str(spot.value).startswith(("<shared ", "<fresh ", "<its ", "<member ", "<stored "))
            if names_one and spot.field not in seen:
                seen.add(spot.field)
                yield f"an unknown {spot.field}", template.but(body=spot.put("<unknown id>"))
                if spot.value == "<its instance>":
                    yield f"another instance as {spot.field}", template.but(body=spot.put(elsewhere))


def _overlaid(one: Any, other: Any) -> Any:
    """Return a body with the fields of both, and with each unknown id that either has."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {name: _overlaid(one.get(name), value) for name, value in other.items()}
    return one if "<unknown id>" in repr(one) else other


async def _takes_all_at_once(factory: ResourceFactory, templates: list[RequestTemplate]) -> bool:
    """Return whether one request with all the unknown ids is accepted. Apart, each would be a job."""
    template = templates[0].but(body=reduce(_overlaid, (template.body for template in templates)))
    reply = await probe(factory, template)
    await factory.undo(template, reply)
    return reply.ok


@check(
    "http.ids.in-body",
    source=f"{CONTRACT}: the ids in its body; RFC 9110 §15.6",
    each=where(lambda op: op.id in _REFERRING),
)
async def unknown_ids_in_bodies_are_handled(target: Target, id: str) -> None:
    """An unknown id in a body causes no server error, and binds, leases or calls nothing."""
    factory, plain = await working(target, id)
    elsewhere = (await decoy(factory, "instance")).id if "<its instance>" in repr(plain.body) else ""
    references = list(_references(factory, plain, elsewhere))
    if id in INSTANCE_MAKERS and await _takes_all_at_once(factory, [template for _, template in references]):
        return
    with Findings() as findings:
        for case, template in references:
            with keep_going():
                reply = await probe(factory, template)
                given_up = reply.get("status") in ("failed", "pending") or declined_in_band(reply)
                # No sentence says that a tool call depends on the session that it names.
                is_needed = id in _NEED_THEIR_REFERENCES and not case.endswith("target.sessionId")
                if not reply.ok or (is_needed and not given_up):
                    findings.unless_refused(reply, "an id in the body names nothing", case)
                await factory.undo(template, reply)
