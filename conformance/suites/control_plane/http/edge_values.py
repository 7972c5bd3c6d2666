"""Input that is allowed, or nearly so, and that trips storage and parsers."""

from collections.abc import Iterator
from typing import Any

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.runner import keep_going
from ....generation.examples import Examples
from ....generation.fixed_values import is_count, named
from ....resources import RequestTemplate
from ....resources.bodies import BODIES
from ....safety.fields import FUZZABLE
from ...contract_suite import suite
from .common import NOT_SET_UP, Findings, is_update, probe, untouched, where
from .junk import JUNK, Junk, has_json_body

SOURCE = "RFC 9110 §15.6"
TEXTS = {"a NUL character": "a\0b", "20,000 characters": "é" * 20_000}
HUGE = 10**20
_TEXT_FIELDS = 2  # the same code stores them all


def _bodies(junk: Junk) -> Iterator[tuple[str, str, Any]]:
    """Cause, case and body."""
    draft = junk.draft
    # A server may store this and then fail to show it, or any list that holds it. It is sent only
    # to an object whose id is already known, and which can therefore still be deleted.
    texts = TEXTS | ({"half a surrogate pair": "a\ud800b"} if is_update(draft.operation) else {})
    assert draft.operation.body
    spots = [
        spot
        for spot in Examples(draft.operation.body).spots(draft.body, set())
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
        if len(spot.path) == 1 and spot.path[0] not in draft.operation.body.required:
            yield "a null", f"a null {spot.field}", spot.put(None)


def judge(findings: Findings, reply: HttpResponse, cause: str, case: str) -> None:
    if reply.status >= 500 and reply.status not in NOT_SET_UP:
        findings.add(f"server error on {cause}", "success or a refusal (4xx)", reply, case)


def _has_awkward_bodies(operation: Operation) -> bool:
    """Not builds, which cannot be deleted, nor actions, which have only enums and ids."""
    return has_json_body(operation) and not operation.id.startswith(("startImageBuild", "actOn"))


@suite.check("http.body.awkward", source=SOURCE, each=where(_has_awkward_bodies), **JUNK)
async def awkward_bodies_cause_no_server_error(target: Target, id: str) -> None:
    """NUL characters, half surrogate pairs, long texts, huge numbers and nulls cause no server error."""
    junk = await Junk.start(target, id)
    with Findings() as findings:
        for cause, case, body in _bodies(junk):
            with keep_going():
                judge(findings, await junk.send(body=target.safe(body)), cause, case)


def _nulls(draft: RequestTemplate) -> Iterator[tuple[str, Any]]:
    """For each text that a working patch sets: its field, and the patch with a null in its place."""
    assert draft.operation.body
    for spot in Examples(draft.operation.body).spots(draft.body):
        if isinstance(spot.value, str):
            yield spot.field, spot.put(None)


def _patches_text(operation: Operation) -> bool:
    body = BODIES.get(operation.id) if operation.method == "PATCH" else None
    return bool(body and any(_nulls(RequestTemplate(operation, body=body))))


@suite.check("http.patch-null", source="RFC 7396 §2", each=where(_patches_text), **JUNK)
async def a_null_in_a_patch_removes(target: Target, id: str) -> None:
    """A null in a merge patch removes the field, or is refused, since the schemas allow none."""
    junk = await Junk.start(target, id)
    world, draft = junk.world, junk.draft
    field, body = next(_nulls(draft))
    (await world.send(draft)).need()
    reply = await junk.send(body=body)
    *parents, name = field.split(".")
    holder = reply.get(*parents)
    if reply.ok and isinstance(holder, dict) and holder.get(name, "") != "":
        raise reply.failure(f"a refusal, or no {field}", f"it is {reply.show(holder[name])}")


def _free_parameters(operation: Operation) -> list[str]:
    free = [item for item in operation.parameters if item.location == "query" and operation.method == "GET"]
    return [item.name for item in free if item.schema.json == {"type": "string"}]


@suite.check("http.parameters.awkward", source=SOURCE, each=where(_free_parameters))
async def awkward_parameters_cause_no_server_error(target: Target, id: str) -> None:
    """No text in a filter or a cursor causes a server error or breaks a stream."""
    world, plain = await untouched(target, id)
    texts = {
        "a NUL character": "a\0b",
        "a word": "é'%",
        "a negative number": "-1",
        "a huge number": str(HUGE),
    }
    with Findings() as findings:
        for name in _free_parameters(plain.operation):
            for what, text in texts.items():
                draft = plain.with_parameter(name, text)
                judge(findings, reply := await probe(world, draft), what, f"{what} in {name}")
                if reply.ok and id == "streamImageBuildLogs":  # its build has ended, so the stream does
                    async with world.http.stream(id, draft.path, query=draft.query) as stream:
                        await stream.rest()
