"""Seeded defects of the gateway's methods and sessions."""

from collections.abc import Callable
from typing import Any

from ....contracts import SchemaProblem
from ...core.registry import defect
from ...gateway.messages import RpcError
from ...gateway.rpc import dispatch
from ...gateway.rpc.call import MethodCall

Inner = Callable[..., Any]


@defect("method-missing", of=dispatch.answer_call, found_by="native.method.exists")
async def method_missing(inner: Inner, call: MethodCall) -> Any:
    """`billing.charge` is not served."""
    if call.method == "billing.charge":
        raise RpcError(-32601, "unknown method")
    return await inner(call)


@defect("method-always-refuses", of="session.status", found_by="native.method.succeeds")
def method_always_refuses(_inner: Inner, _call: MethodCall) -> Any:
    """`session.status` finds no session, whichever it is given."""
    raise RpcError(4001, "session not found")


@defect("method-crashes", of="insights.get", found_by="native.no-crash")
def method_crashes(inner: Inner, call: MethodCall) -> Any:
    """`insights.get` crashes on `days: null`, which the catalog allows."""
    if call.params.get("days", 30) is None:
        raise RpcError(-32603, "internal error")
    return inner(call)


@defect("flags-crash-together", of="session.create", found_by="native.params.valid")
def flags_crash_together(inner: Inner, call: MethodCall) -> Any:
    """`session.create` crashes when both `hidden` and `room_plumbing` are given."""
    if call.params.keys() >= {"hidden", "room_plumbing"}:
        raise RpcError(-32603, "internal error")
    return inner(call)


@defect("flag-crashes", of="session.list", found_by="native.params.valid")
def flag_crashes(inner: Inner, call: MethodCall) -> Any:
    """`session.list` crashes whenever `include_hidden` is given."""
    if "include_hidden" in call.params:
        raise RpcError(-32603, "internal error")
    return inner(call)


@defect("null-refused", of="session.list", found_by="native.params.valid")
def null_refused(inner: Inner, call: MethodCall) -> Any:
    """`session.list` takes `limit: null` for invalid."""
    if call.params.get("limit", 1) is None:
        raise RpcError(-32602, "limit must be an integer")
    return inner(call)


@defect("result-field-mistyped", of="session.history", found_by="native.result.schema")
def result_field_mistyped(inner: Inner, call: MethodCall) -> Any:
    """The `count` of a history is a string."""
    result = inner(call)
    return result | {"count": str(result["count"])}


@defect("unknown-key-ignored-once", of=dispatch.check_keys, found_by="native.params.unknown-key")
def unknown_key_ignored_once(inner: Inner, call: MethodCall, problems: list[SchemaProblem]) -> None:
    """One method lets unknown keys through."""
    if call.method != "wake.status":
        inner(call, problems)


@defect("unknown-keys-ignored", of=dispatch.check_keys, found_by="native.params.unknown-key")
def unknown_keys_ignored(_inner: Inner, _call: MethodCall, _problems: list[SchemaProblem]) -> None:
    """Every method lets unknown keys through, as Hermes 0.19.0 does."""


@defect("required-param-optional", of=dispatch.check_values, found_by="native.params.required")
def required_param_optional(inner: Inner, call: MethodCall, problems: list[SchemaProblem]) -> None:
    """`projects.add_folder` does without its `path`."""
    inner(call, [p for p in problems if (call.method, p.keyword) != ("projects.add_folder", "required")])


@defect("mistyped-param-taken", of=dispatch.check_values, found_by="native.params.types")
def mistyped_param_taken(inner: Inner, call: MethodCall, problems: list[SchemaProblem]) -> None:
    """`terminal.resize` takes any `cols`."""
    inner(call, [p for p in problems if (call.method, p.field) != ("terminal.resize", "cols")])


@defect("unknown-session-has-history", of="session.history", found_by="native.session.unknown")
def unknown_session_has_history(inner: Inner, call: MethodCall) -> Any:
    """A session that does not exist has an empty history."""
    return inner(call) if call.optional_session() else {"count": 0, "messages": []}


@defect("resume-takes-live-id", of="session.resume", found_by="native.session.ids")
def resume_takes_live_id(inner: Inner, call: MethodCall) -> Any:
    """`session.resume` takes a live id for a stored one."""
    if session := call.optional_session():
        call.params = call.params | {"session_id": session.stored.id}
    return inner(call)


@defect("live-session-deleted", of="session.delete", found_by="native.session.delete-live")
def live_session_deleted(inner: Inner, call: MethodCall) -> Any:
    """A session is deleted under its clients."""
    if session := call.gateway.session_of(call.optional_text("session_id")):
        session.close()
    return inner(call)


@defect("unknown-profile-is-default", of="session.create", found_by="native.session.profile")
def unknown_profile_is_default(inner: Inner, call: MethodCall) -> Any:
    """A session for a profile that does not exist lands in the default one."""
    if call.gateway.home.find(call.optional_text("profile")) is None:
        call.params = call.params | {"profile": None}
    return inner(call)


@defect("undo-drops-one-message", of="session.undo", found_by="native.session.machine")
def undo_drops_one_message(inner: Inner, call: MethodCall) -> Any:
    """Undo drops the answer and leaves its prompt."""
    messages = call.session().stored.messages
    kept, result = messages[:-1], inner(call)
    messages[:] = kept
    return result


@defect("closed-session-stays-live", of="session.close", found_by="native.session.machine")
def closed_session_stays_live(_inner: Inner, call: MethodCall) -> Any:
    """`session.close` says that it has closed a session, and has not."""
    return {"closed": call.optional_session() is not None}


@defect("delete-keeps-session", of="session.delete", found_by="native.session.machine")
def delete_keeps_session(inner: Inner, call: MethodCall) -> Any:
    """A deleted session is still in the store."""
    stored, result = call.profile().sessions.get(call.optional_text("session_id")), inner(call)
    if stored:
        call.gateway.save(stored)
    return result


@defect("capabilities-incomplete", of="client.capabilities", found_by="gateway.capabilities")
def capabilities_incomplete(inner: Inner, call: MethodCall) -> Any:
    """The list of server requests lacks `sudo`."""
    return {"server_requests": [name for name in inner(call)["server_requests"] if name != "sudo"]}
