"""Group rooms: their names, logs, pages and tombstones, and replicas of them. No member is given a turn."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .family import REFUSED, TEXT, Family, Read, StateModel, StateStep, existing
from .patterns import EMPTY, PRESENT, All, Json, Whole, equal_to, of_length


@dataclass
class RoomState:
    """What one room should be."""

    id: str
    name: str
    members: list[Json]
    events: list[Whole] = field(default_factory=list)
    is_disbanded: bool = False
    seen: Json = field(default_factory=dict)

    @property
    def ids(self) -> Json:
        return {"room_id": self.id}

    @property
    def whole(self) -> Whole:
        shown = {
            "name": self.name,
            "members": self.members,
            "disbanded_at": PRESENT if self.is_disbanded else None,
        }
        return Whole(
            self.ids | shown, self.seen, ("revision", "updated_at", "latest_seq", "idempotent", "event")
        )

    @property
    def listed(self) -> All:
        return All(self.whole, {"idempotent": EMPTY, "latest_seq": len(self.events)})

    def log(self, kind: str, **fields: Any) -> Whole:
        """Add an event that the log must show."""
        self.events.append(
            Whole(self.ids | {"seq": len(self.events) + 1, "kind": kind} | fields, {}, ("idempotent",))
        )
        return self.events[-1]

    def page(self, since: int, limit: int) -> Json:
        events, total = self.events[since : since + limit], len(self.events)
        cursor = since + len(events)
        return {
            "events": [All(event, {"idempotent": EMPTY}) for event in events],
            "cursor": cursor,
            "latest_seq": total,
            "has_more": cursor < total,
        }


class RoomModel(StateModel):
    """Rooms of the run's own. They belong to the installation, not to a profile."""

    async def open(self) -> None:
        self.rooms: dict[str, RoomState] = {}

    def reads(self) -> Iterator[Read]:
        everything = {room.id: room.listed for room in self.rooms.values()}
        standing = {room.id: room.listed for room in self.rooms.values() if not room.is_disbanded}
        yield Read("groups.list", {}, {"rooms": self.rows("room_id", standing)})
        yield Read("groups.list", {"include_disbanded": True}, {"rooms": self.rows("room_id", everything)})
        for room in self.rooms.values():
            ids = room.ids | {"include_disbanded": room.is_disbanded}
            if room.is_disbanded:
                yield Read("groups.state", room.ids, REFUSED)
                yield Read("groups.log", room.ids, REFUSED)
            idle = {"running": True, "working": False, "blocked": False, "pending_actions": []}
            status = {} if room.is_disbanded else {"driver_status": idle}
            yield Read("groups.state", ids, {"room": room.listed} | status)
            yield Read("groups.log", ids, room.page(0, 100))
            if len(room.events) > 2:
                yield Read("groups.log", ids | {"since_seq": 1, "limit": 1}, room.page(1, 1))

    def _members(self) -> list[Json]:
        far = {"kind": "peer", "peer_id": self.name, "installation_id": self.name, "profile": "far"}
        peer = {"profile": "far", "handle": "far", "target": far | {"capability_digest": "0" * 64}}
        near = {"profile": "default", "handle": "near"}
        return [near | {"member_id": f"{self.name}-near"}, peer | {"member_id": f"{self.name}-far"}]

    async def create(self, key: str) -> None:
        room = RoomState(f"{self.name}-{key}", f"Room {key} {TEXT}", self._members())
        params = room.ids | {"name": room.name, "members": room.members}
        await self.write("groups.create", params, {"room": All(room.whole, {"idempotent": False})})
        self.rooms[key] = room
        await self.write("groups.create", params, {"room": All(room.whole, {"idempotent": True})})
        await self.write("groups.create", params | {"name": "Another"}, REFUSED)
        host = equal_to(room.seen.get("authority_gateway_id"), "that of a room made here")
        self.expect(
            await self.call("groups.capabilities", {}), {"driver": True, "authority_gateway_id": host}
        )

    async def turn_pages(self) -> None:
        existing(self.rooms, "b")
        both = await self.call("groups.list", {"limit": 2})
        self.expect(both, {"rooms": of_length(2)})
        for offset, row in enumerate(both.rows("rooms")):
            same = equal_to(row.get("room_id"), "the room at that offset")
            shows = {"rooms": [{"room_id": same}], "next_offset": offset + 1}
            self.expect(await self.call("groups.list", {"limit": 1, "offset": offset}), shows)

    async def rename(self, key: str, name: str) -> None:
        room = existing(self.rooms, key)
        event_id, room.name = f"{room.id}-{len(room.events)}", name
        event = room.log("room.renamed", event_id=event_id, payload={"name": name})
        for again in (False, True):
            shows = {"event": All(event, {"idempotent": again}), "idempotent": again}
            params = room.ids | {"event_id": event_id, "name": name}
            await self.write("groups.rename", params, {"room": All(room.whole, shows)})

    async def stop(self, key: str) -> None:
        room = existing(self.rooms, key)
        given = {"cancel_id": f"{room.id}-stop"}
        await self.write("groups.stop", room.ids | given, {"cancelled": 0})
        room.log("room.stop_requested", payload=given)

    async def disband(self, key: str) -> None:
        room = existing(self.rooms, key)
        given = {"cancel_id": f"{room.id}-end"}
        room.log("room.stop_requested", payload=given)
        event = room.log("room.disbanded")
        for again in (False, True):
            shows = {"event": All(event, {"idempotent": again}), "disbanded_at": PRESENT, "idempotent": again}
            await self.write("groups.disband", room.ids | given, {"tombstone": room.ids | shows})
        room.is_disbanded = True

    async def replicate_and_promote(self, key: str, source_key: str) -> None:
        source = existing(self.rooms, source_key)
        room = RoomState(f"{self.name}-{key}", f"Replica {TEXT}", source.members)
        log = (await self.call("groups.log", source.ids)).need().rows("events")
        events = [{**event, **room.ids} for event in log]
        for event in events:
            self.gateway.policy.own.add(str(event.get("event_id")))
            room.log(str(event.get("kind")), payload=event.get("payload"))
        authority = {"gateway_id": f"{self.name}-host", "epoch": 1}
        for count, ingested in ((1, 1), (len(events), len(events) - 1)):
            page = {"events": events[:count], "authority": authority, "latest_seq": len(events)}
            params = room.ids | {"room_name": room.name, "members": room.members, "page": page}
            shows = {"stored_seq": count, "ingested": ingested, "caught_up": count == len(events)}
            await self.write("groups.replicate", params, room.ids | shows | {"authority": authority})
            shows = {"name": room.name, "members": room.members, "last_seq": count, "latest_seq": len(events)}
            self.expect(await self.call("groups.replica_state", room.ids), shows | {"authority": authority})
        await self.write("groups.promote", room.ids | {"confirm": False}, REFUSED)
        await self.refuse_unknown("groups.promote", {"confirm": True}, "room_id")
        shows = {"authority_epoch": 2, "previous_epoch": 1, "previous_gateway_id": authority["gateway_id"]}
        shows |= {
            "authority_gateway_id": source.seen.get("authority_gateway_id"),
            "latest_seq": len(events) + 1,
        }
        await self.write("groups.promote", room.ids | {"confirm": True}, room.ids | shows)
        room.log("authority.claimed")
        self.rooms[key] = room
        self.expect(await self.call("groups.replica_state", room.ids), REFUSED)


FAMILY = Family(
    "groups",
    "A room, its log and its replica read back page by page, and a disbanded one only when asked for.",
    RoomModel,
    methods="""groups.create groups.list groups.state groups.log groups.rename groups.stop groups.disband
        groups.replicate groups.replica_state groups.promote""",
    needs=("groups.create",),
    opening=[StateStep(RoomModel.create, "a"), StateStep(RoomModel.create, "b")],
    steps=[
        StateStep(RoomModel.turn_pages),
        StateStep(RoomModel.rename, "a", "Renamed"),
        StateStep(RoomModel.rename, "a", TEXT),
        StateStep(RoomModel.replicate_and_promote, "c", "a"),
        StateStep(RoomModel.stop, "a"),
        StateStep(RoomModel.disband, "a"),
    ],
    in_own_profile=False,
)
