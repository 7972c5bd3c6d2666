"""Input that breaks the contract is refused."""

from collections.abc import Iterator

import orjson

from .....contracts import Operation
from ....clients.target import Target
from ....engine.check import check
from ....engine.omissions import leave_out
from ....engine.runner import keep_going
from ....generation.violations import parameter_violations
from ....resources import RequestTemplate
from ....resources.templates import is_single_use
from ....safety.guard import Unsafe
from .common import CONTRACT, Findings, confirm, declined_in_band, probe, where, working
from .junk import JUNK, Junk, has_json_body

# A server that lets this many nested violations of one kind through has shown enough.
_ENOUGH = 3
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
    if junk.spare_runtime:
        leave_out("a broken runtime", Unsafe("the operation does not validate its runtime"))
    lasting = id == "startImageBuild"  # a build that junk starts can never be deleted
    with Findings() as findings:
        for violation in junk.violations():
            cause = _CAUSES.get(violation.keyword, _OUT_OF_BOUNDS)
            if findings.count(cause) >= (1 if lasting else _ENOUGH) and (lasting or violation.depth > 1):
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
    with Findings() as findings:
        for cause, case, raw in _malformed(junk.template):
            if junk.spare_runtime and junk.factory.creates(junk.template) and raw not in _NEVER_AN_OBJECT:
                leave_out(case, Unsafe("it could be read as asking for an instance with no runtime"))
                continue
            with keep_going():
                if not declined_in_band(reply := await junk.send(raw=raw)):
                    findings.unless_refused(reply, cause, case)


def parameter_cases(operation: Operation, text: str = "x") -> Iterator[tuple[str, str, str | None]]:
    """Parameter, description and text; None leaves the parameter out."""
    for parameter in operation.parameters:
        if parameter.required and parameter.location in ("query", "header"):
            yield parameter.name, f"{parameter.name} left out", None
        if parameter.location != "cookie":
            for violation in parameter_violations(parameter, text):
                yield parameter.name, str(violation), violation.value


@check("http.parameters.invalid", source=CONTRACT, each=where(lambda op: any(parameter_cases(op))))
async def invalid_parameters_are_refused(target: Target, id: str) -> None:
    """A path, query or header parameter that is missing or breaks its schema is refused."""
    factory, plain = await working(target, id)
    with Findings() as findings:
        for name, case, text in parameter_cases(plain.operation, target.run_id[::-1]):
            reply = await probe(factory, template := plain.with_parameter(name, text))
            findings.unless_refused(reply, f"{name} is {'missing' if text is None else 'invalid'}", case)
            await factory.undo(template, reply)
            if reply.ok and is_single_use(plain.operation):
                plain = await factory.request(id)
    await confirm(factory, plain)
