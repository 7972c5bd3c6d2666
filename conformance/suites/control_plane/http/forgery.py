"""A client cannot set the fields that the server owns."""

from typing import Any

from .....contracts import Schema
from ....clients.http_response import HttpResponse
from ....clients.target import Target
from ....engine.omissions import if_possible
from ....generation.fixed_values import NOWHERE
from ....resources import RequestTemplate, ResourceFactory
from ....safety.fields import dig
from ...contract_suite import suite
from .common import CONTRACT, Findings, discard, is_update, probe
from .comparing import read_schema
from .ids import decoy
from .junk import JUNK, Junk
from .writes import readable_writes

# States that nothing which the check does could lead to.
_UNLIKELY = ("draining", "degraded", "disabled", "needs_auth", "waiting_for_input")


async def _forged(world: ResourceFactory, request: Schema, stored: Schema) -> list[dict[str, Any]]:
    """Sets of fields that can be read but not written, with values that the server would never pick."""
    target, plain, apart = world.target, {}, []
    for name, node in stored.properties.items():
        node = stored.flatten(node)
        if name in request.properties or (name == "poolId" and "runtime" in request.properties):
            continue
        if name == "id":
            apart.append({name: target.unknown_id()})
        elif name == "owner":
            apart.append({name: target.owner | {"subjectId": target.unknown_id()}})
        elif name in ("instanceId", "profileId"):
            apart.append({name: (await decoy(world, name.removesuffix("Id"))).id})
        elif name == "revision":
            plain[name] = "777"
        elif node.get("format") == "date-time":
            plain[name] = "2001-02-03T04:05:06Z"
        elif "enum" in node:
            plain.update((name, state) for state in _UNLIKELY if state in node["enum"])
        elif node.get("type") == "integer":
            plain[name] = 7
        elif node.get("type") == "string":
            plain[name] = target.safe(NOWHERE) if name == "path" else target.name("forged")
    return [plain, *apart]


@suite.check("http.fields.server-owned", source=CONTRACT, each=readable_writes, **JUNK)
async def server_owned_fields_cannot_be_set(target: Target, id: str) -> None:
    """An id, owner, parent, status, revision or timestamp in a body is refused or ignored."""
    junk = await Junk.start(target, id)
    world, operation = junk.world, junk.draft.operation
    kind = world.creates(junk.draft) or world.kinds[junk.draft.subject.kind if junk.draft.subject else ""]
    assert operation.body
    with Findings() as findings:
        for fields in await _forged(world, operation.body, read_schema(world, kind.name)):
            await _forge(junk, fields, findings)


async def _forge(junk: Junk, fields: dict[str, Any], findings: Findings) -> None:
    world, draft = junk.world, junk.draft.but(body=junk.draft.body | fields)
    before = dict(await world.read(draft.subject)) if is_update(draft.operation) and draft.subject else None
    reply = await probe(world, draft, junk=True)
    if not reply.ok:
        return findings.unless_refused(reply, "", f"the fields {', '.join(fields)}")
    shown = [reply.json, await _stored(world, draft, reply)]
    taken = [name for name in fields if any(_took(dig(document, name), fields[name]) for document in shown)]
    await discard(world, draft, reply)
    if taken:
        expected = "fields that the server owns to be refused or ignored"
        findings.add("server-owned fields are taken", expected, reply, f"a body that set {', '.join(taken)}")
    if taken and before:
        with if_possible(world.target, "undoing a forgery"):
            await _repair(junk, {name: before[name] for name in taken if name in before}, reply, fields)
        await junk.renew()


async def _repair(junk: Junk, truth: dict[str, Any], reply: HttpResponse, forged: dict[str, Any]) -> None:
    """Put the truth back, or the object might not be deleted under its own id.

    A server that files a record under the id in it makes a twin at each write after the forgery, and no
    cascade may find that. So what holds nothing else is first deleted as it is.
    """
    world, draft = junk.world, junk.draft
    assert draft.subject
    http, kind = world.http.unwatched(), world.kinds[draft.subject.kind]
    delete = kind.delete if "id" in truth else None
    if delete and kind.name not in ("instance", "pool"):
        await http.call(delete, draft.path)
    rest = draft.body if draft.operation.method == "PUT" else {}
    revision = {"If-Match": str(reply.get("revision"))} if draft.headers else {}
    with if_possible(world.target, "undoing a forgery"):
        restoring = draft.but(body=rest | world.target.safe(truth), headers=revision)
        await probe(world, restoring, http=http, junk=True)
    if delete:
        await http.call(delete, draft.path | {kind.parameter: forged["id"]})


def _took(found: Any, forged: Any) -> bool:
    """A timestamp may come back in another spelling."""
    return found == forged or (str(forged).startswith("2001-") and str(found).startswith("2001-"))


async def _stored(world: ResourceFactory, draft: RequestTemplate, reply: HttpResponse) -> Any:
    with if_possible(world.target, "reading a forged object back"):
        thing = await world.made(draft, reply, wait=False) if world.creates(draft) else draft.subject
        assert thing
        return (await world.http.unwatched().call(world.kinds[thing.kind].read or "", thing.path)).json
    return None
