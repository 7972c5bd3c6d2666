"""Seeded defects of the gateway's events, turns and server requests."""

from collections.abc import Callable
from typing import Any

from ...core.registry import defect
from ...gateway.live import client, requests
from ...gateway.live import session as sessions
from ...gateway.live.session import Session
from ...gateway.rpc.call import MethodCall
from ...gateway.rpc.connection import Connection
from ...gateway.turns import tools

Inner = Callable[..., Any]
EMIT = sessions.emit_event


def _alter(name: str, kind: str, found_by: str) -> Callable[[Callable[[Any], Any]], None]:
    """Declare a defect that changes the payload of one kind of event."""

    def declare(change: Callable[[Any], Any]) -> None:
        def altered(inner: Inner, session: Session, emitted: str, payload: Any) -> None:
            inner(session, emitted, change(payload) if emitted == kind else payload)

        altered.__doc__ = change.__doc__
        defect(name, of=EMIT, found_by=found_by)(altered)

    return declare


@_alter("event-field-mistyped", "session.info", "native.event.schema")
def event_field_mistyped(payload: Any) -> Any:
    """`running` in `session.info` is a number."""
    return payload | {"running": int(payload["running"])}


@_alter("deltas-trimmed", "message.delta", "native.turn.text")
def deltas_trimmed(payload: Any) -> Any:
    """Each delta loses the spaces at its ends."""
    return payload | {"text": payload["text"].strip()}


@_alter("tool-ids-differ", "tool.complete", "native.turn.tool")
def tool_ids_differ(payload: Any) -> Any:
    """`tool.complete` has another id than its `tool.start`."""
    return payload | {"tool_id": f"{payload['tool_id']}-result"}


@_alter("model-error-completes", "message.complete", "native.turn.model-error")
def model_error_completes(payload: Any) -> Any:
    """A turn that the model refused ends as `complete`."""
    return payload | {"status": "complete"} if payload["status"] == "error" else payload


@_alter("interrupt-completes", "message.complete", "native.turn.interrupt")
def interrupt_completes(payload: Any) -> Any:
    """An interrupted turn ends as `complete`."""
    return payload | {"status": "complete"} if payload["status"] == "interrupted" else payload


@_alter("cancel-names-other-request", "request.cancel", "native.approval.interrupt")
def cancel_names_other_request(payload: Any) -> Any:
    """`request.cancel` does not have the id of the request's frame."""
    return payload | {"id": payload["id"].removeprefix("srq-")}


@defect("event-not-in-catalog", of=EMIT, found_by="native.undeclared")
def event_not_in_catalog(inner: Inner, session: Session, kind: str, payload: Any) -> None:
    """A turn sends an event that the catalog lacks."""
    inner(session, "thinking.started" if kind == "thinking.delta" else kind, payload)


@defect("message-starts-twice", of=EMIT, found_by="native.turn.order")
def message_starts_twice(inner: Inner, session: Session, kind: str, payload: Any) -> None:
    """`message.start` is sent twice."""
    for _ in range(2 if kind == "message.start" else 1):
        inner(session, kind, payload)


@defect("answer-not-remembered", of=EMIT, found_by="native.turn.history")
def answer_not_remembered(inner: Inner, session: Session, kind: str, payload: Any) -> None:
    """The history keeps a turn's prompt and not its answer."""
    if kind == "message.complete" and session.stored.messages[-1]["role"] == "assistant":
        session.stored.messages.pop()
    inner(session, kind, payload)


@defect("seq-has-gaps", of=EMIT, found_by="gateway.seq")
def seq_has_gaps(inner: Inner, session: Session, kind: str, payload: Any) -> None:
    """A number is skipped before each turn."""
    if kind == "message.start":
        session.replay.record({"type": "thinking.delta", "session_id": session.id, "payload": {"text": ""}})
    inner(session, kind, payload)


@defect("events-go-to-everyone", of=EMIT, found_by="gateway.clients.isolated")
def events_go_to_everyone(inner: Inner, session: Session, kind: str, payload: Any) -> None:
    """Every client gets every session's text."""
    attached = session.clients
    if kind == "message.delta" and isinstance(first := next(iter(attached), None), Connection):
        session.clients = dict(first.gateway.connections)
    inner(session, kind, payload)
    session.clients = attached


@defect("replay-repeats-last-seen", of="session.events.since", found_by="gateway.replay")
def replay_repeats_last_seen(inner: Inner, call: MethodCall) -> Any:
    """Replay starts at `last_seen`, not after it."""
    call.params = call.params | {"last_seen": (call.params.get("last_seen") or 1) - 1}
    return inner(call)


@defect("session-dies-with-client", of="session.create", found_by="gateway.reconnect")
def session_dies_with_client(inner: Inner, call: MethodCall) -> Any:
    """A session has no grace period."""
    if call.connection.transport == "websocket":
        call.params = call.params | {"close_on_disconnect": True}
    return inner(call)


@defect("attach-evicts-others", of=sessions.attach_client, found_by="gateway.clients")
def attach_evicts_others(inner: Inner, session: Session, connection: Connection) -> None:
    """Only the latest client of a session gets its events."""
    session.clients.clear()
    inner(session, connection)


@defect("queued-prompt-redirects", of="prompt.submit", found_by="native.turn.queue")
def queued_prompt_redirects(inner: Inner, call: MethodCall) -> Any:
    """`queued: true` is ignored."""
    call.params = call.params | {"queued": False}
    return inner(call)


@defect("approval-command-mistyped", of=client.send_frame, found_by="native.request.schema")
def approval_command_mistyped(inner: Inner, connection: Connection, frame: Any) -> None:
    """An approval request has a list where its command should be."""
    if isinstance(frame, dict) and frame.get("method") == "approval":
        frame = frame | {"params": frame["params"] | {"command": frame["params"]["command"].split()}}
    inner(connection, frame)


@defect("deny-approves", of=tools.approves, found_by="native.approval.deny")
def deny_approves(inner: Inner, session: Session, choice: Any) -> bool:
    """`deny` runs the command."""
    return choice == "deny" or inner(session, choice)


@defect("empty-answer-approves", of=tools.approves, found_by="native.approval.fail-closed")
def empty_answer_approves(inner: Inner, session: Session, choice: Any) -> bool:
    """An answer without a choice runs the command."""
    return choice is None or inner(session, choice)


@defect("once-lasts-for-the-session", of=tools.approves, found_by="native.approval.allow")
def once_lasts_for_the_session(inner: Inner, session: Session, choice: Any) -> bool:
    """After `once`, the session is not asked again."""
    session.settings["yolo"] = choice == "once"
    return inner(session, choice)


@defect("requests-without-opt-in", of=requests.can_be_asked, found_by="native.approval.opt-in")
def requests_without_opt_in(_inner: Inner, _session: Session) -> bool:
    """Requests are sent to a client that never said it would answer them."""
    return True


@defect("open-requests-not-listed", of="session.events.since", found_by="native.approval.reconnect")
def open_requests_not_listed(inner: Inner, call: MethodCall) -> Any:
    """A client that comes back is not told what waits for it."""
    return inner(call) | {"open_requests": []}


@_alter("clarify-answer-lost", "tool.complete", "native.clarify")
def clarify_answer_lost(payload: Any) -> Any:
    """The user's answer does not reach the tool's result."""
    return payload | {"result": {"responses": []}} if payload["name"] == "clarify" else payload
