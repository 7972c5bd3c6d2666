"""Seeded defects of the gateway's socket and of its JSON-RPC frames."""

from collections.abc import Callable
from typing import Any

from ...core.messages import Request
from ...core.registry import defect
from ...gateway.core import Gateway
from ...gateway.live import client
from ...gateway.messages import Frame, RpcError
from ...gateway.rpc import dispatch, frames
from ...gateway.rpc.call import MethodCall
from ...gateway.rpc.connection import Connection
from ...gateway.transports import websocket

Inner = Callable[..., Any]
SEND = client.send_frame


def _code(frame: Any) -> Any:
    return frame["error"]["code"] if isinstance(frame, dict) and "error" in frame else None


def _is_event(frame: Any, kind: str) -> bool:
    return isinstance(frame, dict) and frame.get("method") == "event" and frame["params"]["type"] == kind


@defect("ready-not-first", of=SEND, found_by="gateway.ready")
def ready_not_first(inner: Inner, connection: Connection, frame: Any) -> None:
    """Another event comes before `gateway.ready`."""
    if _is_event(frame, "gateway.ready"):
        inner(connection, frame | {"params": {"type": "sessions.changed", "session_id": "", "payload": {}}})
    inner(connection, frame)


@defect("gateway-token-optional", of=websocket.accepts_token, found_by="gateway.token")
def token_optional(inner: Inner, gateway: Gateway, given: str | None) -> bool:
    """The token is only checked if there is one."""
    return not given or inner(gateway, given)


@defect("gateway-token-prefix", of=websocket.accepts_token, found_by="gateway.token")
def token_prefix(inner: Inner, gateway: Gateway, given: str | None) -> bool:
    """The start of a token is as good as all of it."""
    is_prefix = given and any(token.startswith(given) for token in gateway.env.settings.tokens)
    return bool(is_prefix) or inner(gateway, given)


@defect("gateway-any-origin", of=websocket.accepts_origin, found_by="gateway.origin")
def any_origin(_inner: Inner, _gateway: Gateway, _request: Request) -> bool:
    """Any web page may open the socket."""
    return True


@defect("heartbeat-unanswered", of=dispatch.answer_call, found_by="gateway.heartbeat")
async def heartbeat_unanswered(inner: Inner, call: MethodCall) -> Any:
    """The heartbeat is announced, but `gateway.ping` is unknown."""
    if call.method == "gateway.ping":
        raise RpcError(-32601, "unknown method")
    return await inner(call)


@defect("call-drops-connection", of="system.battery", found_by="rpc.answers")
def call_drops_connection(inner: Inner, call: MethodCall) -> Any:
    """One method closes the connection instead of answering."""
    call.connection.close(client.STALLED)
    return inner(call)


@defect("error-with-null-result", of=SEND, found_by="rpc.envelope")
def error_with_null_result(inner: Inner, connection: Connection, frame: Any) -> None:
    """An error response has `result: null` too, as in JSON-RPC 1.0."""
    inner(connection, frame | {"result": None} if _code(frame) else frame)


@defect("errors-sent-twice", of=SEND, found_by="rpc.response.once")
def errors_sent_twice(inner: Inner, connection: Connection, frame: Any) -> None:
    """An application error is sent twice."""
    inner(connection, frame)
    if (_code(frame) or 0) > 0:
        inner(connection, frame)


@defect("falsy-id-lost", of=frames.request_id, found_by="rpc.id.echo")
def falsy_id_lost(inner: Inner, connection: Connection, frame: Frame) -> Any:
    """The ids 0 and "" come back as null."""
    return inner(connection, frame) or None


@defect("boolean-id-taken", of=frames.request_id, found_by="rpc.id.type")
def boolean_id_taken(inner: Inner, connection: Connection, frame: Frame) -> Any:
    """`true` passes for a number."""
    return True if frame.get("id") is True else inner(connection, frame)


@defect("version-optional", of=frames.check_version, found_by="rpc.version")
def version_optional(inner: Inner, connection: Connection, frame: Frame) -> None:
    """`jsonrpc` is only checked if it is there."""
    inner(connection, {"jsonrpc": "2.0"} | frame)


@defect("parse-error-closes", of=SEND, found_by="rpc.parse-error")
def parse_error_closes(inner: Inner, connection: Connection, frame: Any) -> None:
    """Bad JSON ends the connection without a word."""
    connection.close() if _code(frame) == -32700 else inner(connection, frame)


def _recode(name: str, old: int, new: int, found_by: str) -> None:
    def recoded(inner: Inner, connection: Connection, frame: Any) -> None:
        inner(connection, frame | {"error": frame["error"] | {"code": new}} if _code(frame) == old else frame)

    recoded.__doc__ = f"The error code {old} is sent as {new}."
    defect(name, of=SEND, found_by=found_by)(recoded)


_recode("invalid-request-as-parse-error", -32600, -32700, "rpc.invalid-request")
_recode("unknown-method-as-invalid", -32601, -32600, "rpc.unknown-method")


@defect("params-member-required", of=frames.receive_frame, found_by="rpc.params.optional")
async def params_member_required(inner: Inner, connection: Connection, frame: Any) -> None:
    """A request without `params` is refused."""
    is_request = isinstance(frame, dict) and "method" in frame
    await inner(connection, {"params": ""} | frame if is_request else frame)


@defect("scalar-params-ignored", of=frames.receive_frame, found_by="rpc.params.structured")
async def scalar_params_ignored(inner: Inner, connection: Connection, frame: Any) -> None:
    """`params` that is not an object counts as empty."""
    is_scalar = isinstance(frame, dict) and isinstance(frame.get("params"), str | int)
    await inner(connection, frame | {"params": {}} if is_scalar else frame)


@defect("failed-notification-answered", of=frames.wants_reply, found_by="rpc.notification.silent")
def failed_notification_answered(inner: Inner, connection: Connection, frame: Frame) -> bool:
    """A notification for an unknown method gets an error."""
    return inner(connection, frame) or frame["method"] not in connection.env.contracts.methods


@defect("stray-response-refused", of=frames.receive_frame, found_by="rpc.stray-response")
async def stray_response_refused(inner: Inner, connection: Connection, frame: Any) -> None:
    """A late response to a server request gets -32600."""
    if isinstance(frame, dict) and "result" in frame and frame["id"] not in connection.gateway.requests.open:
        connection.send(frames.invalid_request("no such request").frame(frame["id"]))
    else:
        await inner(connection, frame)


@defect("batch-stops-at-bad-member", of=frames.receive_batch, found_by="rpc.batch")
async def batch_stops_at_bad_member(inner: Inner, connection: Connection, batch: list[Any]) -> None:
    """What follows an invalid member of a batch is dropped."""
    bad = next((index for index, member in enumerate(batch) if not isinstance(member, dict)), len(batch))
    await inner(connection, batch[: bad + 1])


@defect("overlapping-ids-mixed-up", of=frames.request_id, found_by="rpc.pipelining")
def overlapping_ids_mixed_up(inner: Inner, connection: Connection, frame: Frame) -> Any:
    """Past ten calls with string ids on one connection, an earlier id is used again."""
    id, seen = inner(connection, frame), vars(connection).setdefault("string_ids", [])
    if isinstance(id, str):
        seen.append(id)
    return seen[0] if isinstance(id, str) and len(seen) > 10 else id
