"""A request that is answered with an error has no effect."""

from typing import Any

import orjson

from .....contracts import Operation
from ....clients.target import Target
from ....engine.check import Excluded, check
from ....engine.omissions import if_possible
from ....generation.violations import parameter_cases
from ....resources import RequestTemplate, ResourceFactory
from ....safety.fields import dig
from .common import Findings, discard, is_update, probe, where
from .junk import JUNK, Junk, has_json_body

_SHALLOW_VIOLATIONS = 10
_EFFECT, _EXPECTED = "a refused request took effect", "an error to leave everything as it was"
_UNKNOWN = object()
_LATE = "the fields"
# Valid by their schemas, and wrong in a way that a server may find only once it has started work.
_LATE_REFUSALS: dict[str, list[Any]] = {
    "createPool": [{"desiredSize": 2, "maximumSize": 1}, {"desiredSize": 1, "template": {}}],
    "updatePool": [{"desiredSize": 3, "maximumSize": 2, "strategy": "random"}, {"strategy": "custom"}],
    "acquireInstanceLease": [{"profile": {"profileId": "<unknown id>"}}, {"profile": {"name": "a.b"}}],
    "createProfile": [{"cloneFrom": "<unknown id>"}],
    "createSession": [{"resumeNativeSessionId": "<unknown id>"}],
    "createToolBinding": [{"bundleId": "<unknown id>"}],
}
# These move by themselves.
_RESTLESS = {"updatedAt", "health", "connection", "status", "currentSize", "readySize", "provisioningJobs"}


def _writes(operation: Operation) -> bool:
    creates = (
        operation.id.startswith(("create", "provision", "acquire")) and operation.document != "inference"
    )
    return has_json_body(operation) and (creates or is_update(operation))


def _cases(junk: Junk) -> list[tuple[str, dict[str, Any]]]:
    """Each way to be refused, as changes to the working request."""
    template, operation = junk.template, junk.template.operation
    by_field = {violation.field: violation for violation in junk.violations()}
    cases = [(str(found), {"body": found.value}) for found in list(by_field.values())[:_SHALLOW_VIOLATIONS]]
    cases += [
        (f"{_LATE} {late}", {"body": template.body | late}) for late in _LATE_REFUSALS.get(operation.id, ())
    ]
    for name, case, text in parameter_cases(operation, junk.factory.target.run_id):
        cases.append((case, {"headers": template.with_parameter(name, text).headers}))
    if operation.parameter("If-Match"):
        cases.append(("a stale If-Match", {"headers": {"If-Match": junk.factory.target.unknown_id()}}))
    return cases


@check("http.refusal.no-effect", source="RFC 9110 §15.5", each=where(_writes), **JUNK)
async def a_refused_request_has_no_effect(target: Target, id: str) -> None:
    """A write that is answered with an error stores nothing, changes nothing and holds nothing."""
    junk = await Junk.start(target, id)
    factory, tried, accepted = junk.factory, False, 0
    before, refused = _UNKNOWN, {}  # the second by the name in the request
    with Findings() as findings:
        for case, changes in _cases(junk):
            # A server that takes invalid bodies gives no refusal to look at.
            if accepted >= (1 if junk.is_costly else 2) and "body" in changes and not case.startswith(_LATE):
                continue
            with if_possible(case):
                template = await factory.fill(junk.template.but(**changes))
                if not (name := _new_name(factory, template)) and before is _UNKNOWN:
                    before = await _traces(factory, template)
                reply = await probe(factory, template, junk=True)
                await discard(factory, template, reply)
                tried, accepted = True, accepted + reply.ok
                if name:
                    refused |= {} if reply.ok else {name: (reply, case)}
                elif reply.ok or await _traces(factory, template) != before:
                    if not reply.ok:
                        findings.add(_EFFECT, _EXPECTED, reply, case)
                    before = _UNKNOWN
                    await junk.renew()
        if refused and (kind := factory.creates(junk.template)) and kind.list:
            listed = orjson.dumps(
                await factory.listed(kind.list, junk.template.path, http=factory.http.housekeeping())
            )
            for name in filter(lambda name: orjson.dumps(name) in listed, refused):
                findings.add(_EFFECT, _EXPECTED, *refused[name])
    if not tried:
        raise Excluded("no request that it should refuse may be sent")


def _new_name(factory: ResourceFactory, template: RequestTemplate) -> str | None:
    """Return the name that a create would store. Nothing else has it, so one list at the end shows all."""
    name = dig(template.body, "name") or dig(template.body, "title")
    return (
        name
        if factory.creates(template) and isinstance(name, str) and factory.target.run_id in name
        else None
    )


async def _traces(factory: ResourceFactory, template: RequestTemplate) -> Any:
    """Whatever the request would change, and that no other check is changing."""
    http, kind, subject = factory.http.housekeeping(), factory.creates(template), template.subject
    if kind is None and subject and (read := factory.kinds[subject.kind].read):
        document = (await http.call(read, subject.path)).json
        return (
            {k: v for k, v in document.items() if k not in _RESTLESS} if isinstance(document, dict) else None
        )
    if kind and kind.name == "lease":  # the pool has one member, and it is free
        reply = await probe(factory, plain := template.but(body={}, headers={}))
        await discard(factory, plain, reply)
        return reply.ok
    if kind and kind.name == "binding" and subject:
        items = await factory.listed("listToolBindings", http=http)
        return sum(dig(item, "scope", "profileId") == subject.id for item in items)
    return None
