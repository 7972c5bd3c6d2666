"""Replaying a session's events to a client that was away."""

from ...core.registry import method
from ..live.replay import MAX_BYTES, MAX_EVENTS, Replay
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

MAX_PROCESS_BYTES = 64 * 1024 * 1024


@method("session.events.since")
def since(call: MethodCall) -> Json:
    """An unknown session has no events, which is not an error."""
    gateway, session = call.gateway, call.optional_session()
    try:
        last_seen = int(call.params.get("last_seen") or 0)
    except (TypeError, ValueError):
        raise RpcError(-32602, "invalid params: last_seen must be an integer") from None
    replay = (
        session.replay if session else gateway.closed_replays.get(call.optional_text("session_id"), Replay())
    )
    events = replay.since(last_seen)
    return {
        "events": events,
        "count": len(events),
        "latest_seq": replay.latest,
        "truncated": max(last_seen, 0) < replay.forgotten,
        "epoch": gateway.epoch,
        "open_requests": [request.entry() for request in gateway.requests.of(session)] if session else [],
    }


@method("session.events.stats")
def stats(call: MethodCall) -> Json:
    gateway = call.gateway
    replays = [*(session.replay for session in gateway.sessions.values()), *gateway.closed_replays.values()]
    return {
        "sessions": sum(replay.latest > 0 for replay in replays),
        "events": sum(map(len, replays)),
        "bytes": sum(replay.size for replay in replays),
        "max_per_session": MAX_EVENTS,
        "max_bytes_per_session": MAX_BYTES,
        "max_bytes_process": MAX_PROCESS_BYTES,
    }
