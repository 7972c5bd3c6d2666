"""`groups.*` between gateways: grants, replicas of a room's log, and handing over its authority."""

import hashlib
from typing import Any
from urllib.parse import urlsplit

import orjson

from ....core.outbound import is_loopback
from ....core.registry import method
from ...home.profile import Profile
from ...home.toolsets import enabled_toolsets
from ...messages import Json, RpcError
from ...rpc.call import MethodCall
from .hosted import MAX_PAGE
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

PROTOCOL = 2
FEATURES = (
    *("authority_epoch", "coordinator_fencing", "room_identity", "monotonic_log", "idempotent_send"),
    *("replayable_disband", "typed_events", "actor_identity", "log_replication", "authority_takeover"),
)
NO_ENDPOINT = {"available": False, "reason": "not_configured"}
GRANT_SCOPE = ("room_id", "home_install_id", "authority_gateway_id", "member_id")


def _with_digest(fields: Json, key: str) -> Json:
    return fields | {key: hashlib.sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)).hexdigest()}


def _catalog(call: MethodCall, profile: Profile) -> Json:
    policy = {
        "version": 1,
        "target_profile": profile.name,
        "enabled_toolsets": enabled_toolsets(profile),
        "approval_mode": profile.approval_mode,
        "max_iterations": 2**53 - 1,
    }
    catalog = {
        "installation_id": rooms_of(call).gateway_id,
        "protocol_versions": [PROTOCOL],
        "link_modes": ["direct"],
        "persistent_process": True,
        "text": True,
        "attachments": False,
        "execution_policy": _with_digest(policy, "policy_digest"),
        "endpoint": NO_ENDPOINT,
    }
    return _with_digest(catalog, "catalog_digest")


def _profile(call: MethodCall) -> Profile:
    try:
        return call.profile()
    except RpcError as error:
        raise RequestError(error.message) from None


@method("groups.capabilities")
def capabilities(call: MethodCall) -> Json:
    link: Json = {"enabled": False, "reason": "gateway_roomlink_secret_unavailable"}
    if profile := call.gateway.home.find(call.params.get("profile")):
        catalog = _catalog(call, profile)
        link = {"enabled": True, "profile": profile.name, "catalog": catalog, "endpoint": NO_ENDPOINT}
    return {
        "protocol_version": PROTOCOL,
        "driver": True,
        "persistent_process": link["enabled"],
        "authority_gateway_id": rooms_of(call).gateway_id,
        "room_link": link,
        "features": list(FEATURES),
        "methods": [name for name in call.env.contracts.methods if name.startswith("groups.")],
        "max_log_limit": MAX_PAGE,
    }


@room_method("groups.peer.invite", 4120, 4120)
def invite(call: MethodCall) -> Json:
    profile, seconds = _profile(call), call.params.get("ttl_seconds") or 3600
    if not isinstance(seconds, int | float) or not 60 <= seconds <= 86_400:
        raise RequestError("ttl_seconds must be between 60 and 86400")
    grant = f"{call.env.ids.hex(64)}.{call.env.ids.hex()}"
    rooms_of(call).grants[grant] = {
        **{key: identifier(call.params, key) for key in GRANT_SCOPE},
        "authority_epoch": bounded(call.params, "authority_epoch", None, 1),
        "target_profile": profile.name,
        "expires_at": call.env.clock.now() + seconds,
    }
    catalog = _catalog(call, profile)
    return {"grant": grant, "target_profile": profile.name, "catalog": catalog, "endpoint": NO_ENDPOINT}


def _claims(call: MethodCall, profile_name: str) -> Json:
    claims = rooms_of(call).grants.get(call.optional_text("grant"))
    if claims is None or claims["expires_at"] < call.env.clock.now():
        raise RequestError("room grant is invalid")
    if claims["target_profile"] != profile_name:
        raise RequestError("room grant target does not match this profile")
    return claims


@room_method("groups.peer.revoke", 4122, 4122)
def revoke(call: MethodCall) -> Json:
    _claims(call, _profile(call).name)["revoked"] = True
    return {"revoked": True}


def _transport_security(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise RequestError("target_url is invalid") from None
    if parts.scheme == "https" and parts.hostname:
        return "tls"
    if parts.scheme == "http" and is_loopback(parts.hostname or ""):
        return "loopback"
    raise RequestError("target_url must use https outside the local machine")


@room_method("groups.peer.register", 5120, 5120)
def register(call: MethodCall) -> Json:
    """The mock dials no peer, so it accepts only a grant that this same gateway issued."""
    security = _transport_security(call.optional_text("target_url"))
    claims, room = _claims(call, call.optional_text("target_profile")), rooms_of(call).find(call)
    route = (room.id, call.optional_text("member_id"), room.gateway_id, room.epoch)
    scope = tuple(claims[key] for key in ("room_id", "member_id", "authority_gateway_id", "authority_epoch"))
    if claims.get("revoked") or scope != route:
        raise RequestError("room grant is revoked, or its scope does not match this route")
    room.routes[claims["member_id"]] = call.optional_text("grant")
    return {
        "registered": True,
        "mode": "direct",
        "transport_security": security,
        "target_install_id": rooms_of(call).gateway_id,
        "target_profile": claims["target_profile"],
    }


def _is_event(event: Any) -> bool:
    kinds = {"seq": int, "event_id": str, "kind": str, "actor": dict, "payload": dict}
    return isinstance(event, dict) and all(isinstance(event.get(key), kind) for key, kind in kinds.items())


@room_method("groups.replicate", 4116, 5116)
def replicate(call: MethodCall) -> Json:
    """Store a page of `groups.log`. Repeats are skipped; gaps and older epochs are refused."""
    params, replicas = call.params, rooms_of(call).replicas
    room_id, name = identifier(params, "room_id", RequestError), room_name(params, "room_name", RequestError)
    members, page = params.get("members"), params.get("page")
    if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
        raise RequestError("members must be a list of objects")
    if not (isinstance(page, dict) and isinstance(page.get("authority"), dict)):
        raise RoomError("page must be a result of groups.log")
    if not isinstance(page.get("events"), list) or not all(map(_is_event, page["events"])):
        raise RoomError("page.events must be a list of events")
    gateway_id = identifier(page["authority"], "gateway_id", RequestError)
    replica = replicas.get(room_id) or Room(room_id, name, members, gateway_id, call.env.clock)
    epoch = bounded(page["authority"], "epoch", None, replica.epoch)
    fresh = [event for event in page["events"] if event["seq"] > len(replica.log)]
    if any(event["seq"] != seq for seq, event in enumerate(fresh, len(replica.log) + 1)):
        raise RoomError("page skips sequences the replica has not stored")
    if len({event["event_id"] for event in fresh} - replica.events.keys()) < len(fresh):
        raise RoomError("page repeats an event_id")
    replica.latest_known = bounded(page, "latest_seq", 0, 0)
    replica.name, replica.members, replica.gateway_id, replica.epoch = name, members, gateway_id, epoch
    for event in fresh:
        actor = {key: str(event["actor"].get(key, "")) for key in ("kind", "id")}
        replica.append(event["event_id"], event["kind"], actor, event["payload"])
    replicas[room_id] = replica
    return {
        "room_id": room_id,
        "stored_seq": len(replica.log),
        "ingested": len(fresh),
        "authority": replica.authority,
        "caught_up": len(replica.log) >= replica.latest_known,
    }


def _replica(call: MethodCall, bad_id: type[Exception]) -> Room:
    replica = rooms_of(call).replicas.get(identifier(call.params, "room_id", bad_id))
    if replica is None:
        raise RoomError("replica not found")
    return replica


@room_method("groups.replica_state", 4117, 5117)
def replica_state(call: MethodCall) -> Json:
    replica = _replica(call, RequestError)
    return {
        "room_id": replica.id,
        "name": replica.name,
        "members": replica.members,
        "authority": replica.authority,
        "last_seq": len(replica.log),
        "latest_seq": max(replica.latest_known, len(replica.log)),
        "event_bytes": sum(len(orjson.dumps(event["payload"])) for event in replica.log),
        "created_at": replica.created_at,
        "updated_at": replica.updated_at,
    }


def _transfer_authority(room: Room, kind: str, gateway_id: str, epoch: int) -> Json:
    moved = {"authority_gateway_id": gateway_id, "authority_epoch": epoch}
    payload = moved | {"previous_gateway_id": room.gateway_id}
    room.gateway_id, room.epoch = gateway_id, epoch
    room.append(f"system:authority-{kind}:{epoch}", f"authority.{kind}", SYSTEM, payload)
    return {"room_id": room.id} | moved


@room_method("groups.promote", 4118, 5118)
def promote(call: MethodCall) -> Json:
    """Turn a replica into a hosted room, at the next epoch."""
    if call.params.get("confirm") is not True:
        raise RoomError("promotion requires confirm: true")
    rooms, room = rooms_of(call), _replica(call, RoomError)
    if room.gateway_id == rooms.gateway_id or room.id in rooms.hosted:
        raise RoomError("this gateway already has a room with that id")
    previous = {"previous_gateway_id": room.gateway_id, "previous_epoch": room.epoch}
    moved = _transfer_authority(room, "claimed", rooms.gateway_id, room.epoch + 1)
    rooms.hosted[room.id] = rooms.replicas.pop(room.id)
    return moved | previous | {"claim_seq": len(room.log), "latest_seq": len(room.log)}


@room_method("groups.demote", 4119, 5119)
def demote(call: MethodCall) -> Json:
    """Give up a room, on proof that another gateway holds a later epoch."""
    identifier(call.params, "room_id", RequestError)
    gateway_id = identifier(call.params, "observed_gateway_id", RequestError)
    room = rooms_of(call).find(call)
    if (room.gateway_id, room.epoch) == (gateway_id, call.params.get("observed_epoch")):
        held = {"authority_gateway_id": gateway_id, "authority_epoch": room.epoch}
        return {"room_id": room.id, "idempotent": True} | held
    epoch = bounded(call.params, "observed_epoch", None, room.epoch + 1)
    return _transfer_authority(rooms_of(call).owned(call), "lost", gateway_id, epoch) | {"idempotent": False}
