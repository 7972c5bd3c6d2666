"""Requests that the contracts offer and that a server may decline. The report names those that it does."""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from ...clients.http_response import HttpResponse
from ...doubles.tool_host import TOOL
from ...engine.check import SHOULD, Unsupported
from ...engine.runner import keep_going
from ...generation.fixed_values import TEXT
from ...resources import Resource, ResourceFactory
from ...resources.bodies import PROMPT
from ...resources.profile_under_test import ProfileUnderTest
from .declare import factory_check
from .http.comparing import differences, read_schema
from .shared_objects import bind_server


class Attempt(NamedTuple):
    """A valid request for a feature, and whether it was seen to count."""

    feature: str
    reply: HttpResponse
    counts: bool


async def _by_id(
    factory: ResourceFactory, operation: str, place: Resource, body: dict[str, Any], field: str, id: str
) -> Attempt:
    """Try a field that names an object. It counts if an id that names nothing is refused."""

    async def send(id: str) -> HttpResponse:
        value = [id] if field.endswith("s") else id
        return await factory.http.call(operation, place.path, json=body | {field: value})

    reply = await send(id)
    return Attempt(field, reply, reply.ok and (await send(factory.target.unknown_id())).refused)


async def _of_sessions(factory: ResourceFactory, operation: str) -> AsyncIterator[Attempt]:
    tested, target = await ProfileUnderTest.of(factory.target), factory.target
    if operation == "actOnSession":
        turn = await factory.fresh("turn", session := await factory.fresh("session", tested.profile))
        yield await _by_id(factory, operation, session, {"type": "branch"}, "fromTurnId", turn.id)
        return
    binding = await factory.fresh("binding", tested.profile)
    if operation == "submitTurn":
        session = await factory.fresh("session", tested.profile)
        yield await _by_id(factory, operation, session, {"content": PROMPT}, "toolBindingIds", binding.id)
        return
    environment = target.allow_literal({"TEAM": (mark := target.name("value"))})
    reply = await factory.http.call(operation, tested.path, json={"environment": environment})
    yield Attempt("environment", reply, mark in repr(tested.double.frames))
    yield await _by_id(factory, operation, tested.profile, {}, "toolBindingIds", binding.id)


async def _of_bindings(factory: ResourceFactory, operation: str) -> AsyncIterator[Attempt]:
    tested, target = await ProfileUnderTest.of(factory.target), factory.target
    session = await factory.fresh("session", tested.profile)
    scope = tested.profile.scope | {"level": "session", "sessionId": session.id}
    body = {"bundleId": (await factory.shared("bundle")).id, "scope": scope}
    reply = await factory.http.call(operation, json=body)
    yield Attempt("a scope other than a profile", reply, reply.get("scope") == scope)
    reply = await bind_server(tested, await factory.shared("server"), enabledTools=[TOOL["name"]])
    yield Attempt("enabledTools of an MCP server", reply, reply.get("enabledTools") == [TOOL["name"]])
    # No secret has this name, so it can only be refused; the refusal does not tell whether a real one works.
    secrets = target.allow_literal({"TEAM": target.unknown_id()})
    created, replaced = await factory.fresh("server", secretRefs=secrets), await factory.fresh("server")
    template = await factory.request("replaceMcpServer", replaced)
    (await factory.send(template.but(body=template.body | {"secretRefs": secrets}))).need()
    for server in (created, replaced):
        reply = await bind_server(tested, server)
        yield Attempt("secretRefs of an MCP server", reply, reply.get("status") != "active")


async def _of_pools(factory: ResourceFactory, operation: str) -> AsyncIterator[Attempt]:
    pool = await factory.fresh("pool", desiredSize=0) if operation == "updatePool" else None
    workload = {"workloadName": factory.target.name("workload"), "namespace": TEXT}
    features: dict[str, Any] = {"strategy": "custom", "idleTtlSeconds": 3600}
    features |= {} if pool else {"kubernetes": factory.target.allow_literal(workload)}
    for field, value in features.items():
        template = await factory.request(operation, pool)
        reply = await factory.send(template := template.but(body=template.body | {field: value}))
        await factory.undo(template, reply)
        shown = not any(differences(read_schema(factory, "pool"), {field: value}, reply.json))
        yield Attempt("the strategy custom" if field == "strategy" else field, reply, shown)
    if pool:
        await factory.remove(pool)


_ATTEMPTS = {
    "createSession": _of_sessions,
    "submitTurn": _of_sessions,
    "actOnSession": _of_sessions,
    "createToolBinding": _of_bindings,
    "createPool": _of_pools,
    "updatePool": _of_pools,
}


@factory_check("features.optional", source="the operation's contract", level=SHOULD, each=lambda _: _ATTEMPTS)
async def a_feature_counts_or_is_declined(factory: ResourceFactory, operation: str) -> None:
    """An optional feature takes effect, or is declined and reported as unsupported. It is never dropped."""
    declined: dict[str, int] = {}
    async for feature, reply, counts in _ATTEMPTS[operation](factory, operation):
        if reply.refused or reply.status == 501:
            declined[feature] = reply.status
        else:
            with keep_going():
                expected = f"{feature} to take effect, or a refusal"
                reply.need().require(counts, expected, "it is accepted and dropped", cause=feature)
    if declined:
        features = ", ".join(f"{feature} ({status})" for feature, status in declined.items())
        raise Unsupported(f"{operation} declines {features}")
