"""Requests that carry an Idempotency-Key."""

import asyncio
import secrets

import orjson

from .....contracts import Operation
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import SHOULD, Unsupported, check
from ....resources import RequestTemplate, ResourceFactory
from ....resources.templates import variations
from ....safety.fields import dig
from .common import CONTRACT, Findings, confirm, id_parameters, where, working

KEY = "Idempotency-Key"
SOURCE = f"{CONTRACT}: {KEY}"
_AT_ONCE = 4


def _keyed(operation: Operation) -> bool:
    return operation.parameter(KEY) is not None


async def _with_key(target: Target, id: str) -> tuple[ResourceFactory, RequestTemplate]:
    factory, template = await working(target, id)
    return factory, await factory.fill(template.with_parameter(KEY, target.name("key")))


async def _once_only(
    factory: ResourceFactory, template: RequestTemplate, replies: list[HttpResponse]
) -> None:
    """Of the copies of a request, all that succeed name one object, and only that one exists."""
    accepted = {str(reply.get("id")): reply for reply in replies if reply.ok}
    try:
        first = next(iter(accepted.values()), replies[0]).need()
        for reply in replies:
            same = reply.refused or (reply.ok and reply.get("id") == first.get("id"))
            observed = "another object" if reply.ok else reply.summary
            reply.require(
                same, "the first result again, or a refusal", observed, cause="a repeat is not recognised"
            )
        kind, name = factory.creates(template), dig(template.body, "name") or dig(template.body, "title")
        if kind and kind.list and name:
            await factory.made(template, first)
            count = sum(
                orjson.dumps(name) in orjson.dumps(item)
                for item in await factory.listed(kind.list, template.path)
            )
            replies[-1].require(
                count <= 1, f"one {kind.name}", f"{count} are listed", cause="a second effect"
            )
    finally:
        for reply in accepted.values():
            await factory.undo(template, reply)


@check("http.idempotency.replay", source=SOURCE, each=where(_keyed))
async def a_repeat_has_no_second_effect(target: Target, id: str) -> None:
    """A request that is sent again under its key has no second effect."""
    factory, template = await _with_key(target, id)
    # The same JSON in another order of keys is the same request.
    again = template.but(body=dict(reversed(template.body.items()))) if template.body else template
    await _once_only(factory, template, [(await factory.send(template)).need(), await factory.send(again)])


@check("http.idempotency.concurrent", source=SOURCE, each=where(_keyed))
async def concurrent_repeats_have_one_effect(target: Target, id: str) -> None:
    """Several copies of a request that arrive at once under one key have one effect."""
    factory, template = await _with_key(target, id)
    await _once_only(
        factory, template, await asyncio.gather(*(factory.send(template) for _ in range(_AT_ONCE)))
    )


@check(
    "http.idempotency.conflict",
    level=SHOULD,
    source="IETF draft: The Idempotency-Key HTTP Header Field, error handling",
    each=where(lambda op: _keyed(op) and (op.body or op.id == "changeInstanceState")),
)
async def a_key_belongs_to_one_request(target: Target, id: str) -> None:
    """A different request under a key that has been used is refused."""
    factory, template = await _with_key(target, id)
    others = sorted(variations(factory, template), key=lambda other: other.refusable)
    other = next(
        (other for other in others if (other.body, other.path) != (template.body, template.path)), None
    )
    if other is None:
        raise Unsupported("the operation has only one request")
    first = (await factory.send(template)).need()
    second = await factory.send(other)
    await factory.undo(template, first)
    if second.get("id") != first.get("id"):
        await factory.undo(other, second)
    second.expect_refusal("the key was used for a different request")


@check("http.idempotency.private", source=SOURCE, each=where(_keyed))
async def a_key_is_private(target: Target, id: str) -> None:
    """Another owner who sends the same key and request is not given the first owner's result."""
    other = target.other
    factory, template = await _with_key(target, id)
    first = (await factory.send(template)).need()
    second = await factory.send(template, other)
    await factory.undo(template, first)
    leaked = second.ok and second.get("id") == first.get("id")
    second.require(not leaked, "a refusal, or a result of its own", "the first owner's result")


@check("http.idempotency.refusal", source=SOURCE, each=where(_keyed))
async def a_refusal_stays_a_refusal(target: Target, id: str) -> None:
    """A refused request is refused again under its key, in the same format."""
    factory, template = await _with_key(target, id)
    if names := id_parameters(template.operation):
        template = template.with_parameter(names[-1], target.unknown_id())
    elif "owner" in template.body:
        template = template.but(
            body=template.body | {"owner": target.owner | {"subjectId": target.unknown_id()}}
        )
    if not (first := await factory.send(template)).refused:
        await factory.undo(template, first)
        raise Unsupported("no request was found that the target refuses")
    second = (await factory.send(template)).expect_refusal("the same request was refused before")
    second.require(
        second.media_type == first.media_type, first.media_type, second.media_type, cause="another format"
    )


def _key_is_optional(operation: Operation) -> bool:
    parameter = operation.parameter(KEY)
    return bool(parameter and not parameter.required)


@check("http.idempotency.optional", source=SOURCE, each=where(_key_is_optional))
async def an_optional_key_is_optional(target: Target, id: str) -> None:
    """Where the contract makes the key optional and sets no bound, it can be left out or be short."""
    factory, plain = await working(target, id)
    parameter = plain.operation.parameter(KEY)
    assert parameter
    await confirm(factory, id)
    with Findings() as findings:
        for case, key in (("no key", None), ("a key of 7 characters", secrets.token_urlsafe(5))):
            if key is None or parameter.schema.is_valid(key):
                reply = await factory.send(template := plain.with_parameter(KEY, key))
                await factory.undo(template, reply)
                if not reply.ok:
                    findings.add("an optional key is required", "success", reply, case)
