"""Importing another agent's conversation: a step of the family of a profile's sessions."""

from ....engine.check import Unsupported
from .family import StateModel
from .patterns import equal_to, of_length

_PREVIEWED = 40  # messages


async def import_conversation(model: StateModel) -> None:
    """A preview shows what an import stores, once, in one profile. The copy is deleted again."""
    if not (rows := (await model.call("session.foreign.list", {})).need().rows("sessions")):
        raise Unsupported("the host has no other agent's transcript")
    named = {"id": rows[0].get("id")}
    preview = await model.call("session.foreign.preview", named)
    total = preview.need()["total"]
    model.expect(preview, {"already_imported": None, "messages": of_length(min(total, _PREVIEWED))})
    if total > _PREVIEWED or len(str(preview["messages"])) < 8000:  # or else a long message may be cut
        model.expect(preview, {"truncated": total > _PREVIEWED})
    made = await model.write("session.foreign.import", named, {"already_imported": False})
    copy = {"session_id": made["session_id"]}
    await model.write("session.foreign.import", named, copy | {"already_imported": True})
    shows = {"already_imported": copy["session_id"], "messages": equal_to(preview["messages"], "as before")}
    model.expect(await model.call("session.foreign.preview", named), shows)
    listed = model.rows("id", {copy["session_id"]: {"message_count": total}})
    model.expect(await model.call("session.list", {}), {"sessions": listed})
    await model.write("session.delete", copy)
    model.expect(await model.call("session.foreign.preview", named), {"already_imported": None})
