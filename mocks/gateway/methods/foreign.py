"""`session.foreign.*`: importing the conversations that other agents have left on the host."""

from dataclasses import dataclass, field

from ...core.registry import method, rule
from ..messages import Json, RpcError
from ..rpc.answers import PLAIN_ANSWERS, Answer
from ..rpc.call import MethodCall


@dataclass
class ImportedSession:
    """The stored ids of the conversations that a profile has imported, by foreign id."""

    stored_ids: dict[str, str] = field(default_factory=dict)


@rule
def foreign_conversations(call: MethodCall) -> list[tuple[Json, list[Json]]]:
    """The listed row and the messages of each conversation. A fresh host has none."""
    return []


def _list_foreign(call: MethodCall) -> Json:
    rows = [
        row for row, _ in foreign_conversations(call) if call.optional_text("source") in ("", row["source"])
    ]
    return {"sessions": rows, "next_offset": None, "host": "localhost", "unreadable": 0}


@method("session.foreign.preview")
def preview(call: MethodCall) -> Json:
    _, messages, stored_id = _conversation(call)
    return {"already_imported": stored_id, "messages": messages, "total": len(messages), "truncated": False}


@method("session.foreign.import")
def import_foreign(call: MethodCall) -> Json:
    row, messages, stored_id = _conversation(call)
    if stored_id:
        return {"session_id": stored_id, "already_imported": True}
    stored = call.gateway.new_stored(call.profile())
    stored.title = row["title"]
    for message in messages:
        stored.add(message["role"], message["content"], stored.started_at)
    call.gateway.save(stored)
    call.profile().part(ImportedSession).stored_ids[row["id"]] = stored.id
    return {"session_id": stored.id, "already_imported": False}


def _conversation(call: MethodCall) -> tuple[Json, list[Json], str | None]:
    """The row and messages that `id` names, and the stored id of their copy if there is one."""
    if (profile := call.gateway.home.find(call.params.get("profile"))) is None:
        raise RpcError(-32000, "this gateway has no such profile")
    for row, messages in foreign_conversations(call):
        if row["id"] == call.params.get("id"):
            stored_id = profile.part(ImportedSession).stored_ids.get(row["id"])
            return row, messages, stored_id if stored_id in profile.sessions else None
    raise RpcError(-32602, "id names no foreign session; session.foreign.list gives the ids")


PLAIN_ANSWERS["session.foreign.list"] = Answer(_list_foreign)
