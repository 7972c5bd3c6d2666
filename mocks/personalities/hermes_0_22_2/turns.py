"""What Hermes 0.22.2 changes in the events and the history of a turn."""

from collections.abc import Callable
from typing import Any

from ...gateway.live.requests import ServerRequest, can_be_asked
from ...gateway.live.session import Session, emit_event
from ...gateway.messages import Json
from ...gateway.rpc.connection import Connection, ready_payload
from ...gateway.turns.tools import clarify_result
from . import departure

Inner = Callable[..., Any]


@departure("clarify-outcomes", of=clarify_result, suite="none")
def clarify_outcomes(
    inner: Inner, session: Session, request: ServerRequest, asked: dict[str, Json], answers: Json
) -> Json:
    """The result of `clarify` has an `outcome`, and a `status` for each question."""
    responses = inner(session, request, asked, answers)["responses"]
    for qid, response in zip(asked, responses, strict=True):
        given = response["user_response"] or None
        status = "answered" if given else "skipped" if qid in answers else "unanswered"
        response.update(status=status, user_response=given)
    if request.timed_out:
        outcome = "timed_out"
    elif "answers" in (request.outcome.result() or {}):
        outcome = "submitted"
    else:
        outcome = "cancelled" if can_be_asked(session) else "undelivered"
    return {"responses": responses, "outcome": outcome}


@departure("turn-endings", of=emit_event, suite="none")
def turn_endings(inner: Inner, session: Session, kind: str, payload: Json | None) -> None:
    """Each failure names its provider, and the note that ends an interrupted tool call is hidden."""
    if kind == "message.complete" and payload:
        if "provider" in (surface := payload.get("error_surface") or {}):
            payload = payload | {"error_surface": surface | {"provider_label": surface["provider"]}}
        if session.turn and session.turn.in_tools and payload.get("status") == "interrupted":
            session.stored.messages[-1]["display_kind"] = "hidden"
    inner(session, kind, payload)


@departure("skin-with-css", of=ready_payload, suite="none")
def skin_with_css(inner: Inner, connection: Connection) -> Json:
    """The skin in `gateway.ready` has a `customCSS`."""
    payload = inner(connection)
    return payload | {"skin": payload["skin"] | {"customCSS": ""}}
