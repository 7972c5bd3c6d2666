"""Group rooms: a roster and an append-only log, under one gateway's authority.

Rooms belong to the installation, not to a profile, since their members are profiles.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any

from ....core.clock import Clock
from ....core.registry import method
from ...messages import Json, RpcError
from ...rpc.call import MethodCall

if TYPE_CHECKING:
    from .tasks import Task

IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}")
MAX_NAME_CHARS = 200
SYSTEM = {"kind": "system", "id": "room-control"}


class RoomError(Exception):
    """A refusal by the room store. Each method reports it under a code of its own."""

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason: str | None = reason


class RequestError(Exception):
    """Any other refusal, which Hermes reports under the method's catch-all code."""


def room_method(name: str, room_code: int, other_code: int) -> Callable[[Callable[[MethodCall], Json]], Any]:
    """Register a `groups.*` handler with the codes of its two kinds of refusal."""

    def register(handler: Callable[[MethodCall], Json]) -> Any:
        @method(name)
        @wraps(handler)
        def coded(call: MethodCall) -> Json:
            try:
                return handler(call)
            except RoomError as error:
                raise RpcError(room_code, str(error), error.reason and {"reason": error.reason}) from None
            except RequestError as error:
                raise RpcError(other_code, str(error)) from None

        return coded

    return register


def identifier(fields: Json, key: str, error: type[Exception] = RoomError) -> str:
    """Read a field that must be an id."""
    value = fields.get(key)
    if not isinstance(value, str) or not IDENTIFIER.fullmatch(value.strip()):
        raise error(f"{key} must be 1 to 128 letters, digits and ._:-")
    return value.strip()


def room_name(fields: Json, key: str, error: type[Exception] = RoomError) -> str:
    """Read a field that must be a room's name."""
    value = fields.get(key)
    if not isinstance(value, str) or not 0 < len(value.strip()) <= MAX_NAME_CHARS:
        raise error(f"{key} must have 1 to {MAX_NAME_CHARS} characters")
    return value.strip()


def bounded(fields: Json, key: str, default: int | None, low: int, high: int = 2**53) -> int:
    """Read a field that must be an integer from `low` to `high`."""
    value = default if fields.get(key) is None else fields[key]
    if not isinstance(value, int) or isinstance(value, bool) or not low <= value <= high:
        raise RoomError(f"{key} must be an integer from {low} to {high}")
    return value


@dataclass
class Room:
    """One room, hosted here or a replica."""

    id: str
    name: str
    members: list[Json]
    gateway_id: str
    clock: Clock
    epoch: int = 1
    revision: int = 1
    disbanded_at: float | None = None
    created_at: float = field(init=False)
    updated_at: float = field(init=False)
    log: list[Json] = field(default_factory=list)
    events: dict[str, Json] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    routes: dict[str, str] = field(default_factory=dict)  # the grant of each linked peer member
    latest_known: int = 0  # of a replica: how far its authority had got

    def __post_init__(self) -> None:
        self.created_at = self.updated_at = self.clock.now()

    @property
    def authority(self) -> Json:
        return {"gateway_id": self.gateway_id, "epoch": self.epoch}

    @property
    def actor(self) -> Json:
        return {"kind": "gateway", "id": self.gateway_id}

    def append(self, event_id: str, kind: str, actor: Json, payload: Json) -> Json:
        """Add an event. Repeating one gives it back marked `idempotent`; changing one is refused."""
        if earlier := self.events.get(event_id):
            if (earlier["kind"], earlier["payload"]) != (kind, payload):
                raise RoomError("event_id already exists with different content")
            return earlier | {"idempotent": True}
        self.updated_at = self.clock.now()
        event = self.events[event_id] = {
            "room_id": self.id,
            "seq": len(self.log) + 1,
            "event_id": event_id,
            "kind": kind,
            "actor": actor,
            "authority_epoch": self.epoch,
            "payload": payload,
            "created_at": self.updated_at,
            "idempotent": False,
        }
        self.log.append(event)
        return event

    def describe(self, *, idempotent: bool = False) -> Json:
        return {
            "room_id": self.id,
            "name": self.name,
            "members": self.members,
            "authority_gateway_id": self.gateway_id,
            "authority_epoch": self.epoch,
            "revision": self.revision,
            "created_at": self.created_at,
            "updated_at": self.updated_at,
            "idempotent": idempotent,
            "latest_seq": len(self.log),
            **({"disbanded_at": self.disbanded_at} if self.disbanded_at else {}),
        }


@dataclass
class Rooms:
    """A gateway's rooms, and the grants that it has issued."""

    gateway_id: str = ""
    hosted: dict[str, Room] = field(default_factory=dict)
    replicas: dict[str, Room] = field(default_factory=dict)
    grants: dict[str, Json] = field(default_factory=dict)

    def find(self, call: MethodCall, *, disbanded_too: bool = False) -> Room:
        room = self.hosted.get(identifier(call.params, "room_id"))
        if room is None or (room.disbanded_at and not disbanded_too):
            raise RoomError("hosted room not found")
        return room

    def owned(self, call: MethodCall, *, disbanded_too: bool = False) -> Room:
        """The room, if this gateway still has the authority to write to it."""
        room = self.find(call, disbanded_too=disbanded_too)
        if room.gateway_id != self.gateway_id:
            raise RoomError("another gateway has the authority over this room", "authority_conflict")
        return room


def rooms_of(call: MethodCall) -> Rooms:
    """Return the rooms of the call's gateway."""
    rooms = call.gateway.home.default.part(Rooms)
    rooms.gateway_id = rooms.gateway_id or f"install:{call.env.ids.hex()}"
    return rooms
