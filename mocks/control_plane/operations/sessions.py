"""Sessions and their actions."""

from ...core.registry import operation, rule
from ..call import OperationCall
from ..conversation import UNFINISHED, Conversation
from ..link import Frame, NativeError, invalid_reply
from ..problems import Problem, unsupported
from ..profile_runtime import ProfileRuntime
from ..stores import Document

_STATUS_AFTER = {
    "activate": "idle",
    "close": "closed",
    "interrupt": "interrupted",
    "compress": None,
    "undo": None,
}
_NOT_STORED = 4007


@operation("listSessions")
def list_sessions(call: OperationCall) -> Document:
    return call.page("session", profileId=ProfileRuntime.of(call).profile["id"])


@operation("getSession")
def get_session(call: OperationCall) -> Document:
    return Conversation.of(call).session


@operation("createSession")
async def create_session(call: OperationCall) -> Document:
    runtime, body = ProfileRuntime.of(call).ready(), call.fields()
    if body.get("environment") or body.get("toolBindingIds"):
        raise unsupported("session override", "Give the environment or the tools a profile of their own")
    method = "session.create"
    options = {
        native: body[key] for key, native in (("title", "title"), ("workingDirectory", "cwd")) if key in body
    }
    if "resumeNativeSessionId" in body:
        if options:
            raise Problem(422, "Invalid resume options", "A resumed session keeps its title and directory")
        method, options = "session.resume", {"session_id": body["resumeNativeSessionId"]}
    kept = {key: value for key, value in body.items() if key not in call.declared}
    native = await runtime.call(method, **call.native_params(method, options) | kept | options)
    shown = {key: value for key, value in native.items() if key != "title" or isinstance(value, str)}
    return await _with_tools(runtime, record(runtime, body | shown, native))


@rule
def record(runtime: ProfileRuntime, fields: Document, native: Frame) -> Document:
    """Store a session under its live id, or under a new one if another runtime has used that."""
    scope, live = runtime.scope, _live_fields(native)
    id, now = live["nativeSessionId"], scope.now()
    session = {**fields, **live, **runtime.ids, "id": id, "createdAt": now, "updatedAt": now}
    known = scope.peek("session", id)
    if known is None:
        return runtime.add("session", session)
    if (known["profileId"], known.get("stored_session_id")) == (
        session["profileId"],
        live.get("stored_session_id"),
    ):
        return scope.update("session", id, session | {"createdAt": known["createdAt"]})
    return runtime.add("session", session | {"id": scope.new_id("session")})


def _live_fields(native: Frame) -> Document:
    live_id = native.get("session_id")
    if not live_id or not isinstance(live_id, str):
        raise invalid_reply("Hermes gave no session id")
    stored_id = native.get("stored_session_id") or native.get("session_key") or native.get("resumed")
    fields = {"nativeSessionId": live_id, "status": "idle"}
    return fields | ({"stored_session_id": stored_id} if stored_id else {})


def _stored_id(session: Document) -> str:
    return session.get("stored_session_id") or session["nativeSessionId"]


async def _with_tools(runtime: ProfileRuntime, session: Document) -> Document:
    if runtime.bindings():
        await Conversation(runtime, session["id"]).reload_tools()
    return session


@operation("actOnSession")
async def act_on_session(call: OperationCall) -> Document:
    conversation, action = Conversation.of(call), call.body.get("type")
    runtime = conversation.runtime.ready()
    if action == "branch":
        if "fromTurnId" in call.body:
            raise unsupported("branch boundary", "A branch copies the whole session")
        native = await conversation.call("session.branch")
        copied = {key: value for key, value in conversation.session.items() if key[:1] != "_"}
        session = await _with_tools(runtime, record(runtime, copied, native))
    elif action == "resume":
        native = await runtime.call("session.resume", session_id=_stored_id(conversation.session))
        changes = _live_fields(native) | {"updatedAt": call.now(), "_promptedWith": []}
        session = await _with_tools(runtime, conversation.update(changes))
    elif action in _STATUS_AFTER:
        native = await (
            _halt(conversation, action)
            if action in ("close", "interrupt")
            else conversation.call(f"session.{action}")
        )
        status = {"status": _STATUS_AFTER[action]} if _STATUS_AFTER[action] else {}
        session = conversation.update(status | {"updatedAt": call.now()})
    else:
        raise Problem(
            422, "Invalid session action", f"Use branch, resume or one of: {', '.join(_STATUS_AFTER)}"
        )
    return session | {"nativeActionResult": native}


async def _halt(conversation: Conversation, action: str) -> Frame:
    """Hermes drops waiting prompts on an interrupt, and says nothing more of a closed session."""
    async with conversation.lock():
        await conversation.catch_up()
        native = await conversation.call(f"session.{action}")
        conversation.stop_turns(*(UNFINISHED if action == "close" else ("queued",)))
    return native


@operation("deleteSession")
async def delete_session(call: OperationCall) -> None:
    conversation = Conversation.of(call)
    try:
        await conversation.runtime.ready().call("session.delete", session_id=_stored_id(conversation.session))
    except NativeError as error:
        if not is_gone(conversation, error):
            raise
    with call.store.transaction():
        call.delete_all("turn", sessionId=conversation.id)
        call.delete("session", conversation.id)


@rule
def is_gone(conversation: Conversation, error: NativeError) -> bool:
    """Return whether an error means that no session is stored. Hermes stores one at its first prompt."""
    return error.code == _NOT_STORED
