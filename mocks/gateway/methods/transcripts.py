"""Reading and rewriting what a session has said."""

from ...core.registry import method
from ...script import tokens
from ..live.session import SYSTEM_TOKENS, context_fields
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

KEPT_TURNS = 2  # what compression leaves word for word
DAY = 86_400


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
    session.has_agent = True
    stored, turns = session.stored, session.stored.user_turns
    before, tokens_before = len(stored.messages), stored.tokens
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
        "after_tokens": stored.tokens,
        "summary": {
            "noop": before == after,
            **dict.fromkeys(("aborted", "refused_would_grow", "fallback_used"), False),
            "headline": f"{before} to {after} messages",
            "token_line": f"About {tokens_before} to {stored.tokens} tokens",
            "note": None,
        },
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
    parts = {"system_prompt": SYSTEM_TOKENS, "conversation": session.stored.tokens}
    used, soul = sum(parts.values()), session.profile.soul
    soul_file = {
        "label": "SOUL.md",
        "path": f"{session.profile.path}/SOUL.md",
        "loaded": True,
        "status": "loaded",
    }
    return {
        "categories": [
            {"id": name, "label": name.replace("_", " ").capitalize(), "color": "gray", "tokens": count}
            for name, count in parts.items()
        ],
        **context_fields(used, estimated=True),
        "estimated_total": used,
        "model": session.model,
        "context_files": [soul_file | {"chars": len(soul), "est_tokens": tokens(soul)}],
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


@method("insights.get")
def insights(call: MethodCall) -> Json:
    days = call.number("days", 30)
    since = call.env.clock.now() - days * DAY
    recent = [stored for stored in call.profile().sessions.values() if stored.started_at >= since]
    return {"days": days, "sessions": len(recent), "messages": sum(len(stored.messages) for stored in recent)}


@method("message.react")
def react(call: MethodCall) -> Json:
    """An author has one reaction to a message. The same emoji again, or none, takes it away."""
    rows, row_id = call.session().stored.messages, call.params.get("row_id")
    key, wanted = ("role", call.text("newest_role", 4023)) if row_id is None else ("row_id", row_id)
    row = next((row for row in reversed(rows) if "row_id" in row and row[key] == wanted), None)
    if row is None:
        raise RpcError(4040, "this session has no such message")
    author, emoji = call.optional_text("author") or "user", call.optional_text("emoji")
    before = row.pop("display_metadata", {}).get("reactions", [])
    reactions = [reaction for reaction in before if reaction["author"] != author]
    if emoji and all((reaction["author"], reaction["emoji"]) != (author, emoji) for reaction in before):
        reactions.append({"emoji": emoji, "author": author, "at": call.env.clock.now()})
    if reactions:
        row["display_metadata"] = {"reactions": reactions}
    return {"row_id": row["row_id"], "reactions": reactions}
