"""Seeded defects in what the control plane stores and shows: writes, deletes, lists, keys and secrets."""

import asyncio
from collections.abc import Callable
from typing import Any

from ....contracts import Operation
from ...control_plane import idempotency, records, runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.operations import instances, pools
from ...control_plane.stores import Document, Principal, Remembered, RequestKey
from ...core import validation
from ...core.environment import Environment
from ...core.messages import Problem, Response
from ...core.registry import Handler, defect, resolved


@defect("optional-field-dropped", of="createToolBundle", found_by="http.read-back")
def drop_timeout(inner: Handler, call: OperationCall) -> Any:
    """A callback's `timeoutSeconds` is accepted and not stored."""
    call.body.get("callback", {}).pop("timeoutSeconds", None)
    return inner(call)


@defect("patch-not-stored", of="updateProfile", found_by="http.read-back")
async def only_echo(inner: Handler, call: OperationCall) -> Document:
    """A patch shows in its reply and is not stored."""
    return call.get("profile", call.path["profileId"]) | call.body


@defect("patch-replaces-runtime", of=instances.patched_runtime, found_by="http.patch-merges")
def shallow_merge(inner: Handler, call: OperationCall, instance: Document, patch: Document) -> Document:
    """A patch of `runtime` drops the settings that it does not repeat."""
    return inner(call, instance | {"_runtime": {"kind": instance["_runtime"]["kind"]}}, patch)


@defect("null-ignored", of=validation.check_body, found_by="http.patch-null")
def allow_null_labels(inner: Handler, env: Environment, operation: Operation, body: Any) -> None:
    """A null label in a patch is accepted, and changes nothing."""
    if operation.id == "updateInstance" and isinstance(body, dict) and isinstance(body.get("labels"), dict):
        body["labels"] = {name: value for name, value in body["labels"].items() if value is not None}
    inner(env, operation, body)


@defect("put-merges", of=records.replace_record, found_by="http.put-replaces")
def keep_description(inner: Handler, scope: Scope, kind: str, id: str, fields: Document) -> Document:
    """A PUT keeps a description that it leaves out."""
    old = scope.get(kind, id)
    return inner(scope, kind, id, {name: old[name] for name in ["description"] if name in old} | fields)


@defect("delete-does-nothing", of=records.delete_record, found_by="http.deleted-is-gone")
def keep_record(inner: Handler, scope: Scope, kind: str, id: str) -> None:
    """Deleting an MCP server answers 204 and keeps it."""
    if kind != "mcp_server":
        inner(scope, kind, id)


@defect("wrong-parent-shown", of="getTurn", found_by="http.identity")
async def other_session(inner: Handler, call: OperationCall) -> Document:
    """A turn names its own id as its session."""
    turn = await inner(call)
    return turn | {"sessionId": turn["id"]}


@defect("refused-patch-stored", of=pools.check_sizes, found_by="http.refusal.no-effect")
def store_then_check(inner: Handler, scope: Scope, pool: Document) -> None:
    """A pool's sizes are checked after they are stored."""
    try:
        inner(scope, pool)
    except Problem:
        if "id" in pool and scope.peek("pool", pool["id"]):
            scope.update("pool", pool["id"], {"maximumSize": pool["maximumSize"], "strategy": "random"})
        raise


@defect("refused-lease-held", of="acquireInstanceLease", found_by="http.refusal.no-effect")
async def leak_member(inner: Handler, call: OperationCall) -> Any:
    """A lease that fails at its profile keeps its member."""
    try:
        return await inner(call)
    except Problem:
        if call.body.pop("profile", None):
            await inner(call)
        raise


@defect("password-echoed", of=runtimes.shown_runtime, found_by="http.secrets.echo")
def show_password(inner: Handler, scope: Scope, runtime: Document) -> Document:
    """A runtime's token is withheld, and its password is not."""
    shown, password = inner(scope, runtime), runtime.get("authorization", {}).get("password")
    return shown | {"authorization": shown["authorization"] | {"password": password}} if password else shown


@defect("list-always-empty", of="listMcpServers", found_by="http.lists.contents")
def empty(inner: Handler, call: OperationCall) -> Document:
    """One list is always empty."""
    return {"items": []}


@defect("sessions-of-all-profiles", of=OperationCall.page, found_by="http.lists.contents")
def whole_instance(inner: Handler, call: OperationCall, kind: str, **where: str) -> Document:
    """A profile lists the sessions of its whole instance."""
    return inner(call, kind, **{name: value for name, value in where.items() if name != "profileId"})


@defect("pool-filter-ignored", of=OperationCall.filters, found_by="http.lists.filters")
def no_pool_filter(inner: Handler, call: OperationCall, *names: str) -> dict[str, str]:
    """The `poolId` filter is ignored."""
    return inner(call, *(name for name in names if name != "poolId"))


@defect("pages-overlap", of=OperationCall.page_bounds, found_by="http.lists.paging")
def inclusive_cursor(inner: Handler, call: OperationCall) -> tuple[int | None, int | None]:
    """A page begins with the last item of the one before."""
    after, limit = inner(call)
    return after and after - 1, limit


@defect("cursor-missing", of=OperationCall.page, found_by="http.lists.paging")
def first_page_only(inner: Handler, call: OperationCall, kind: str, **where: str) -> Document:
    """A full page has no `nextCursor`."""
    return inner(call, kind, **where) | {"nextCursor": None}


@defect("key-ignored", of=idempotency.key_of, found_by="http.idempotency.replay")
def no_key_for_recipes(inner: Handler, call: OperationCall) -> RequestKey | None:
    """One operation takes an Idempotency-Key and ignores it."""
    return None if call.operation.id == "createImageRecipe" else inner(call)


@defect("key-reserved-late", of=idempotency.run_once, found_by="http.idempotency.concurrent")
async def check_then_act(
    inner: Handler, call: OperationCall, key: RequestKey, work: Callable[[], Any]
) -> Response:
    """A key is recorded only once its work is done, so requests that overlap all run."""
    if call.store.reserve_key(key, idempotency.fingerprint(call)):
        return await inner(call, key, work)
    call.store.release_key(key)
    await asyncio.sleep(0.05)
    response = await resolved(work())
    await inner(call, key, lambda: response)
    return response


@defect("key-reuse-unnoticed", of=idempotency.fingerprint, found_by="http.idempotency.conflict")
def path_only(inner: Handler, call: OperationCall) -> str:
    """A different body under a used key gets the first result."""
    return call.request.path


@defect("keys-shared-by-owners", of=idempotency.key_of, found_by="http.idempotency.private")
def global_keys(inner: Handler, call: OperationCall) -> RequestKey | None:
    """Keys are not private to a principal."""
    key = inner(call)
    return key and RequestKey(key[0], key[1], Principal("", ""))


@defect("refusal-replayed-as-success", of=idempotency.replay, found_by="http.idempotency.refusal")
def replay_ok(inner: Handler, call: OperationCall, first: Remembered, request_hash: str) -> Response:
    """A replay has the operation's success status, whatever the first answer was."""
    response = inner(call, first, request_hash)
    response.status = call.operation.success_statuses[0]
    return response


@defect("optional-key-crashes", of=idempotency.key_of, found_by="http.idempotency.optional")
def assume_key(inner: Handler, call: OperationCall) -> RequestKey | None:
    """A turn without an Idempotency-Key gives 500."""
    if call.operation.id == "submitTurn" and not inner(call):
        raise Problem(500, "Internal server error")
    return inner(call)
