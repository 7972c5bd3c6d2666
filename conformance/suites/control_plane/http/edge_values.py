"""Input that is allowed, or nearly so, and that trips storage and parsers."""

from collections.abc import Iterator
from typing import Any

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import check
from ....engine.runner import keep_going
from ....generation.examples import Examples
from ....generation.fixed_values import is_count, named
from ....resources import RequestTemplate
from ....resources.bodies import BODIES
from ....safety.fields import FUZZABLE
from .common import NOT_SET_UP, Findings, is_update, probe, untouched, where
from .junk import JUNK, Junk, has_json_body

SOURCE = "RFC 9110 §15.6"
TEXTS = {"a NUL character": "a\0b", "20,000 characters": "é" * 20_000}
HUGE = 10**20
_TEXT_FIELDS = 2  # the same code stores them all


def _bodies(junk: Junk) -> Iterator[tuple[str, str, Any]]:
    """Cause, case and body."""
    template = junk.template
    # A server may store this and then fail to show it, or any list that holds it. It is sent only
    # to an object whose id is already known, and which can therefore still be deleted.
    texts = TEXTS | ({"half a surrogate pair": "a\ud800b"} if is_update(template.operation) else {})
    assert template.operation.body
    spots = [
        spot
        for spot in Examples(template.operation.body).spots(template.body, set())
        if spot.path and junk.may_break(spot.field)
    ]
    free = [
        spot
        for spot in spots
        if spot.node.get("type") == "string" and not spot.node.keys() & {"enum", "format"}
    ]
    for spot in [spot for spot in free if named(spot.path, FUZZABLE)][:_TEXT_FIELDS]:
        for what, text in texts.items():
            yield what, f"{what} in {spot.field}", spot.put(text)
    for spot in spots:
        unbounded = spot.node.get("type") == "integer" and "maximum" not in spot.node
        if len(spot.path) == 1 and unbounded and not is_count(spot.path):
            yield "a huge number", f"{spot.field} of {HUGE:.0e}", spot.put(HUGE)
        # Nulls are how a merge patch removes a field, and what many clients send for "not set".
        if len(spot.path) == 1 and spot.path[0] not in template.operation.body.required:
            yield "a null", f"a null {spot.field}", spot.put(None)


def judge(findings: Findings, reply: HttpResponse, cause: str, case: str) -> None:
    if reply.status >= 500 and reply.status not in NOT_SET_UP:
        findings.add(f"server error on {cause}", "success or a refusal (4xx)", reply, case)


def _has_edge_bodies(operation: Operation) -> bool:
    """Not builds, which cannot be deleted, nor actions, which have only enums and ids."""
    return has_json_body(operation) and not operation.id.startswith(("startImageBuild", "actOn"))


@check("http.body.awkward", source=SOURCE, each=where(_has_edge_bodies), **JUNK)
async def edge_bodies_cause_no_server_error(target: Target, id: str) -> None:
    """NUL characters, half surrogate pairs, long texts, huge numbers and nulls cause no server error."""
    junk = await Junk.start(target, id)
    with Findings() as findings:
        for cause, case, body in _bodies(junk):
            with keep_going():
                judge(findings, await junk.send(body=target.allow_literal(body)), cause, case)


def _nulls(template: RequestTemplate) -> Iterator[tuple[str, Any]]:
    """For each text that a working patch sets: its field, and the patch with a null in its place."""
    assert template.operation.body
    for spot in Examples(template.operation.body).spots(template.body):
        if isinstance(spot.value, str):
            yield spot.field, spot.put(None)


def _patches_text(operation: Operation) -> bool:
    body = BODIES.get(operation.id) if operation.method == "PATCH" else None
    return bool(body and any(_nulls(RequestTemplate(operation, body=body))))


@check("http.patch-null", source="RFC 7396 §2", each=where(_patches_text), **JUNK)
async def a_null_in_a_patch_removes(target: Target, id: str) -> None:
    """A null in a merge patch removes the field, or is refused, since the schemas allow none."""
    junk = await Junk.start(target, id)
    factory, template = junk.factory, junk.template
    field, body = next(_nulls(template))
    (await factory.send(template)).need()
    reply = await junk.send(body=body)
    *parents, name = field.split(".")
    holder = reply.get(*parents)
    if reply.ok and isinstance(holder, dict) and holder.get(name, "") != "":
        raise reply.failure(f"a refusal, or no {field}", f"it is {reply.show(holder[name])}")


def _free_parameters(operation: Operation) -> list[str]:
    free = [item for item in operation.parameters if item.location == "query" and operation.method == "GET"]
    return [item.name for item in free if item.schema.json == {"type": "string"}]


@check("http.parameters.awkward", source=SOURCE, each=where(_free_parameters))
async def edge_parameters_cause_no_server_error(target: Target, id: str) -> None:
    """No text in a filter or a cursor causes a server error or breaks a stream."""
    factory, plain = await untouched(target, id)
    texts = {
        "a NUL character": "a\0b",
        "a word": "é'%",
        "a negative number": "-1",
        "a huge number": str(HUGE),
    }
    with Findings() as findings:
        for name in _free_parameters(plain.operation):
            for what, text in texts.items():
                template = plain.with_parameter(name, text)
                judge(findings, reply := await probe(factory, template), what, f"{what} in {name}")
                if reply.ok and id == "streamImageBuildLogs":  # its build has ended, so the stream does
                    async with factory.http.stream(id, template.path, query=template.query) as stream:
                        await stream.rest()
