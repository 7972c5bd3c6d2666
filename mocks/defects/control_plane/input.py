"""Seeded defects in how the control plane reads requests: bodies, parameters, ids and callers."""

from dataclasses import replace
from typing import Any

from ....contracts import Operation, Parameter
from ...control_plane import auth, pipeline
from ...control_plane.call import OperationCall, Scope, StatusReply
from ...control_plane.core import ControlPlane
from ...control_plane.documents import without
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document, Principal
from ...core import validation
from ...core.environment import Environment
from ...core.messages import Dropped, Problem, Request, Response
from ...core.registry import Handler, defect


def _overlooking(name: str, summary: str, *keywords: str, depth: int = 0) -> None:
    """Declare a defect: body validation misses some keywords, from a depth on."""

    def check(inner: Handler, env: Environment, operation: Operation, body: Any) -> None:
        problems = operation.body.problems(body) if operation.body else []
        if not problems or any(p.keyword not in keywords or len(p.path) < depth for p in problems):
            inner(env, operation, body)

    check.__doc__ = summary
    defect(name, of=validation.check_body, found_by="http.body.invalid")(check)


_overlooking("max-length-unchecked", "A text may be longer than its maxLength.", "maxLength")
_overlooking("maximum-unchecked", "A number may exceed its maximum.", "maximum")
_overlooking("nested-enum-unchecked", "An enum below the top level takes any value.", "enum", depth=2)
_overlooking("nested-required-unchecked", "Deep fields may be missing.", "required", depth=4)
_overlooking("pattern-unchecked", "A text need not fit its pattern.", "pattern")
_overlooking("closed-objects-open", "A closed object takes unknown fields.", "additionalProperties")


@defect("label-types-unchecked", of=validation.check_body, found_by="http.generated.invalid")
def any_labels(inner: Handler, env: Environment, operation: Operation, body: Any) -> None:
    """`labels` may be anything at all."""
    inner(env, operation, without(body, "labels") if isinstance(body, dict) else body)


@defect("non-object-body-crashes", of=validation.check_body, found_by="http.body.malformed")
def crash_on_array(inner: Handler, env: Environment, operation: Operation, body: Any) -> None:
    """A body that is an array gives 500."""
    if isinstance(body, list):
        raise internal_error()
    inner(env, operation, body)


@defect("nul-in-body-crashes", of=validation.read_body, found_by="http.body.awkward")
def crash_on_nul(inner: Handler, env: Environment, operation: Operation, request: Request) -> Any:
    """A NUL character in a body gives 500, as it does where PostgreSQL stores it."""
    if b"\\u0000" in request.body:
        raise internal_error()
    return inner(env, operation, request)


@defect("non-ascii-label-crashes", of="createImageRecipe", found_by="http.generated.valid")
def ascii_only(inner: Handler, call: OperationCall) -> Any:
    """A label outside ASCII gives 500."""
    if not str(call.body.get("labels")).isascii():
        raise internal_error()
    return inner(call)


@defect("limit-unbounded", of=validation.check_parameter, found_by="http.parameters.invalid")
def any_large_limit(
    inner: Handler, env: Environment, op: Operation, parameter: Parameter, values: Document
) -> None:
    """`limit` may exceed its maximum."""
    if parameter.name != "limit" or values.get("limit") != parameter.schema.json["maximum"] + 1:
        inner(env, op, parameter, values)


@defect("required-key-optional", of=validation.check_parameter, found_by="http.parameters.invalid")
def key_may_be_absent(
    inner: Handler, env: Environment, op: Operation, parameter: Parameter, values: Document
) -> None:
    """A required Idempotency-Key may be left out."""
    if parameter.name in values or parameter.name != "Idempotency-Key":
        inner(env, op, parameter, values)


@defect("cursor-text-crashes", of="streamImageBuildLogs", found_by="http.parameters.awkward")
def numeric_cursor(inner: Handler, call: OperationCall) -> Any:
    """A log cursor that is not a number gives 500."""
    if not call.query.get("after", "0").isdecimal():
        raise internal_error()
    return inner(call)


@defect("longest-name-refused", of="createInstance", found_by="http.options")
def off_by_one(inner: Handler, call: OperationCall) -> Any:
    """A name of exactly the greatest length is refused."""
    if len(call.body["name"]) >= 128:
        raise Problem(422, "Name too long")
    return inner(call)


@defect("sse-transport-refused", of="createMcpServer", found_by="http.options")
def no_sse(inner: Handler, call: OperationCall) -> Any:
    """One value of an enum is not implemented."""
    if call.body["transport"] == "sse":
        raise Problem(422, "Unknown transport")
    return inner(call)


@defect("unknown-job-crashes", of="getProvisioningJob", found_by="http.ids.unknown")
async def crash_on_unknown(inner: Handler, call: OperationCall) -> Any:
    """An unknown job gives 500."""
    try:
        return await inner(call)
    except Problem:
        raise internal_error() from None


@defect("nul-in-id-crashes", of=Scope.peek, found_by="http.ids.unknown")
def crash_on_nul_id(inner: Handler, scope: Scope, kind: str, id: str) -> Any:
    """A NUL character in an id gives 500."""
    if "\0" in id:
        raise internal_error()
    return inner(scope, kind, id)


@defect("kinds-share-ids", of=Scope.peek, found_by="http.ids.other-kind")
def one_table(inner: Handler, scope: Scope, kind: str, id: str) -> Any:
    """The id of a tool bundle also finds it as an MCP server."""
    return inner(scope, kind, id) or (inner(scope, "tool_bundle", id) if kind == "mcp_server" else None)


@defect("parents-unchecked", of=Scope.get, found_by="http.ids.other-parent")
def any_parent(inner: Handler, scope: Scope, kind: str, id: str, **parents: str) -> Any:
    """A session is found under any profile."""
    return inner(scope, kind, id, **({} if kind == "session" else parents))


@defect("body-overrides-path", of="updatePool", found_by="http.ids.path-wins")
async def body_wins(inner: Handler, call: OperationCall) -> Any:
    """A `poolId` in the body replaces that in the path."""
    call.path["poolId"] = call.body.get("poolId", call.path["poolId"])
    return await inner(call)


@defect("unknown-bundle-crashes", of="createToolBinding", found_by="http.ids.in-body")
async def crash_on_unknown_bundle(inner: Handler, call: OperationCall) -> Any:
    """Binding a bundle that does not exist gives 500."""
    if not call.peek("tool_bundle", call.body["bundleId"]):
        raise internal_error()
    return await inner(call)


@defect("server-fields-writable", of=OperationCall.fields, found_by="http.fields.server-owned")
def mass_assignment(inner: Handler, call: OperationCall) -> Document:
    """A patch can set `createdAt`."""
    return inner(call) | {name: call.body[name] for name in ["createdAt"] if name in call.body}


def _first_principal(plane: ControlPlane) -> Principal:
    return Principal(*next(iter(plane.env.settings.tokens.values())))


def _as_first_principal(plane: ControlPlane, request: Request) -> Request:
    token = next(iter(plane.env.settings.tokens))
    return replace(request, headers=request.headers | {"authorization": f"Bearer {token}"})


@defect("one-route-unguarded", of=auth.authenticate, found_by="http.auth.required")
def open_logs(inner: Handler, plane: ControlPlane, request: Request) -> Principal:
    """Build logs need no token."""
    return inner(plane, _as_first_principal(plane, request) if request.path.endswith("/logs") else request)


@defect("any-token-accepted", of=auth.authenticate, found_by="http.auth.required")
def any_token(inner: Handler, plane: ControlPlane, request: Request) -> Principal:
    """An unknown token counts as the first one configured."""
    unknown = request.bearer and request.bearer not in plane.env.settings.tokens
    return inner(plane, _as_first_principal(plane, request) if unknown else request)


@defect("identity-headers-trusted", of=auth.authenticate, found_by="http.owner.private")
def trust_headers(inner: Handler, plane: ControlPlane, request: Request) -> Principal:
    """`X-Edith-Subject` overrides the token's subject."""
    tenant, subject = inner(plane, request)
    return Principal(tenant, request.headers.get("x-edith-subject") or subject)


@defect("foreign-delete-works", of="deleteMcpServer", found_by="http.owner.private")
def delete_for_anyone(inner: Handler, call: OperationCall) -> Any:
    """Anyone can delete the first principal's MCP servers."""
    call.principal = _first_principal(call.plane)
    return inner(call)


@defect("owner-filter-impersonates", of="listImageRecipes", found_by="http.owner.lists")
def list_for_anyone(inner: Handler, call: OperationCall) -> Any:
    """`ownerId` lists another subject's recipes."""
    call.principal = Principal(call.principal.tenant, call.query.get("ownerId", call.principal.subject))
    return inner(call)


@defect("owner-unchecked", of=pipeline.check_owner, found_by="http.owner.claimed")
def tenant_only(inner: Handler, call: OperationCall) -> None:
    """Only the tenant of a body's `owner` is compared with the caller."""
    if call.body.get("owner", {}).get("tenantId") != call.principal.tenant:
        inner(call)


@defect("connection-reset", of="listPools", found_by="http.answers")
def drop(inner: Handler, call: OperationCall) -> Any:
    """One operation cuts the connection instead of answering."""
    raise Dropped


@defect("operation-crashes", of="getMcpServer", found_by="http.server-error")
def always_crash(inner: Handler, call: OperationCall) -> Any:
    """One operation always gives 500."""
    raise internal_error()


@defect("route-missing", of="getInstanceConnection", found_by="http.succeeds")
def not_routed(inner: Handler, call: OperationCall) -> Any:
    """One operation always gives 404."""
    raise Problem(404, "Not found")


@defect("created-is-200", of="createToolBundle", found_by="http.status")
async def answer_200(inner: Handler, call: OperationCall) -> StatusReply:
    """A create answers 200, where the contract declares 201."""
    return StatusReply(200, await inner(call))


@defect("json-as-text", of="getControlPlaneCapabilities", found_by="http.media-type")
def plain_text(inner: Handler, call: OperationCall) -> Response:
    """A JSON body is labelled text/plain."""
    return Response(200, inner(call), "text/plain")


@defect("naive-timestamps", of="getImageRecipe", found_by="http.schema")
def no_time_zone(inner: Handler, call: OperationCall) -> Document:
    """A timestamp lacks its time zone."""
    recipe = inner(call)
    return recipe | {"createdAt": recipe["createdAt"][:19]}
