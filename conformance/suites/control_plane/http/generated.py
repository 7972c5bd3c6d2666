"""Property tests: Schemathesis generates the fuzzable fields of a request that is otherwise known to work."""

from typing import Any

from .....contracts import Contracts, Operation, Schema
from ....clients.target import Target
from ....engine.check import Excluded, check
from ....generation.fuzzable import fuzzable_schema, overlay
from ....resources import RequestTemplate, ResourceFactory
from ....resources.bodies import BODIES
from ....safety.fields import FUZZABLE
from ....safety.operation_call import INSTANCE_MAKERS
from .common import (
    CONTRACT,
    NOT_SET_UP,
    confirm,
    declined_in_band,
    probe,
    readable_writes,
    where,
    working,
    written,
)
from .comparing import require_read_back
from .junk import JUNK, Junk, has_json_body


def _has_fuzzable_body(operation: Operation) -> bool:
    """Builds are left out, since each example would stay on the target for ever."""
    if not operation.body or not has_json_body(operation) or operation.id == "startImageBuild":
        return False
    return fuzzable_schema(operation.body, BODIES.get(operation.id, {})) is not None


def _fuzzable_query(operation: Operation) -> Schema | None:
    fields = {
        p.name: p.schema.json for p in operation.parameters if p.location == "query" and p.name in FUZZABLE
    }
    closed = {"type": "object", "properties": fields, "additionalProperties": False}
    return Schema(closed) if fields and operation.method == "GET" else None


def _part(factory: ResourceFactory, template: RequestTemplate) -> Schema:
    """A real agent would act on a generated prompt, so only a scripted one is sent any."""
    assert template.operation.body
    if (
        template.operation.id == "submitTurn"
        and not factory.target.state.guard.trust_in(template.path["instanceId"]).scripted
    ):
        raise Excluded("generated prompts go only to a scripted model", "--listen HOST:PORT --advertise URL")
    part = fuzzable_schema(template.operation.body, template.body)
    assert part
    return part


def _effort(target: Target, id: str, *, valid: bool) -> dict[str, int]:
    """Return how many examples to send, and to shrink with. Fewer where each may be a provisioning job."""
    examples = target.options.examples
    if id in INSTANCE_MAKERS:
        return {"examples": max(examples // 4, 2) if valid else examples, "shrinks": 0}
    return {"examples": examples, "shrinks": 40 if valid else 4}


def _with_valid_input(contracts: Contracts) -> list[str]:
    return where(lambda operation: _has_fuzzable_body(operation) or _fuzzable_query(operation))(contracts)


@check("http.generated.valid", source=CONTRACT, each=_with_valid_input)
async def generated_valid_requests_are_handled(target: Target, id: str) -> None:
    """Generated valid input causes no server error, and reads back if it is accepted."""
    from ....generation.fuzzing import fuzzed_parts
    from ....generation.worker import for_all

    await confirm(await ResourceFactory.of(target), id)
    factory, plain = await working(target, id)
    query = _fuzzable_query(plain.operation)
    part, readable = query or _part(factory, plain), id in readable_writes(target.contracts)

    async def handled(value: dict[str, Any]) -> None:
        template = plain.but(query=value) if query else plain.but(body=overlay(part.json, plain.body, value))
        template = await factory.fill(template)
        reply = await probe(factory, template)
        try:
            fair = reply.status < 500 or reply.status in NOT_SET_UP
            reply.require(fair, "success or a refusal (4xx)", cause="server error")
            if reply.ok and readable:
                require_read_back(factory, await written(factory, template, reply), template.body, reply)
        finally:
            await factory.undo(template, reply)

    strategy = fuzzed_parts(part, valid=True)
    await for_all(strategy, handled, seed=target.seed, **_effort(target, id, valid=True))


@check("http.generated.invalid", source=CONTRACT, each=where(_has_fuzzable_body), **JUNK)
async def generated_invalid_requests_are_refused(target: Target, id: str) -> None:
    """Generated input that breaks the schema is refused."""
    from ....generation.fuzzing import fuzzed_parts
    from ....generation.worker import for_all

    junk = await Junk.start(target, id)
    schema, part = junk.template.operation.body, _part(junk.factory, junk.template)
    assert schema
    filled = (await junk.factory.fill(junk.template)).body

    async def refused(value: dict[str, Any]) -> None:
        problems = schema.problems(overlay(part.json, filled, value))
        # A null in a merge patch removes a field, though the schemas do not provide for it.
        if problems and not (junk.template.operation.method == "PATCH" and _has_null(value)):
            reply = await junk.send(body=overlay(part.json, junk.template.body, value))
            if not declined_in_band(reply):
                cause = "server error" if reply.status >= 500 else "an invalid body is accepted"
                reply.require(reply.refused, f"a refusal (4xx): {problems[0]}", cause=cause)

    strategy = fuzzed_parts(part, valid=False)
    await for_all(strategy, refused, seed=target.seed, **_effort(target, id, valid=False))


def _has_null(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and any(map(_has_null, value.values())))
