"""What Hermes 0.21.5 adds to the events and the history of a turn."""

from collections.abc import Callable

from ...gateway.home.stored import ToolRow
from ...gateway.live.session import Session, emit_event
from ...gateway.messages import Json
from . import departure

Emit = Callable[[Session, str, Json | None], None]


@departure("turn-receipts", of=emit_event, suite="none")
def turn_receipts(inner: Emit, session: Session, kind: str, payload: Json | None) -> None:
    """`message.complete` names the turn's stored rows, and the row of a failed model call is marked."""
    if kind == "message.complete" and payload and (rows := _rows_of_turn(session)):
        ids = [row.row_id if isinstance(row, ToolRow) else row["row_id"] for row in rows]
        receipt = {"row_ids": ids, "user_row_id": ids[0], "complete": False}
        if payload.get("status") == "complete":
            is_alone = sum(row["role"] == "user" for row in rows) == 1
            receipt |= {"final_assistant_row_id": ids[-1], "complete": is_alone}
        elif payload.get("error_surface", {}).get("code", "truncated") != "truncated":
            rows[-1]["display_kind"] = "failed_turn"
        payload = payload | {"persisted_turn": receipt}
    inner(session, kind, payload)


def _rows_of_turn(session: Session) -> list[Json]:
    """Return the rows from the running turn's prompt on."""
    messages, prompt = session.stored.messages, session.turn and session.turn.prompt
    for index in reversed(range(len(messages))):
        if messages[index]["role"] == "user" and messages[index]["text"] == prompt:
            return messages[index:]
    return []


@departure("tool-labels", of=emit_event, suite="none")
def tool_labels(inner: Emit, session: Session, kind: str, payload: Json | None) -> None:
    """The events of a call to an MCP tool have a label for its server and action."""
    if kind in ("tool.start", "tool.complete") and payload:
        name = payload.get("name", "")
        name = str(payload.get("args", {}).get("name") if name == "tool_call" else name)
        if name.startswith("mcp__"):
            server, _, tool = name.removeprefix("mcp__").partition("__")
            app, action = server.replace("_", " ").title(), tool.replace("_", " ")
            label = {"kind": "mcp", "app": app, "action": action, "name": name, "text": f"{app} · {action}"}
            payload = payload | {"labels": [label | {"emoji": "🔌", "preview": ""}]}
    inner(session, kind, payload)
