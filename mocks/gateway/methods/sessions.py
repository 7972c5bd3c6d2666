"""Opening, finding and closing sessions, live and stored."""

import posixpath
from operator import attrgetter

from ...core.registry import method
from ..home.stored import MAX_TITLE, StoredSession, by_title
from ..live.session import Session
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

SETTINGS = ("model", "provider", "reasoning_effort")


@method("session.create")
def create(call: MethodCall) -> Json:
    gateway, profile = call.gateway, call.profile()
    stored = gateway.new_stored(profile, call.optional_text("cwd"), call.optional_text("source"))
    stored.title, stored.hidden = call.optional_text("title"), call.flag("hidden")
    stored.seed(call.params.get("messages"))
    if stored.messages:
        gateway.save(stored)
    session = _open(call, stored)
    session.settings = {key: value for key in SETTINGS if (value := call.optional_text(key))}
    if call.params.get("fast") is not None:
        session.settings["fast"] = call.flag("fast")
    return _opened(session) | {"stored_session_id": stored.id, "info": session.lazy_info()}


@method("session.resume")
def resume(call: MethodCall) -> Json:
    """Takes a stored id or a title. A session that is still live keeps its live id."""
    target, profile = call.text("session_id", 4006), call.profile()
    stored = profile.sessions.get(target) or by_title(profile, target)
    live = call.gateway.session_of(stored.id if stored else target)
    if live and live.profile is profile:
        unsaved = {} if stored else {"stored_session_id": target}
        return _attach(call, live) | {"resumed": live.stored.id, **unsaved}
    if stored is None:
        raise RpcError(4007, "session not found")
    session = _open(call, stored, lazy=call.flag("lazy"))
    session.source = call.optional_text("source") or stored.source
    return _attach(call, session) | {"resumed": stored.id, "inflight": None, "info": session.lazy_info()}


@method("session.activate")
def activate(call: MethodCall) -> Json:
    return _attach(call, call.session())


@method("session.branch")
def branch(call: MethodCall) -> Json:
    gateway, live, count = call.gateway, call.session(), call.params.get("count")
    parent = live.stored
    said = [row for row in parent.messages if row["role"] in ("user", "assistant") and row["text"].strip()]
    if not said:
        raise RpcError(4008, "nothing to branch: send a message first")
    stored = gateway.new_stored(parent.profile, parent.cwd, live.source)
    stored.parent_id = parent.id
    stored.seed(said[:count] if isinstance(count, int) and count > 0 else said)
    try:
        stored.rename(call.optional_text("name") or stored.free_title(parent.title or "branch"))
    except RpcError as taken:
        raise RpcError(5008, f"branch failed: {taken.message}") from None
    gateway.save(stored)
    session = gateway.open_session(stored, call.connection)
    session.announce()
    lineage = {"stored_session_id": stored.id, "title": stored.title, "parent": parent.id}
    return _opened(session) | lineage | {"info": session.info()}


@method("session.close")
def close(call: MethodCall) -> Json:
    if session := call.optional_session():
        session.close()
    return {"closed": session is not None}


@method("session.delete")
def delete(call: MethodCall) -> Json:
    target = call.text("session_id", 4006)
    if call.gateway.session_of(target):
        raise RpcError(4023, "cannot delete an active session")
    _stored(call, target, 4007).delete()
    call.gateway.sessions_changed()
    return {"deleted": target}


@method("session.list")
def list_stored(call: MethodCall) -> Json:
    if title := call.optional_text("title"):
        found = by_title(call.profile(), title)
        return {"sessions": [found.summary() | {"resolved_id": found.id}] if found else []}
    newest = _newest_first(call, call.flag("include_hidden"))
    try:
        limit = int(call.params.get("limit") or 200)
    except (TypeError, ValueError):
        raise RpcError(5006, "limit must be an integer") from None
    return {"sessions": [stored.summary() for stored in newest[:limit]]}


@method("session.most_recent")
def most_recent(call: MethodCall) -> Json:
    for stored in _newest_first(call, hidden_too=False):
        summary = stored.summary()
        return {"session_id": stored.id} | {key: summary[key] for key in ("title", "started_at", "source")}
    return {"session_id": None}


@method("session.active_list")
def list_live(call: MethodCall) -> Json:
    current = call.optional_text("current_session_id")
    return {"sessions": [_live_row(session, current) for session in call.gateway.sessions.values()]}


@method("session.title")
def title(call: MethodCall) -> Json:
    session = call.session()
    stored = session.stored
    if "title" not in call.params:
        result = {"title": stored.title, "session_key": stored.id}
    else:
        wanted = " ".join(call.text("title", 4021).split())
        if len(wanted) > MAX_TITLE:
            raise RpcError(4022, f"Title too long ({len(wanted)} chars, max {MAX_TITLE})")
        stored.rename(wanted)
        call.gateway.save(stored)
        result = {"title": wanted, "pending": False}
    session.announce()
    return result


@method("session.set_hidden")
def set_hidden(call: MethodCall) -> Json:
    """Takes a live or a stored id."""
    live = call.optional_session()
    stored = live.stored if live else _stored(call, call.optional_text("session_id"), 4001)
    stored.hidden = call.flag("hidden", default=True)
    call.gateway.sessions_changed()
    return {"hidden": stored.hidden, "session_key": stored.id}


@method("session.cwd.set")
def set_directory(call: MethodCall) -> Json:
    session = call.session()
    session.require_idle()
    session.stored.cwd = _directory(call)
    session.announce()
    return session.info()


@method("session.workspace.move")
def move_workspace(call: MethodCall) -> Json:
    target, directory = call.text("session_key", 4007), _directory(call)
    live = call.gateway.session_of(target)
    (live.stored if live else _stored(call, target, 4007)).cwd = directory
    if live:
        live.announce()
    return {"cwd": directory, "branch": "", "git_repo_root": ""}


def _directory(call: MethodCall) -> str:
    """The mock has no files: every absolute path exists, as do the home and working directories."""
    path = call.text("cwd", 4016)
    if path in (".", "~"):
        return call.gateway.home.default.path
    if not path.startswith("/"):
        raise RpcError(4017, f"working directory does not exist: {path[:200]}")
    return posixpath.normpath(path)


def _stored(call: MethodCall, stored_id: str, code: int) -> StoredSession:
    stored = call.profile().sessions.get(stored_id)
    if stored is None:
        raise RpcError(code, "session not found")
    return stored


def _newest_first(call: MethodCall, hidden_too: bool) -> list[StoredSession]:
    current = [stored for stored in call.profile().sessions.values() if not stored.archived]
    shown = [stored for stored in current if hidden_too or not stored.hidden]
    return sorted(shown, key=attrgetter("last_active"))[::-1]


def _open(call: MethodCall, stored: StoredSession, *, lazy: bool = False) -> Session:
    session = call.gateway.open_session(stored, call.connection)
    session.close_on_disconnect = call.flag("close_on_disconnect")
    session.has_agent = not lazy
    if not lazy:
        session.build_agent(remote=call.connection.transport != "local")
    return session


def _opened(session: Session, omit: bool = False) -> Json:
    """Without the messages, Hermes counts the stored rows, hidden ones too."""
    messages = [] if omit else session.stored.transcript
    count = len(session.stored.messages if omit else messages)
    return {"session_id": session.id, "message_count": count, "messages": messages}


def _attach(call: MethodCall, session: Session) -> Json:
    """Attach the caller, and tell it what is going on. Open requests are listed, not sent again."""
    session.attach(call.connection)
    omit, turn = call.flag("omit_messages"), session.turn or session.failed_turn
    waiting = call.gateway.requests.of(session)
    ongoing = {
        "inflight": turn and turn.inflight(),
        "queued": session.queued and {"user": session.queued},
        "pending_approval": next(
            (request.params for request in waiting if request.method == "approval"), None
        ),
        "open_requests": [request.entry() for request in waiting],
    }
    return {
        **_opened(session, omit),
        "messages_omitted": omit,
        "session_key": session.stored.id,
        "info": session.info(),
        "running": session.running,
        "turn_started_at": turn and turn.started_at,
        "started_at": session.started_at,
        "status": session.status,
        **{key: value for key, value in ongoing.items() if value},
    }


def _live_row(session: Session, current: str) -> Json:
    stored = session.stored
    return {
        "id": session.id,
        "current": session.id == current,
        "session_key": stored.id,
        "title": stored.title,
        "model": session.model,
        "status": session.status,
        "preview": stored.activity()["preview"],
        "message_count": len(stored.messages),
        "started_at": session.started_at,
        "last_active": session.last_active,
    }
