"""`groups.*` for the rooms that this gateway hosts: create, talk, read, stop and disband."""

import hashlib
from collections import Counter
from typing import Any

from ...messages import Json
from ...rpc.call import MethodCall
from . import tasks
from .rooms import (
    SYSTEM,
    RequestError,
    Room,
    RoomError,
    bounded,
    identifier,
    room_method,
    room_name,
    rooms_of,
)

MIN_MEMBERS, MAX_MEMBERS = 2, 6
MAX_PAGE = 500
PEER_FIELDS = {"kind", "peer_id", "installation_id", "profile", "capability_digest"}


def _member(call: MethodCall, given: Any) -> Json:
    if not isinstance(given, dict):
        raise RequestError("each member must be an object")
    member: Json = {key: identifier(given, key, RequestError) for key in ("member_id", "profile", "handle")}
    local = {"kind": "local", "profile": member["profile"]}
    target = member["target"] = given.get("target") or local
    if target == local:
        if member["profile"] not in call.gateway.home.profiles:
            raise RequestError(f"profile '{member['profile']}' is not local to this gateway")
    elif not isinstance(target, dict) or target.get("kind") != "peer" or set(target) != PEER_FIELDS:
        raise RequestError(f"a target is the member's local profile, or a peer with {sorted(PEER_FIELDS)}")
    if given.get("display_name"):
        member["display_name"] = str(given["display_name"])
    return member


def _roster(call: MethodCall, given: Any) -> list[Json]:
    if not isinstance(given, list) or not MIN_MEMBERS <= len(given) <= MAX_MEMBERS:
        raise RequestError(f"members must be a list of {MIN_MEMBERS} to {MAX_MEMBERS} entries")
    members = [_member(call, each) for each in given]
    for key in ("member_id", "handle", "target"):
        if len({str(member[key]).lower() for member in members}) < len(members):
            raise RequestError(f"each member needs its own {key}")
    if any(member["handle"].lower() in ("all", "everyone") for member in members):
        raise RequestError("the handles all and everyone are reserved")
    return members


@room_method("groups.create", 4110, 5111)
def create(call: MethodCall) -> Json:
    """Creating the same room again changes nothing; a disbanded room's id is never used again."""
    rooms, members = rooms_of(call), _roster(call, call.params.get("members"))
    room_id, name = identifier(call.params, "room_id"), room_name(call.params, "name")
    if existing := rooms.hosted.get(room_id):
        if existing.disbanded_at or (existing.name, existing.members) != (name, members):
            raise RoomError("room_id belongs to a different or disbanded room")
        return {"room": existing.describe(idempotent=True)}
    room = rooms.hosted[room_id] = Room(room_id, name, members, rooms.gateway_id, call.env.clock)
    return {"room": {key: value for key, value in room.describe().items() if key != "latest_seq"}}


@room_method("groups.list", 5110, 5110)
def list_rooms(call: MethodCall) -> Json:
    limit = bounded(call.params, "limit", MAX_PAGE, 1, MAX_PAGE)
    offset = bounded(call.params, "offset", 0, 0)
    everything = call.flag("include_disbanded")
    rooms = [room for room in rooms_of(call).hosted.values() if everything or not room.disbanded_at]
    page = sorted(rooms, key=lambda room: (-room.updated_at, room.id))[offset : offset + limit]
    next_offset = offset + limit if len(page) == limit else None
    return {"rooms": [room.describe() for room in page], "next_offset": next_offset}


@room_method("groups.state", 4114, 5115)
def state(call: MethodCall) -> Json:
    room = rooms_of(call).find(call, disbanded_too=call.flag("include_disbanded"))
    if room.disbanded_at:
        return {"room": room.describe()}
    counts = Counter(task.status for task in room.tasks.values())
    status = {
        "running": True,
        "working": bool(counts["queued"] or counts["running"]),
        "blocked": False,
        "counts": dict(counts),
        "pending_actions": [action for task in room.tasks.values() if (action := task.pending_action())],
        "peer_routes": [
            {"room_id": room.id, "member_id": member_id, "status": "ready"} for member_id in room.routes
        ],
    }
    return {"room": room.describe(), "driver_status": status}


@room_method("groups.send", 4111, 5112)
def send(call: MethodCall) -> Json:
    client_id, payload = identifier(call.params, "event_id"), call.params.get("payload")
    if not isinstance(payload, dict) or set(payload) != {"text", "thread_id"}:
        raise RequestError("payload must have exactly the keys text and thread_id")
    if not isinstance(payload["text"], str) or not payload["text"].strip():
        raise RequestError("payload.text must not be blank")
    identifier(payload, "thread_id", RequestError)
    room = rooms_of(call).owned(call)
    room.members = _roster(call, room.members)  # A profile may be gone, or the room a promoted replica.
    event_id = f"user:{hashlib.sha256(client_id.encode()).hexdigest()}"
    event = room.append(event_id, "message.user", {"kind": "user", "id": "desktop"}, payload)
    if not event["idempotent"]:
        tasks.start(call.gateway, room, event)
    return {"event": event, "client_event_id": client_id, "accepted": True, "driver_started": True}


@room_method("groups.log", 4112, 5113)
def log(call: MethodCall) -> Json:
    room = rooms_of(call).find(call, disbanded_too=call.flag("include_disbanded"))
    since = bounded(call.params, "since_seq", 0, 0, len(room.log))
    events = room.log[since : since + bounded(call.params, "limit", 100, 1, MAX_PAGE)]
    cursor = since + len(events)
    return {
        "events": events,
        "cursor": cursor,
        "latest_seq": len(room.log),
        "has_more": cursor < len(room.log),
        "authority": room.authority,
    }


@room_method("groups.rename", 4117, 5117)
def rename(call: MethodCall) -> Json:
    event_id, name = identifier(call.params, "event_id"), room_name(call.params, "name")
    room = rooms_of(call).find(call)
    event = room.append(event_id, "room.renamed", SYSTEM, {"name": name})
    if not event["idempotent"]:
        room.name, room.revision = name, room.revision + 1
    return {"room": room.describe(idempotent=event["idempotent"]) | {"event": event}}


def _stop(call: MethodCall, room: Room, default_cancel_id: str) -> int:
    cancel_id = call.optional_text("cancel_id") or default_cancel_id
    room.append(f"room-stop:{cancel_id}", "room.stop_requested", room.actor, {"cancel_id": cancel_id})
    return tasks.stop(call.gateway, room)


@room_method("groups.stop", 5116, 5116)
def stop(call: MethodCall) -> Json:
    return {"cancelled": _stop(call, rooms_of(call).owned(call), "desktop-stop")}


@room_method("groups.disband", 4113, 5114)
def disband(call: MethodCall) -> Json:
    room = rooms_of(call).owned(call, disbanded_too=True)
    if not room.disbanded_at:
        _stop(call, room, "room-disbanded")
        room.disbanded_at, room.revision = call.env.clock.now(), room.revision + 1
    event = room.append("system:room-disbanded", "room.disbanded", SYSTEM, {"room_id": room.id})
    tombstone = {"room_id": room.id, "disbanded_at": room.disbanded_at, "event": event}
    return {"tombstone": tombstone | {"idempotent": event["idempotent"]}}


@room_method("groups.approve", 5119, 5119)
def approve(call: MethodCall) -> Json:
    """Answer an approval that `groups.state` lists under `pending_actions`."""
    task = rooms_of(call).find(call).tasks.get(call.optional_text("task_id"))
    pending = (task.pending_action() if task else None) or {}
    keys = ("member_id", "execution_generation", "request_id")
    is_current = all(call.params.get(key) == pending.get(key) for key in keys)
    if not (task and task.approval and task.connection and is_current):
        raise RequestError("room approval is no longer pending")
    if (choice := call.params.get("choice")) not in ("once", "deny"):
        raise RequestError("room approval choice must be once or deny")
    answer = {"jsonrpc": "2.0", "id": task.approval["id"], "result": {"choice": choice}}
    task.approval = None
    call.env.spawn(task.connection.receive(answer))
    return {"approved": True, "result": {"resolved": 1}}


@room_method("groups.retry", 5118, 5118)
def retry(call: MethodCall) -> Json:
    room = rooms_of(call).find(call)
    task = room.tasks.get(call.optional_text("task_id"))
    if task is None or task.status != "deferred":
        raise RequestError("no retryable room task matches task_id")
    task.status = "queued"
    call.env.spawn(task.run(call.gateway))
    generations = {"execution_generation": task.generation, "cancel_generation": task.cancellations}
    return {
        "retried": True,
        "task": {"room_id": room.id, "status": "queued"} | task.coordinates | generations,
    }
