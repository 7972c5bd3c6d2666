"""The session methods of later releases: branching without a transcript, and archiving."""

from ...core.registry import method
from ..messages import Json, RpcError
from ..rpc.call import MethodCall
from . import sessions


@method("session.branch_whole")
def branch_whole(call: MethodCall) -> Json:
    return _without_messages(sessions.branch(call))


@method("session.branch_stored")
def branch_stored(call: MethodCall) -> Json:
    """Branch a stored session, which need not be live."""
    parent = call.profile().sessions.get(call.text("parent_session_id", 4008))
    said = [row for row in parent.transcript if row["role"] in ("user", "assistant")] if parent else []
    if parent is None or not said:
        raise RpcError(4008, "nothing to branch: send a message first")
    params = call.params | {"messages": said, "title": parent.title or "branch"}
    return _without_messages(sessions.create(MethodCall(call.connection, call.method, params)))


@method("session.archive")
def archive(call: MethodCall) -> Json:
    """Takes a live or a stored id."""
    target = call.optional_text("session_id") or call.text("session_key", 4006)
    live = call.gateway.sessions.get(target)
    stored = live.stored if live else call.profile().sessions.get(target)
    if stored is None:
        raise RpcError(4001, "session not found")
    stored.archived = call.flag("archived", default=True)
    call.gateway.sessions_changed()
    return {"archived": stored.archived, "session_key": stored.id}


def _without_messages(result: Json) -> Json:
    return {key: value for key, value in result.items() if key != "messages"} | {"messages_omitted": True}
