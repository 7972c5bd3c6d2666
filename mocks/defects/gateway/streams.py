"""Seeded defects of the gateway's replay and of its open server requests."""

from collections.abc import Callable
from typing import Any

from ...core.registry import defect
from ...gateway.live import client
from ...gateway.live import session as sessions
from ...gateway.live.session import Session
from ...gateway.rpc.call import MethodCall
from ...gateway.rpc.connection import Connection
from ...gateway.turns import client_tools

Inner = Callable[..., Any]
REPLAY = "session.events.since"


@defect("replay-never-truncated", of=REPLAY, found_by="gateway.replay.overflow")
def replay_never_truncated(inner: Inner, call: MethodCall) -> Any:
    """A replay that has lost events says that it is whole."""
    return inner(call) | {"truncated": False}


@defect("replay-stays-truncated", of=REPLAY, found_by="gateway.replay.overflow")
def replay_stays_truncated(inner: Inner, call: MethodCall) -> Any:
    """After an overflow, `truncated` is true even for a client that has missed nothing."""
    session = call.optional_session()
    return inner(call) | {"truncated": bool(session and session.replay.forgotten)}


@defect("replay-drops-payloads", of=REPLAY, found_by="gateway.replay")
def replay_drops_payloads(inner: Inner, call: MethodCall) -> Any:
    """Replayed deltas have lost their text."""
    result = inner(call)
    empty = {"payload": {"text": ""}}
    events = [event | empty if event["type"] == "message.delta" else event for event in result["events"]]
    return result | {"events": events}


@defect("events-need-a-client", of=sessions.emit_event, found_by="gateway.replay.missed")
def events_need_a_client(inner: Inner, session: Session, kind: str, payload: Any) -> None:
    """An event that no client is there to get is not kept."""
    if session.clients or not session.replay.latest:
        inner(session, kind, payload)


@defect("epoch-differs", of=REPLAY, found_by="gateway.epoch")
def epoch_differs(inner: Inner, call: MethodCall) -> Any:
    """The replay has another epoch than `gateway.ready`, so a client takes each reconnect for a restart."""
    return inner(call) | {"epoch": "0" * 32}


@defect("resume-hides-requests", of="session.resume", found_by="native.request.listed")
def resume_hides_requests(inner: Inner, call: MethodCall) -> Any:
    """A client that resumes a session is not told what waits for it."""
    return inner(call) | {"open_requests": []}


@defect("late-answer-taken", of="request.answer", found_by="native.request.answer")
def late_answer_taken(inner: Inner, call: MethodCall) -> Any:
    """An answer to a request that has ended is reported as taken."""
    return inner(call) | {"status": "ok"}


@defect("lock-leaves-none", of="clarify.lock", found_by="native.clarify.lock")
def lock_leaves_none(inner: Inner, call: MethodCall) -> Any:
    """After the first answer, no question is said to remain."""
    return inner(call) | {"remaining": []}


@defect("respond-always-denies", of="approval.respond", found_by="native.approval.respond")
def respond_always_denies(inner: Inner, call: MethodCall) -> Any:
    """`approval.respond` ignores its choice."""
    call.params = call.params | {"choice": "deny"}
    return inner(call)


@defect("respond-settles-all", of="approval.respond", found_by="native.approval.all")
def respond_settles_all(inner: Inner, call: MethodCall) -> Any:
    """`approval.respond` settles every open approval of the session, whatever `all` says."""
    call.params = call.params | {"all": True}
    return inner(call)


@defect("desktop-answer-lost", of=client_tools.ask_desktop, found_by="native.request.desktop")
async def desktop_answer_lost(inner: Inner, session: Session, method: str, arguments: Any) -> Any:
    """What the desktop app answers does not reach the tool's result."""
    await inner(session, method, arguments)
    return {}


def _blank(frame: Any, method: str, field: str) -> Any:
    is_meant = isinstance(frame, dict) and frame.get("method") == method
    return frame | {"params": frame["params"] | {field: ""}} if is_meant else frame


@defect("sudo-hides-command", of=client.send_frame, found_by="native.request.sudo")
def sudo_hides_command(inner: Inner, connection: Connection, frame: Any) -> None:
    """The user is asked for a password, and not told for which command."""
    inner(connection, _blank(frame, "sudo", "command"))


@defect("secret-has-no-name", of=client.send_frame, found_by="native.request.secret")
def secret_has_no_name(inner: Inner, connection: Connection, frame: Any) -> None:
    """The user is asked for a secret, and not told for which variable."""
    inner(connection, _blank(frame, "secret", "env_var"))


@defect("unlock-names-no-manager", of=client.send_frame, found_by="native.request.unlock")
def unlock_names_no_manager(inner: Inner, connection: Connection, frame: Any) -> None:
    """The user is asked for a master password, and not told for which password manager."""
    inner(connection, _blank(frame, "vault.unlock_prompt", "display_name"))
