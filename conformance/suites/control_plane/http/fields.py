"""A client cannot set the fields that the server owns."""

from typing import Any

from .....contracts import Schema
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.check import check
from ....engine.omissions import if_possible
from ....generation.fixed_values import NOWHERE
from ....resources import RequestTemplate, ResourceFactory
from ....safety.fields import dig
from .common import CONTRACT, Findings, discard, is_update, probe, readable_writes
from .comparing import read_schema
from .junk import JUNK, Junk
from .wrong_ids import decoy

# States that nothing which the check does could lead to.
_UNLIKELY = ("draining", "degraded", "disabled", "needs_auth", "waiting_for_input")


async def _forged(factory: ResourceFactory, request: Schema, stored: Schema) -> list[dict[str, Any]]:
    """Sets of fields that can be read but not written, with values that the server would never pick."""
    target, plain, apart = factory.target, {}, []
    for name, node in stored.properties.items():
        node = stored.flatten(node)
        if name in request.properties or (name == "poolId" and "runtime" in request.properties):
            continue
        if name == "id":
            apart.append({name: target.unknown_id()})
        elif name == "owner":
            apart.append({name: target.owner | {"subjectId": target.unknown_id()}})
        elif name in ("instanceId", "profileId"):
            apart.append({name: (await decoy(factory, name.removesuffix("Id"))).id})
        elif name == "revision":
            plain[name] = "777"
        elif node.get("format") == "date-time":
            plain[name] = "2001-02-03T04:05:06Z"
        elif "enum" in node:
            plain.update((name, state) for state in _UNLIKELY if state in node["enum"])
        elif node.get("type") == "integer":
            plain[name] = 7
        elif node.get("type") == "string":
            plain[name] = target.allow_literal(NOWHERE) if name == "path" else target.name("forged")
    return [plain, *apart]


@check("http.fields.server-owned", source=CONTRACT, each=readable_writes, **JUNK)
async def server_owned_fields_cannot_be_set(target: Target, id: str) -> None:
    """An id, owner, parent, status, revision or timestamp in a body is refused or ignored."""
    junk = await Junk.start(target, id)
    factory, operation = junk.factory, junk.template.operation
    kind = (
        factory.creates(junk.template)
        or factory.kinds[junk.template.subject.kind if junk.template.subject else ""]
    )
    assert operation.body
    forgeries = await _forged(factory, operation.body, read_schema(factory, kind.name))
    if junk.is_costly:
        forgeries = [{name: value for fields in forgeries for name, value in fields.items()}]
    with Findings() as findings:
        for fields in forgeries:
            await _forge(junk, fields, findings)


async def _forge(junk: Junk, fields: dict[str, Any], findings: Findings) -> None:
    factory, template = junk.factory, junk.template.but(body=junk.template.body | fields)
    before = (
        (
            await factory.http.housekeeping().call(
                factory.kinds[template.subject.kind].read or "", template.path
            )
        )
        .need()
        .json
        if is_update(template.operation) and template.subject
        else None
    )
    reply = await probe(factory, template, junk=True)
    if not reply.ok:
        return findings.unless_refused(reply, "", f"the fields {', '.join(fields)}")
    shown = [reply.json, await _stored(factory, template, reply)]
    taken = [name for name in fields if any(_took(dig(document, name), fields[name]) for document in shown)]
    await discard(factory, template, reply)
    if taken:
        expected = "fields that the server owns to be refused or ignored"
        findings.add("server-owned fields are taken", expected, reply, f"a body that set {', '.join(taken)}")
    if taken and before:
        with if_possible("undoing a forgery"):
            await _repair(junk, {name: before[name] for name in taken if name in before}, reply, fields)
        await junk.renew()


async def _repair(junk: Junk, truth: dict[str, Any], reply: HttpResponse, forged: dict[str, Any]) -> None:
    """Put the truth back, or the object might not be deleted under its own id.

    A server that files a record under the id in it makes a twin at each write after the forgery, and no
    cascade may find that. So what holds nothing else is first deleted as it is.
    """
    factory, template = junk.factory, junk.template
    assert template.subject
    http, kind = factory.http.housekeeping(), factory.kinds[template.subject.kind]
    delete = kind.delete if "id" in truth else None
    if delete and kind.name not in ("instance", "pool"):
        await http.call(delete, template.path)
    rest = template.body if template.operation.method == "PUT" else {}
    revision = {"If-Match": str(reply.get("revision"))} if template.headers else {}
    with if_possible("undoing a forgery"):
        restoring = template.but(body=rest | factory.target.allow_literal(truth), headers=revision)
        await probe(factory, restoring, http=http, junk=True)
    if delete:
        await http.call(delete, template.path | {kind.parameter: forged["id"]})


def _took(found: Any, forged: Any) -> bool:
    """A timestamp may come back in another spelling."""
    return found == forged or (str(forged).startswith("2001-") and str(found).startswith("2001-"))


async def _stored(factory: ResourceFactory, template: RequestTemplate, reply: HttpResponse) -> Any:
    with if_possible("reading a forged object back"):
        resource = (
            await factory.made(template, reply, wait=False) if factory.creates(template) else template.subject
        )
        assert resource
        return (
            await factory.http.housekeeping().call(factory.kinds[resource.kind].read or "", resource.path)
        ).json
    return None
