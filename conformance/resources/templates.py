"""Valid requests inside real objects: the plainest for each operation, and its variations."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from ...contracts import Operation, Parameter
from ...contracts.parameters import as_text
from ..generation.examples import Examples
from ..generation.fixed_values import named
from .bodies import BODIES, BRANCHES, PROMPT, REFUSABLE
from .kinds import Kind, RequestTemplate, Resource
from .runtimes import offers_external

if TYPE_CHECKING:
    from .factory import ResourceFactory

# These change nothing that another check looks at.
_IN_SHARED = ("invokeHermesRpc",)
_CURSORS = ("cursor", "after")


def path_kinds(factory: "ResourceFactory", operation: Operation) -> list[Kind]:
    """The kinds of the objects that an operation's path names, outermost first."""
    by_parameter = {kind.parameter: kind for kind in factory.kinds.values()}
    names = [part.partition("}")[0] for part in operation.path.split("{")[1:]]
    return [by_parameter[name] for name in names if name in by_parameter]


def template_in(factory: "ResourceFactory", operation_id: str, subject: Resource | None) -> RequestTemplate:
    """The plainest request of an operation, about an object that the caller has."""
    operation = factory.operation(operation_id)
    known = subject.path if subject else {}
    template = RequestTemplate(
        operation, {k: v for k, v in known.items() if f"{{{k}}}" in operation.path}, subject=subject
    )
    for parameter in operation.parameters:
        if parameter.name == "If-Match":
            template = template.with_parameter(parameter.name, "<revision>")
        elif parameter.required and parameter.name not in (*template.path, "Idempotency-Key"):
            value = _parameter_values(parameter)[-1]
            template = template.with_parameter(
                parameter.name, value if parameter.location == "query" else as_text(value)
            )
    if operation.body is None:
        return template
    body = BODIES.get(operation_id)
    if body is None:
        body = Examples(operation.body).values(operation.body.json, full=False)[0]
        body = body | {"name": "<name>"} if "name" in operation.body.properties else body
    return template.but(body=literal(factory, body))


def literal(factory: "ResourceFactory", value: Any) -> Any:
    """A body that we wrote, allowed as a literal, with a runtime wherever it asks for one."""
    if value == "<runtime>":
        return factory.runtime()
    if isinstance(value, dict):
        return {key: literal(factory, item) for key, item in value.items()}
    return factory.target.allow_literal(value)


async def subject_for(factory: "ResourceFactory", operation: Operation, own: bool) -> Resource | None:
    """Build what a request of the operation needs in order to succeed. With `own`, it is as it was made."""
    match operation.id:
        case "createInstance" | "provisionUserInstance" | "createPool":
            await factory.instances_work()
        case "updateInstance" | "changeInstanceState" if not own:
            return await factory.spare_instances.borrow()
        case "createToolBinding":
            return await factory.fresh("profile")
        case "executeToolCall":
            await factory.reachable()
            return await factory.fresh("binding")
        case "actOnMcpServer":
            await factory.reachable()
            server = await factory.fresh("server")
            bundle = await factory.fresh(
                "bundle", transport="mcp", mcpServerId=server.id, callback=None, tools=[]
            )
            return replace(server, parent=await factory.fresh("binding", bundleId=bundle.id))
        case "actOnSession":
            return (await factory.fresh("turn")).up("session")
        case "deleteSession":
            await factory.close(session := await factory.fresh("session"))
            return session
        case "actOnTurn":
            session = await factory.fresh("session")
            if not factory.target.state.guard.trust_in(session.path.get("instanceId")).double:
                await factory.fresh("turn", session)  # Hermes refuses to steer until it has built the agent
            return await factory.fresh("turn", session, wait=False, content=held_prompt(factory))
        case "getProfile" if not (factory.doubles.addressable or factory.named):
            return await factory.first_profile(await factory.shared("instance"))
        case "cancelImageBuild":
            return await factory.fresh("build", wait=False)
        case "disconnectAuthProvider":
            return (await factory.fresh("account")).up("provider")
    kinds = path_kinds(factory, operation)
    if not kinds:
        return None
    if operation.method == "GET" or operation.id in _IN_SHARED:
        return await factory.shared(kinds[-1].name)
    created = factory.creates(RequestTemplate(operation))
    return await (factory.parent_for(created.name) if created else factory.fresh(kinds[-1].name))


def held_prompt(factory: "ResourceFactory") -> str:
    """A prompt on which the scripted model waits until the turn is stopped. Others just answer it."""
    return f'{PROMPT} @script [{{"hold": "{factory.target.name("hold")}"}}]'


def is_single_use(operation: Operation) -> bool:
    """Whether a request spends the object that it is about."""
    return operation.method == "DELETE" or operation.id in ("actOnSession", "actOnTurn")


def branches(factory: "ResourceFactory", template: RequestTemplate) -> list[RequestTemplate]:
    """A working request, then one for each other branch of its body."""
    others = BRANCHES.get(template.operation.id, ())
    return [template] + [
        template.but(body=literal(factory, branch.body), label=branch.label, refusable=branch.refusable)
        for branch in others
    ]


def variations(factory: "ResourceFactory", template: RequestTemplate) -> Iterator[RequestTemplate]:
    """Each other branch, each optional field and parameter, and the longest text that each bound allows."""
    all_branches = branches(factory, template)
    yield from all_branches[1:]
    for parameter in template.operation.parameters:
        if parameter.location == "query" or "enum" in parameter.schema.json:
            for value in [] if parameter.name in _CURSORS else _parameter_values(parameter):
                label, action = f"{parameter.name}={value}", parameter.location == "path"
                # An action may not suit the state that the object is in.
                yield template.with_parameter(parameter.name, value).but(label=label, refusable=action)
        elif parameter.location == "header":
            for size in (parameter.schema.json.get(key) for key in ("minLength", "maxLength")):
                if size:
                    key = secrets.token_urlsafe(size)[:size]
                    yield template.with_parameter(parameter.name, key).but(
                        label=f"{parameter.name} of {size}", option=parameter.name, base=template.body
                    )
    if template.operation.body:
        yield from _body_variations(factory, Examples(template.operation.body), all_branches)


def _body_variations(
    factory: "ResourceFactory", examples: Examples, all_branches: list[RequestTemplate]
) -> Iterator[RequestTemplate]:
    covered = examples.covered([branch.body for branch in all_branches])
    for branch in all_branches:
        options = list(examples.options(branch.body, covered))
        covered |= {spot.path for spot in options}
        for spot in options:
            refusable = branch.refusable or named(spot.path, REFUSABLE) or _mentions(spot.value, REFUSABLE)
            if refusable and "runtime" in spot.path and not offers_external(factory.target):
                continue  # a real runtime would be started with a value that is only an example
            label = f"{spot.field}={orjson.dumps(spot.value).decode():.80}"
            body = spot.put(factory.target.allow_literal(spot.value))
            yield branch.but(body=body, label=label, refusable=refusable, option=spot.field, base=branch.body)
    for spot in examples.spots(all_branches[0].body):
        if spot.value == "<name>" and (size := spot.node.get("maxLength")):
            yield all_branches[0].but(
                body=spot.put(spot.value.ljust(size, "x")),
                label=f"{spot.field} of {size}",
                option=spot.field,
                base=all_branches[0].body,
            )


def _mentions(value: Any, names: frozenset[str]) -> bool:
    if isinstance(value, dict):
        return bool(value.keys() & names) or _mentions(list(value.values()), names)
    return isinstance(value, list) and any(_mentions(item, names) for item in value)


def _parameter_values(parameter: Parameter) -> list[Any]:
    node = parameter.schema.flatten(parameter.schema.json)
    if node.get("type") == "boolean":
        return ["false", "true"]
    if bounds := [node[key] for key in ("minimum", "maximum") if key in node and parameter.name == "limit"]:
        return bounds
    values = node.get("enum") or Examples(parameter.schema).values(node, full=True)
    return [value for value in values if value is not None] or values
