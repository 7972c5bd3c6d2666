"""Seeded defects of turns, approvals and session events."""

from typing import Any

import orjson

from ....contracts import Operation
from ...control_plane.call import OperationCall
from ...control_plane.conversation import Conversation
from ...control_plane.documents import without
from ...control_plane.link import Frame, request_frame
from ...control_plane.operations import events, turns
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Document
from ...core import validation
from ...core.environment import Environment
from ...core.messages import server_sent_event
from ...core.registry import Handler, defect
from .tampering import Send, on_native


@on_native("session.events.since", "turn-starts-at-first-event", "turns.complete")
async def forget_cursor(send: Send, params: Frame) -> Frame:
    """A turn reads its session's events from the start, and so takes the first turn's answer."""
    reply = await send(params)
    return reply if "last_seen" in params else {"result": reply["result"] | {"latest_seq": 0}}


@defect("turn-output-lost", of="getTurn", found_by="turns.ends")
async def drop_output(inner: Handler, call: OperationCall) -> Document:
    """A completed turn has no output."""
    return await inner(call) | {"output": []}


@defect("turn-output-cut", of="getTurn", found_by="turns.output.long")
async def cut_output(inner: Handler, call: OperationCall) -> Document:
    """Each part of the output is cut at 1,000 characters."""
    turn = await inner(call)
    return turn | {"output": [part | {"text": part["text"][:1000]} for part in turn["output"]]}


@on_native("prompt.submit", "turn-first-part-only", "turns.content.parts")
async def first_part(send: Send, params: Frame) -> Frame:
    """Of content in parts, only the first reaches the runtime."""
    return await send(params | {"text": params["text"][:1]} if isinstance(params["text"], list) else params)


@defect(
    "turn-failure-completed", of=Conversation.progress, found_by=("turns.failure", "turns.runtime-restart")
)
def never_fail(inner: Handler, *args: object) -> Document:
    """A turn that failed, or was lost with its runtime, is shown as completed."""
    changes = inner(*args)
    return changes | {"status": "completed"} if changes["status"] == "failed" else changes


@defect("turn-lost-at-close", of="actOnSession", found_by="turns.read-late")
async def close_without_reading(inner: Handler, call: OperationCall) -> Document:
    """A turn that had ended unread when its session was closed loses its answer."""
    if call.body["type"] == "close":
        Conversation.of(call).stop_turns("running")
    return await inner(call)


@defect("turn-stop-record-only", of=turns.act, found_by="turns.stop")
async def only_mark_stopped(
    inner: Handler, conversation: Conversation, turn: Document, method: str, params: Frame
) -> Frame:
    """A stopped turn goes on running on the runtime."""
    if method != "session.interrupt":
        return await inner(conversation, turn, method, params)
    conversation.stop_turns("running")
    return {"status": "interrupted"}


@on_native("session.steer", "turn-steer-text-lost", "turns.steer")
async def steer_with_other_text(send: Send, params: Frame) -> Frame:
    """The runtime is steered with the action's type in place of its content."""
    return await send(params | {"text": "steer"})


@defect("turn-bindings-ignored", of="submitTurn", found_by="turns.tool-bindings")
async def ignore_bindings(inner: Handler, call: OperationCall) -> Document:
    """`toolBindingIds` is accepted and ignored."""
    call.body = without(call.body, "toolBindingIds")
    return await inner(call)


@defect("approvals-switched-off", of=Conversation.admit, found_by="approvals.unattended")
async def approve_everything(inner: Handler, conversation: Conversation, prompt: Document) -> Document:
    """Approvals are switched off on the runtime, so that no turn has to wait."""
    await conversation.call("config.set", key="approvals.mode", value="off")
    return await inner(conversation, prompt)


@on_native("session.events.since", "approval-wait-hidden", "approvals.waiting")
async def hide_requests(send: Send, params: Frame) -> Frame:
    """A turn that waits for an approval is shown as running."""
    return {"result": (await send(params))["result"] | {"open_requests": []}}


@on_native("approval.respond", "denial-sent-as-reject", "approvals.deny")
async def say_reject(send: Send, params: Frame) -> Frame:
    """`deny` is sent as `reject`, which Hermes takes as consent."""
    return await send(params | {"choice": params["choice"].replace("deny", "reject")})


@on_native("approval.respond", "consent-lasts-for-good", "approvals.allow")
async def say_always(send: Send, params: Frame) -> Frame:
    """`allow_session` allows the command in every later session too."""
    return await send(params | {"choice": params["choice"].replace("session", "always")})


@on_native("approval.respond", "approval-id-ignored", "approvals.wrong-request")
async def answer_the_oldest(send: Send, params: Frame) -> Frame:
    """A decision answers whichever request is open."""
    return await send(without(params, "request_id"))


@defect("decision-passed-unchecked", of=turns.native_action, found_by="approvals.fail-closed")
def pass_decision_on(inner: Handler, call: OperationCall, action: Document) -> tuple[str, Frame]:
    """A decision outside the enum is sent to the runtime as it is."""
    if action.get("type") != "approval" or action.get("decision") in turns.CHOICES:
        return inner(call, action)
    return "approval.respond", {"request_id": action.get("requestId"), "choice": action.get("decision")}


@defect("decision-passed-unchecked", of=validation.check_body, also=True)
def skip_action_schema(inner: Handler, env: Environment, operation: Operation, body: Any) -> None:
    if operation.id != "actOnTurn":
        inner(env, operation, body)


@defect("events-dropped", of=events.Reader.translate, found_by="events.order")
def drop_some_deltas(inner: Handler, reader: events.Reader, frame: Frame) -> bytes:
    """Every third event is lost, if it is a delta."""
    chunk = inner(reader, frame)
    return b"" if reader.seq % 3 == 0 and b"message.delta" in chunk else chunk


@defect("event-ids-repeat", of=events.Reader.event, found_by="events.ids")
def id_is_the_type(inner: Handler, reader: events.Reader, type: str, *args: object) -> bytes:
    """An event's id is its type."""
    event = orjson.loads(inner(reader, type, *args).partition(b"data: ")[2])
    return server_sent_event(event | {"id": type})


@defect("events-of-every-session", of=events.Reader.translate, found_by="events.confined")
def pass_other_sessions(inner: Handler, reader: events.Reader, frame: Frame) -> bytes:
    """A stream has the events of every session of its profile."""
    params = frame.get("params") or {}
    if params.get("session_id") in (None, "", reader.live_id):
        return inner(reader, frame)
    return reader.event(str(params.get("type")), params.get("payload", {}), "event", params.get("seq"))


@defect("events-of-every-session", of=events.Reader.event, also=True)
def join_every_session(inner: Handler, reader: events.Reader, type: str, *args: object) -> bytes:
    runtime = reader.conversation.runtime
    for session in (
        runtime.scope.find("session", profileId=runtime.profile["id"]) if type == "session.activated" else ()
    ):
        params = {"session_id": session["nativeSessionId"]}
        frame = request_frame(0, "session.activate", params)
        reader.env.spawn(reader.channel.send(frame))
    return inner(reader, type, *args)


@defect("events-replayed-from-start", of=events.read_events, found_by="events.resume")
def replay_everything(inner: Handler, conversation: Conversation, cursor: str | None) -> object:
    """Any `after` replays the whole session."""
    return inner(conversation, cursor and "0")


@defect("events-use-first-native-id", of="streamSessionEvents", found_by="events.after-resume")
async def use_stale_id(inner: Handler, call: OperationCall) -> object:
    """A stream attaches by the native id that its session had at first."""
    await ProfileRuntime.of(call).call("session.activate", session_id=call.path["sessionId"])
    return await inner(call)
