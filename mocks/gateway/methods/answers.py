"""Answering a turn's server requests by method call, instead of with a response frame."""

import orjson

from ...core.registry import method
from ..live.requests import ServerRequest
from ..live.session import Session
from ..messages import Json, RpcError
from ..rpc.call import MethodCall


@method("client.capabilities")
def capabilities(call: MethodCall) -> Json:
    """Until a connection opts in, no server request is sent for its sessions."""
    call.connection.answers_requests = call.flag("server_requests")
    return {"server_requests": sorted(call.env.contracts.server_requests)}


@method("request.answer")
def answer(call: MethodCall) -> Json:
    request_id, result = call.text("id"), call.params.get("result")
    if not isinstance(result, dict):
        raise RpcError(4002, "result must be an object")
    return {"status": "ok" if call.gateway.requests.answer(request_id, result) else "expired"}


@method("clarify.lock")
def lock(call: MethodCall) -> Json:
    """Answer one question. The last answer settles the request."""
    request_id, question_id = call.text("request_id"), call.text("question_id")
    request = call.gateway.requests.open.get(request_id)
    if request is None or not request.params.get("questions"):
        return {"status": "expired"}
    asked = [question["qid"] for question in request.params["questions"]]
    if question_id not in asked:
        raise RpcError(4002, f"unknown question_id; use one of: {', '.join(asked)}")
    given = call.params.get("answer", "")
    request.locked[question_id] = given if isinstance(given, str) else orjson.dumps(given).decode()
    remaining = [qid for qid in asked if qid not in request.locked]
    if not remaining:
        call.gateway.requests.answer(request_id, {"answers": request.locked})
    return {"status": "ok", "remaining": remaining}


@method("approval.pending")
def pending(call: MethodCall) -> Json:
    session = call.session()
    session.has_agent = True
    waiting = call.gateway.requests.of(session, "approval")
    return {"approvals": [request.params for request in waiting]}


@method("approval.received")
def received(call: MethodCall) -> Json:
    session = call.session()
    return {"acknowledged": bool(_approvals(session, call.text("request_id", 4006)))}


@method("approval.respond")
def respond(call: MethodCall) -> Json:
    """Settles the approval that `request_id` names, else the oldest, or `all`."""
    request_id = call.optional_text("request_id")
    waiting = _approvals(_asking_session(call, request_id), request_id)
    chosen = waiting if call.flag("all") else waiting[:1]
    for request in chosen:
        call.gateway.requests.cancel(request, "resolved", {"choice": call.params.get("choice")})
    return {"resolved": len(chosen)}


def _approvals(session: Session, request_id: str) -> list[ServerRequest]:
    waiting = session.requests.of(session, "approval")
    return [request for request in waiting if request_id in ("", request.params["request_id"])]


def _asking_session(call: MethodCall, request_id: str) -> Session:
    """The session that asked. A client whose live id is stale can still name it in other ways."""
    gateway = call.gateway
    by_request = (
        request.session
        for request in gateway.requests.open.values()
        if request.params.get("request_id") == request_id
    )
    return (
        call.optional_session()
        or next(by_request, None)
        or gateway.session_of(call.optional_text("session_id"))
        or call.session()
    )
