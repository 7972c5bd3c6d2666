"""Who may do what: tokens, owners and secrets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson

from .....contracts import Operation
from ....clients.target import Target
from ....engine.check import Unsupported, check
from ....engine.omissions import if_possible
from ....engine.runner import keep_going
from ....resources import Resource, ResourceFactory
from ....resources.runtimes import offers_external
from ....safety.fields import dig
from .. import citations
from .common import (
    CONTRACT,
    Findings,
    id_parameters,
    in_role,
    kind_with,
    plain_exchange,
    probe,
    untouched,
    where,
    working,
    written,
)
from .wrong_ids import aimed, must_miss


@check("http.auth.required", source=citations.AUTHENTICATION, each=where(lambda _: True))
async def a_good_token_is_required(target: Target, id: str) -> None:
    """Where there is authentication, a request with no token or a bad one is refused."""
    if target.capabilities.get("authentication") == "none" or not target.http.token:
        raise Unsupported("the target has no authentication")
    factory, template = await aimed(target, id)
    claimed = {}
    # These headers name the principal only where nothing else does.
    with if_possible("claiming the owner in headers"):
        claimed = _identity_headers(target)
    callers = {"no token": target.anonymous, "a bad token": target.with_token(target.unknown_id())}
    if id == "getControlPlaneCapabilities":  # one piece of code reads every operation's token
        callers["a token outside ASCII"] = target.with_token(f"{target.unknown_id()}é")
    with Findings() as findings:
        for case, http in callers.items():
            reply = await probe(factory, template.but(headers=template.headers | claimed), http=http)
            await factory.undo(template, reply)
            if template.subject or not id_parameters(template.operation):
                findings.unless_refused(reply, f"the request has {case}", case)
            elif reply.status not in (401, 403):  # it names nothing, so only the status can tell
                findings.add(f"the request has {case}", "401 or 403", reply, case)


def _identity_headers(target: Target) -> dict[str, Any]:
    return {"X-Edith-Tenant": target.owner["tenantId"], "X-Edith-Subject": target.owner["subjectId"]}


def _names_an_object(operation: Operation) -> bool:
    return bool(id_parameters(operation)) or operation.id in ("createToolBinding", "executeToolCall")


@check(
    "http.owner.private",
    source=citations.OWNERSHIP,
    each=where(_names_an_object),
)
async def objects_are_private(target: Target, id: str) -> None:
    """Another owner can neither read an object nor act on it."""
    other = target.other
    factory, template = await untouched(target, id)
    if template.operation.method == "GET" and (kind := kind_with(factory, "list", id)) and kind.create:
        await factory.shared(kind.name)
    if target.capabilities.get("authentication") != "none":
        template = template.but(headers=template.headers | _identity_headers(target))
    with Findings() as findings:
        cause = "the object is another owner's"
        await must_miss(
            factory, findings, template, cause, "another owner", spared=template.subject, http=other
        )


@check(
    "http.owner.lists",
    source=citations.OWNERSHIP,
    each=lambda contracts: [
        id for id in in_role("list")(contracts) if "{" not in contracts.operations[id].path
    ],
)
async def lists_hold_only_the_callers_objects(target: Target, id: str) -> None:
    """A list holds nothing of another owner's, even when its filter names that owner."""
    other, factory = target.other, await ResourceFactory.of(target)
    kind = kind_with(factory, "list", id)
    assert kind
    resource = await factory.shared(kind.name)
    by_owner = target.contracts.operations[id].parameter("ownerId")
    for query in [{}, *({"ownerId": half} for half in (target.owner.values() if by_owner else ()))]:
        (reply := await other.call(id, query=query)).need()
        leaked = any(
            item.get("id") == resource.id for item in await factory.listed(id, query=query, http=other)
        )
        reply.require(not leaked, "only the caller's own objects", f"it lists another owner's {kind.name}")


@check(
    "http.owner.claimed",
    source=citations.OWNERSHIP,
    each=where(lambda op: op.body and "owner" in op.body.properties),
)
async def an_owner_cannot_be_claimed(target: Target, id: str) -> None:
    """Nothing is created in the name of another tenant or subject."""
    factory, plain = await working(target, id)
    for half in ("tenantId", "subjectId"):
        template = plain.but(body=plain.body | {"owner": target.owner | {half: target.unknown_id()}})
        reply = await factory.send(template)
        if reply.ok:  # a server may also put the caller in the owner's place
            try:
                owner = reply.get("owner") or (await written(factory, template, reply)).doc.get("owner")
            finally:
                await factory.undo(template, reply)
            with keep_going():
                kept = dig(owner, half) == target.owner[half]
                reply.require(kept, "a refusal, or the caller as the owner", f"it took another {half}")


def _could_echo(operation: Operation) -> bool:
    schemas = [spec.schema.json for spec in operation.responses.values() if spec.schema]
    return b'"writeOnly":true' in orjson.dumps(schemas) or operation.id == "getControlPlaneCapabilities"


@check("http.secrets.echo", source=f"{CONTRACT}: writeOnly", each=where(_could_echo))
async def secrets_are_not_echoed(target: Target, id: str) -> None:
    """No reply shows a runtime's write-only token or password, or the caller's own token."""
    factory = await ResourceFactory.of(target)
    password, subject = f"password-{target.run_id}-secret", None
    target.state.redactor.add(password)
    if kind := kind_with(factory, "list", id):
        await factory.shared(kind.name)
    if id in ("getInstance", "updateInstance", "getInstanceConnection"):
        subject = await _with_password(factory, password)
    elif id == "listInstances":
        await _with_password(factory, password)
    if kind or subject:
        reply = (await factory.send(await factory.request(id, subject))).need()
    else:
        reply = (await plain_exchange(factory, id))[1].need()
    secrets = {"the runtime's password": [password], "the runtime's token": list(factory.doubles.gateways)}
    secrets["the caller's token"] = [token] if len(token := target.http.token or "") >= 12 else []
    for what, values in secrets.items():
        with keep_going():
            present = [value for value in values if value in reply.text]
            fields = sorted(set(_fields_holding(reply.json, present)))
            reply.require(
                not fields,
                f"a reply without {what}",
                f"it is in {', '.join(fields)}",
                cause=f"{what} is echoed",
            )


async def _with_password(factory: ResourceFactory, password: str) -> Resource | None:
    if not offers_external(factory.target):  # a real runtime is given no password
        return None
    runtime = factory.runtime()
    runtime["authorization"] = runtime.get("authorization", {}) | {"username": "tester", "password": password}
    with keep_going():
        return await factory.once("with password", partial(factory.fresh, "instance", runtime=runtime))
    return None


def _fields_holding(value: Any, secrets: list[str], path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _fields_holding(item, secrets, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _fields_holding(item, secrets, path)
    elif isinstance(value, str) and any(secret in value for secret in secrets):
        yield ".".join(path)
