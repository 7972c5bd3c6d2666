"""Bodies that break the contract are refused, and edge values in them cause no server error."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import orjson

from .....contracts import Operation
from ....clients.target import Target
from ....engine.check import check
from ....engine.omissions import leave_out
from ....engine.runner import keep_going
from ....generation.examples import Examples
from ....generation.fixed_values import is_count, named
from ....resources import RequestTemplate
from ....resources.bodies import BODIES
from ....safety.fields import FUZZABLE
from ....safety.guard import Unsafe
from .common import CONTRACT, HUGE, SERVER_ERRORS, Findings, declined_in_band, is_update, where
from .junk import JUNK, Junk, has_json_body, runtime_mistake

_TEXT_FIELDS = 2  # the same code stores them all
TEXTS = {"a NUL character": "a\0b", "20,000 characters": "é" * 20_000}
# These hold the schema of a runtime, whose deepest types the two ways to make an instance try.
_SHALLOW_TYPES = {"updateInstance": 2, "createPool": 3}
_CAUSES = {
    "required": "a required field is missing",
    "type": "a value has the wrong type",
    "enum": "a value is not one of those allowed",
    "pattern": "a text is not in its pattern or format",
    "format": "a text is not in its pattern or format",
    "additionalProperties": "a closed object has an unknown field",
}
_NEVER_AN_OBJECT = (b'"text"', b"7")
_OUT_OF_BOUNDS = "a value is out of bounds"


@check("http.body.invalid", source=CONTRACT, each=where(has_json_body), **JUNK)
async def invalid_bodies_are_refused(target: Target, id: str) -> None:
    """A body that breaks any one rule of its schema is refused: each required field, type, enum and bound."""
    junk = await Junk.start(target, id)
    schema = junk.template.operation.body
    assert schema
    with Findings() as findings:
        if junk.spare_runtime:
            leave_out("a broken runtime", Unsafe("the operation does not validate its runtime"))
            mistake = await runtime_mistake(junk.factory, id)
            findings.unless_refused(mistake, _CAUSES["type"], "runtime.skipReadinessCheck of the wrong type")
        for violation in junk.violations():
            cause = _CAUSES.get(violation.keyword, _OUT_OF_BOUNDS)
            if findings.count(cause) and (junk.is_costly or violation.depth > 1):  # it has shown enough
                continue
            if violation.keyword == "type" and violation.depth > _SHALLOW_TYPES.get(id, violation.depth):
                continue
            with keep_going():
                body = (await junk.factory.fill(junk.template.but(body=violation.value))).body
                if not schema.is_valid(body) and not declined_in_band(reply := await junk.send(body=body)):
                    findings.unless_refused(reply, cause, str(violation))


def _malformed(template: RequestTemplate) -> Iterator[tuple[str, str, bytes]]:
    """Cause, case and bytes. None holds a field, so no server can find a value to act on in one."""
    assert template.operation.body
    yield "the body is not JSON", "JSON that is cut off", b'{"name": '
    yield "the body is not JSON", "bytes that are not UTF-8", b'{"\xff\xfe": 1}'
    yield "the body is not JSON", "brackets nested 5,000 deep and not closed", b"[" * 5000
    if template.operation.body_required:
        yield "the body is missing", "an empty body", b""
    for value in ([], "text", 7, None):
        if not template.operation.body.is_valid(value) and (
            value is not None or template.operation.body_required
        ):
            yield "the body is not an object", f"the body {orjson.dumps(value).decode()}", orjson.dumps(value)


@check("http.body.malformed", source="RFC 8259 §2 and §8.1", each=where(has_json_body), **JUNK)
async def malformed_bodies_are_refused(target: Target, id: str) -> None:
    """A body that is missing, is not JSON, is not UTF-8 or is not an object is refused."""
    junk = await Junk.start(target, id)
    shown: Counter[str] = Counter()
    with Findings() as findings:
        for cause, case, raw in _malformed(junk.template):
            if junk.spare_runtime and junk.factory.creates(junk.template) and raw not in _NEVER_AN_OBJECT:
                leave_out(case, Unsafe("it could be read as asking for an instance with no runtime"))
                continue
            if shown[cause] >= (1 if junk.is_costly else 2):
                continue
            with keep_going():
                if not declined_in_band(reply := await junk.send(raw=raw)):
                    findings.unless_refused(reply, cause, case)
                    shown[cause] += not reply.refused


def _edge_bodies(junk: Junk) -> Iterator[tuple[str, str, Any]]:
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
    for spot in [spot for spot in free if named(spot.path, FUZZABLE)][
        : 1 if junk.is_costly else _TEXT_FIELDS
    ]:
        for what, text in texts.items():
            yield what, f"{what} in {spot.field}", spot.put(text)
        texts = {what: text for what, text in texts.items() if len(text) < 100}  # one long text will do
    optional = [
        spot for spot in spots if len(spot.path) == 1 and spot.field not in template.operation.body.required
    ]
    # Nulls are how a merge patch removes a field, and what many clients send for "not set".
    if junk.is_costly:
        yield (
            "a null",
            "nulls in all optional fields",
            template.body | {spot.field: None for spot in optional},
        )
    else:
        yield from (("a null", f"a null {spot.field}", spot.put(None)) for spot in optional)
    for spot in spots:
        unbounded = spot.node.get("type") == "integer" and "maximum" not in spot.node
        if len(spot.path) == 1 and unbounded and not is_count(spot.path):
            yield "a huge number", f"{spot.field} of {HUGE:.0e}", spot.put(HUGE)


def _has_edge_bodies(operation: Operation) -> bool:
    """Not builds, which cannot be deleted, nor actions, which have only enums and ids."""
    return has_json_body(operation) and not operation.id.startswith(("startImageBuild", "actOn"))


@check("http.body.awkward", source=SERVER_ERRORS, each=where(_has_edge_bodies), **JUNK)
async def edge_bodies_cause_no_server_error(target: Target, id: str) -> None:
    """NUL characters, half surrogate pairs, long texts, huge numbers and nulls cause no server error."""
    junk = await Junk.start(target, id)
    with Findings() as findings:
        for cause, case, body in _edge_bodies(junk):
            with keep_going():
                findings.if_server_error(await junk.send(body=target.allow_literal(body)), cause, case)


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
