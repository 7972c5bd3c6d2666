"""Starting turns, and changing them while they run."""

from typing import Any

from ...core.registry import method
from ...script import text_of
from ..live.session import Session
from ..messages import Json, RpcError
from ..rpc.call import MethodCall
from ..turns import agent

TRUNCATION = ("truncate_before_row_id", "truncate_before_message_id", "truncate_before_user_ordinal")
TALKED_OVER = "[The user spoke before the last answer had been read out.]\n\n"


@method("prompt.submit")
def submit(call: MethodCall) -> Json:
    session, text = call.session(), text_of(call.params.get("text"))
    session.attach(call.connection)
    truncates = any(call.params.get(key) is not None for key in TRUNCATION)
    if truncates:
        session.require_idle()
    if session.running:
        return {"status": _submit_while_busy(session, text, call.flag("queued"))}
    if call.flag("confirm_truncate") and not truncates:
        raise RpcError(4004, f"confirm_truncate needs one of: {', '.join(TRUNCATION)}")
    survivors = _truncate(call, session) if truncates else {}
    note = TALKED_OVER if call.flag("interrupted") else ""
    agent.submit(call.gateway, session, text, hidden=call.params.get("display_kind") == "hidden", note=note)
    return {"status": "streaming", **survivors}


@method("session.interrupt")
def interrupt(call: MethodCall) -> Json:
    session = call.session()
    if call.optional_text("expected_hosted_task_id"):
        return {"status": "not_interrupted", "interrupted": False}
    session.interrupt()
    return {"status": "interrupted"}


@method("session.steer")
def steer(call: MethodCall) -> Json:
    """An idle session keeps the text for its next turn."""
    text, session = call.text("text"), call.session()
    session.steer(text)
    return {"status": "queued", "text": text}


@method("session.redirect")
def redirect(call: MethodCall) -> Json:
    text, session = call.text("text"), call.session()
    if session.running:
        session.redirect(text)
    return {"status": "redirected" if session.running else "rejected", "text": text}


@method("prompt.background")
def background(call: MethodCall) -> Json:
    return _side_task(call, "bg", "background.complete", {})


@method("prompt.btw")
def by_the_way(call: MethodCall) -> Json:
    return _side_task(call, "btw", "btw.complete", {"question": call.optional_text("text")})


@method("preview.restart")
def restart_preview(call: MethodCall) -> Json:
    return _side_task(call, "preview", "preview.restart.complete", {}, key="url")


@method("llm.oneshot")
def oneshot(call: MethodCall) -> Json:
    """Ask the model once, outside any conversation."""
    call.profile()
    if (template := call.optional_text("template")) not in ("", "commit_message"):
        raise RpcError(4031, "the only template is commit_message")
    if template:  # it takes the place of the instructions and the input
        variables = call.params.get("variables")
        prompt = str((isinstance(variables, dict) and variables.get("diff")) or template)
    else:
        prompt = call.optional_text("input") or call.text("instructions", 4030)
    return {"text": ask_once(call, prompt, 5030)}


def ask_once(call: MethodCall, prompt: str, code: int) -> str:
    """The closing text of the prompt's script. Its error refuses the call with `code`."""
    last = call.gateway.scripts.replies_to(prompt)[-1]
    if last.error:
        raise RpcError(code, f"the model call failed: {last.failure}")
    return last.text


def _submit_while_busy(session: Session, text: str, queued: bool) -> str:
    turn, mode = session.turn, "queue" if queued else session.profile.busy_mode
    if turn and text.strip() and mode != "queue":
        (session.steer if mode == "steer" else session.redirect)(text.strip())
        return "steered" if mode == "steer" else "redirected"
    # Hermes takes a copy of the running prompt for a client's retry, and drops it.
    if not (turn and text.strip() == turn.prompt.strip() != ""):
        session.queue(text)
    return "queued"


def _truncate(call: MethodCall, session: Session) -> Json:
    """Rewind to just before one user message, which only its row id can name safely."""
    row_id, message_id, ordinal = (call.params.get(key) for key in TRUNCATION)
    if not call.flag("confirm_truncate"):
        raise RpcError(4029, "truncation needs confirm_truncate: true")
    messages, turns = session.stored.messages, session.stored.user_turns
    row_ids: list[Any] = [messages[index]["row_id"] for index in turns]
    if row_id is None and message_id is None and isinstance(ordinal, int) and 0 <= ordinal < len(turns):
        raise RpcError(4004, "an ordinal alone is not safe; add truncate_before_row_id")
    if row_id not in row_ids:
        raise RpcError(4018, "that user message is no longer in the history", {"user_turn_count": len(turns)})
    turn = row_ids.index(row_id)
    if ordinal not in (None, turn):
        raise RpcError(4030, f"truncate_before_user_ordinal does not match that row, which is turn {turn}")
    if turns[turn] == 0 and not call.flag("confirm_empty_truncate"):
        raise RpcError(4028, "this would erase the whole transcript; add confirm_empty_truncate: true")
    known = {row.get("row_id") for row in messages}
    del messages[turns[turn] :]
    kept = {row.get("row_id") for row in messages}
    if not isinstance(asked := call.params.get("rebind_survivor_row_ids"), list):
        return {"survivor_user_row_ids": row_ids[:turn]}
    rebound = [row for row in asked if isinstance(row, int) and row in known]
    return {"survivor_row_id_map": {str(row): row if row in kept else None for row in rebound}}


def _side_task(call: MethodCall, prefix: str, event: str, extra: Json, key: str = "text") -> Json:
    """A question beside the conversation. Of its script, only the last reply's text or error counts."""
    session, text = call.session(), call.text(key, 4012)
    task_id = f"{prefix}_{call.env.ids.hex(6)}"
    last = call.gateway.scripts.replies_to(text)[-1]
    answer = f"error: {last.failure}" if last.error else last.text

    async def finish() -> None:
        await call.env.holds.gate("turns")
        session.emit(event, {"task_id": task_id, "text": answer, **extra})

    call.env.spawn(finish())
    return {"task_id": task_id}
