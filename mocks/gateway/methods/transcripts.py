"""Reading and rewriting what a session has said, and importing another agent's conversation."""

from dataclasses import dataclass

from ...core.generated import generated_result
from ...core.registry import method
from ...script import tokens
from ..live.session import CONTEXT_LENGTH, Session
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

KEPT_TURNS = 2  # what compression leaves word for word
SYSTEM_TOKENS = 1600

# The conversation that another agent has left behind the id that `session.foreign.list` gives.
FOREIGN_TITLE = "Rename a module"
FOREIGN_MESSAGES = [
    {"role": "user", "content": "Rename utils.py to text.py."},
    {"role": "assistant", "content": "Renamed it, and updated three imports."},
]


@dataclass
class ImportedSession:
    """Where a profile has stored the foreign conversation."""

    stored_id: str | None = None


@method("session.history")
def history(call: MethodCall) -> Json:
    """`count` includes the rows that `messages` leaves out."""
    stored = call.session().stored
    return {"count": len(stored.messages), "messages": stored.transcript}


@method("session.undo")
def undo(call: MethodCall) -> Json:
    session = call.session()
    session.require_idle()
    messages, turns = session.stored.messages, session.stored.user_turns
    removed = len(messages) - turns[-1] if turns else 0
    del messages[len(messages) - removed :]
    return {"removed": removed}


@method("session.compress")
def compress(call: MethodCall) -> Json:
    call.profile()
    session = call.session()
    session.require_idle()
    stored, turns = session.stored, session.stored.user_turns
    before, tokens_before = len(stored.messages), _conversation_tokens(session)
    if len(turns) > KEPT_TURNS:
        start = turns[-KEPT_TURNS]
        kept, stored.messages = stored.messages[start:], []
        stored.add("assistant", f"[Summary of {start} earlier messages]", call.env.clock.now())
        stored.messages += kept
        session.spent["compressions"] += 1
    after = len(stored.messages)
    session.announce()
    session.emit("status.update", {"kind": "status", "text": "ready"})
    return {
        "status": "compressed",
        "removed": before - after,
        "before_messages": before,
        "after_messages": after,
        "before_tokens": tokens_before,
        "after_tokens": _conversation_tokens(session),
        "summary": {"noop": before == after, "aborted": False, "headline": f"{before} to {after} messages"},
        "usage": session.usage(),
        "info": session.info(),
        "messages": stored.transcript,
    }


@method("session.usage")
def usage(call: MethodCall) -> Json:
    return call.session().usage()


@method("session.context_breakdown")
def context_breakdown(call: MethodCall) -> Json:
    session = call.session()
    parts = {"system_prompt": SYSTEM_TOKENS, "conversation": _conversation_tokens(session)}
    used = sum(parts.values())
    return {
        "categories": [
            {"id": name, "label": name.replace("_", " ").capitalize(), "color": "gray", "tokens": count}
            for name, count in parts.items()
        ],
        "context_max": CONTEXT_LENGTH,
        "context_used": used,
        "context_percent": min(100, round(100 * used / CONTEXT_LENGTH)),
        "context_source": "local_estimate",
        "context_estimated": True,
        "estimated_total": used,
        "model": session.model,
        "context_files": [],
    }


@method("session.status")
def status(call: MethodCall) -> Json:
    session = call.session()
    fields = {
        "Session ID": session.stored.id,
        "Path": session.profile.path,
        "Title": session.stored.title,
        "Model": f"{session.model} ({session.provider})",
        "Tokens": session.usage()["total"],
        "Agent Running": "Yes" if session.running else "No",
    }
    lines = [f"{label}: {value}" for label, value in fields.items() if value != ""]
    return {"output": "\n".join(["Hermes TUI Status", "", *lines])}


@method("session.foreign.preview")
def preview_foreign(call: MethodCall) -> Json:
    return {
        "already_imported": _imported(call).stored_id,
        "messages": FOREIGN_MESSAGES,
        "total": len(FOREIGN_MESSAGES),
        "truncated": False,
    }


@method("session.foreign.import")
def import_foreign(call: MethodCall) -> Json:
    imported = _imported(call)
    if imported.stored_id:
        return {"session_id": imported.stored_id, "already_imported": True}
    stored = call.gateway.new_stored(call.profile())
    stored.title, imported.stored_id = FOREIGN_TITLE, stored.id
    for message in FOREIGN_MESSAGES:
        stored.add(message["role"], message["content"], stored.started_at)
    call.gateway.save(stored)
    return {"session_id": stored.id, "already_imported": False}


def _imported(call: MethodCall) -> ImportedSession:
    listed = generated_result(call.env, call.env.contracts.methods["session.foreign.list"])
    if call.params.get("id") not in [row["id"] for row in listed["sessions"]]:
        raise RpcError(-32602, "id names no foreign session; session.foreign.list gives the ids")
    profile = call.profile()
    imported = profile.part(ImportedSession)
    if imported.stored_id not in profile.sessions:
        imported.stored_id = None
    return imported


def _conversation_tokens(session: Session) -> int:
    return sum(tokens(row.get("text", "")) for row in session.stored.messages)
