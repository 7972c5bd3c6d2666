"""Seeded defects of profiles and sessions."""

from ...control_plane.call import OperationCall
from ...control_plane.documents import without
from ...control_plane.link import Frame
from ...control_plane.operations import profiles, sessions
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Document
from ...core.registry import Handler, defect
from .tampering import Send, on_native


@on_native("cli.exec", "profile-config-dropped", "profiles.create.applied")
async def skip_settings(send: Send, params: Frame) -> Frame:
    """A profile's `config` is stored, and never set on the runtime."""
    return {"result": {"blocked": False, "code": 0}} if "set" in params["argv"] else await send(params)


@on_native("profiles.create", "profile-false-options-dropped", "profiles.create.cloned")
async def drop_false(send: Send, params: Frame) -> Frame:
    """Options that are false, such as `mirrorCredentials`, are left out, so their default applies."""
    return await send({key: value for key, value in params.items() if value})


@on_native("profiles.create", "profile-refusal-swallowed", "profiles.create.refused")
async def record_anyway(send: Send, params: Frame) -> Frame:
    """A profile that the runtime refuses is recorded all the same."""
    return {"result": (await send(params)).get("result", {"path": "/"})}


@defect("default-profile-twice", of=profiles.require_new_default, found_by="profiles.default.unique")
def allow_another_default(inner: Handler, *_: object) -> None:
    """Each request for a profile named `default` adds a record."""


@on_native("profiles.configure", "profile-patch-skips-empty", "profiles.update.applied")
async def drop_empty(send: Send, params: Frame) -> Frame:
    """An empty text in a patch does not reach the runtime."""
    return await send({key: value or None for key, value in params.items()})


@on_native("profiles.configure", "profile-patch-error-swallowed", "profiles.update.refused")
async def call_it_applied(send: Send, params: Frame) -> Frame:
    """A patch that the runtime refuses is stored."""
    await send(params)
    return {"result": {"ok": True}}


@defect("profile-delete-record-only", of=profiles.delete_natively, found_by="profiles.delete.native")
async def keep_native_profile(inner: Handler, runtime: ProfileRuntime) -> None:
    """A deleted profile stays on the runtime."""


@defect("profile-delete-failure-ignored", of=profiles.is_deleted, found_by="profiles.delete.failed")
async def trust_any_exit(inner: Handler, runtime: ProfileRuntime, result: Frame) -> bool:
    """A profile's record goes although the runtime kept the profile."""
    return True


@on_native("session.create", "session-directory-dropped", "sessions.create.applied")
async def drop_directory(send: Send, params: Frame) -> Frame:
    """`workingDirectory` does not reach the runtime."""
    return await send(without(params, "cwd"))


@defect("session-body-chooses-profile", of="createSession", found_by="sessions.create.confined")
async def obey_profile_key(inner: Handler, call: OperationCall) -> Document:
    """A `profile` key in the body is passed to the runtime in place of the path's."""
    if "profile" not in call.body:
        return await inner(call)
    runtime = ProfileRuntime.of(call)
    return sessions.record(
        runtime, {}, await runtime.link.call("session.create", profile=call.body["profile"])
    )


@defect("action-body-chooses-session", of="actOnSession", found_by="sessions.actions.confined")
async def obey_session_key(inner: Handler, call: OperationCall) -> Document:
    """A `session_id` key in an action is passed to the runtime."""
    if "session_id" in call.body:
        await ProfileRuntime.of(call).call(f"session.{call.body['type']}", session_id=call.body["session_id"])
    return await inner(call)


@defect("sessions-listed-by-instance", of="listSessions", found_by="sessions.list.confined")
def list_whole_instance(inner: Handler, call: OperationCall) -> Document:
    """A profile lists every session of its instance."""
    return call.page("session", instanceId=ProfileRuntime.of(call).instance["id"])


@on_native("session.close", "session-close-record-only", "sessions.close-and-resume")
async def leave_open(send: Send, params: Frame) -> Frame:
    """A closed session stays live on the runtime."""
    return {"result": {"closed": True}}


@defect("session-resume-starts-anew", of="createSession", found_by="sessions.resume.by-native-id")
async def ignore_native_id(inner: Handler, call: OperationCall) -> Document:
    """`resumeNativeSessionId` is ignored."""
    call.body = without(call.body, "resumeNativeSessionId")
    return await inner(call)


@defect("branch-answers-original", of="actOnSession", found_by="sessions.branch")
async def answer_original(inner: Handler, call: OperationCall) -> Document:
    """`branch` answers the original session."""
    return await inner(call) | {"id": call.path["sessionId"]}


@on_native("session.branch", "branch-shares-native-session", "sessions.branch.apart")
async def share_conversation(send: Send, params: Frame) -> Frame:
    """A branch is a second record of the same native session."""
    reply = await send(params)
    return {"result": reply["result"] | {"session_id": params["session_id"]}} if "result" in reply else reply


@on_native("session.undo", "session-undo-does-nothing", "sessions.actions.applied")
async def skip_undo(send: Send, params: Frame) -> Frame:
    """`undo` succeeds and is not carried out."""
    return {"result": {"removed": 2}}


@on_native("session.close", "session-close-error-swallowed", "sessions.actions.refused")
async def call_it_closed(send: Send, params: Frame) -> Frame:
    """A session is shown as closed although the runtime failed to close it."""
    await send(params)
    return {"result": {"closed": True}}


@on_native("session.delete", "session-delete-record-only", "sessions.delete.native")
async def keep_conversation(send: Send, params: Frame) -> Frame:
    """A deleted session's conversation stays on the runtime."""
    return {"result": {"deleted": params["session_id"]}}
