"""Whatever a runtime may validly answer, the control plane's own reply keeps to its contract."""

from collections.abc import Iterator
from typing import Any

from ...clients.http_response import HttpResponse
from ...engine.runner import keep_going
from ...resources.profile_under_test import ProfileUnderTest
from .declare import profile_check

# The catalog types a session's status as any text. Hermes gives these, and a newer one may add to them.
_STATUSES = ("working", "waiting", "starting", "a-later-word")


def _valid_changes(tested: ProfileUnderTest, method: str) -> Iterator[dict[str, Any]]:
    """Yield changes that leave a method's result valid: nulls wherever they may stand, and each status."""
    fields = tested.target.contracts.methods[method].result.properties
    nullable = [name for name, node in fields.items() if {"type": "null"} in node.get("anyOf", ())]
    ids = ("stored_session_id", "session_key", "resumed")
    yield dict.fromkeys(name for name in nullable if name not in ids)
    yield from ({"status": status, "running": True} for status in _STATUSES)


def _require_valid(reply: HttpResponse, what: str) -> None:
    declared = reply.call and reply.call.operation.response(reply.status)
    problems = declared.schema.problems(reply.json) if declared and declared.schema else []
    reply.expect_ok(f"the runtime's answer is valid, with {what}")
    cause = "a value of the runtime's is copied as it is"
    reply.require(not problems, f"a valid reply for {what}", str(problems and problems[0]), cause=cause)


@profile_check(
    "sessions.native-values", source="runtime contract: Session", subjects=["createSession", "actOnSession"]
)
async def native_states_are_translated(tested: ProfileUnderTest) -> None:
    """A session that is resumed or activated fits its schema, whatever state the runtime says it is in."""
    session = await tested.session()
    await tested.run(session, "Stored.")
    stored = tested.stored_id(session)
    tested.target.state.ledger.add("stored", stored, session.path)
    true = await tested.native("session.resume", session_id=stored, profile=tested.name)
    for change in _valid_changes(tested, "session.resume"):
        what = f"the status {change['status']}" if change.get("status") else "nulls"
        for action in ("resume", "activate"):
            tested.double.answer(f"session.{action}", {"result": true | change})
            with keep_going():
                _require_valid(await tested.act(session, action), what)
        with keep_going():
            body = {"resumeNativeSessionId": stored}
            _require_valid(await tested.http.call("createSession", tested.path, json=body), what)
    for action in ("resume", "activate"):
        tested.double.answer(f"session.{action}", None)
    await tested.act(session, "activate")  # so that no list meets what the last answer left
