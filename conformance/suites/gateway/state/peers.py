"""What lasts in a room: its messages, its members' tasks, grants to peers, and the loss of its authority."""

from collections.abc import Iterator
from typing import Any

from ....engine.check import Unsupported
from ..scripted import script
from .family import REFUSED, TEXT, Family, Read, StateStep
from .groups import RoomModel
from .patterns import Json, Rows, equal_to, matches
from .playing import own_profile


class Peers(RoomModel):
    """One room, whose log a member's turn may add to at any time."""

    def reads(self) -> Iterator[Read]:
        yield from ()

    @property
    def ids(self) -> Json:
        return self.rooms["a"].ids

    async def _state_when(self, status: Any, what: str) -> Json:
        answer = await self.target.poll(
            lambda: self.call("groups.state", self.ids),
            lambda now: matches(status, now.get("driver_status")),
            what,
        )
        self.expect(answer, {})
        return answer["driver_status"]

    async def _log_when(self, words: str) -> None:
        await self.target.poll(
            lambda: self.call("groups.log", self.ids),
            lambda now: words in str(now.result),
            f"{words} in the log",
        )

    async def _send(self, text: str) -> None:
        params = self.ids | {
            "event_id": self.target.name("event"),
            "payload": {"text": text, "thread_id": self.name},
        }
        await self.refuse_unknown("groups.send", params, "room_id")
        for again in (False, True):
            event = {"kind": "message.user", "payload": params["payload"], "idempotent": again}
            sent = await self.write(
                "groups.send", params, {"accepted": True, "driver_started": True, "event": event}
            )
        logged = Rows("event_id", {sent.get("event", "event_id"): {"payload": params["payload"]}})
        self.expect(await self.call("groups.log", self.ids), {"events": logged})

    async def _pending(self, kind: str) -> Json:
        status = await self._state_when({"pending_actions": [{"kind": kind}]}, f"a pending {kind}")
        self.gateway.policy.own.update(map(str, status["pending_actions"][0].values()))
        return status["pending_actions"][0]

    def _require_double(self) -> None:
        if not self.gateway.policy.trust.double:
            raise Unsupported("only a double plays a member's turn without a peer or a lasting session")

    def _scope(self, member: str) -> Json:
        self.gateway.policy.own.add(host := self.rooms["a"].seen["authority_gateway_id"])
        return {
            "home_install_id": host,
            "authority_gateway_id": host,
            "authority_epoch": 1,
            "member_id": member,
        }

    async def invite_and_revoke(self) -> None:
        scope = self._scope(member := f"{self.name}-far")
        link = (await self.call("groups.capabilities", {})).need().get("room_link") or {}
        if not link.get("enabled"):
            raise Unsupported("the gateway takes no peers")
        await self.write("groups.peer.invite", self.ids | scope | {"ttl_seconds": 1}, REFUSED)
        shows = {key: equal_to(link.get(key), "as in groups.capabilities") for key in ("catalog", "endpoint")}
        invited = await self.write("groups.peer.invite", self.ids | scope | {"ttl_seconds": 60}, shows)
        grant = {"grant": invited["grant"]}
        route = {
            "member_id": member,
            "target_url": f"https://{self.name}.invalid",
            "target_profile": "default",
        }
        route |= self.ids | grant | {"catalog": invited["catalog"]}
        if is_double := self.gateway.policy.trust.double:
            keys = ("room_id", "member_id", "target_url", "target_profile", "grant")
            await self.refuse_unknown("groups.peer.register", route, *keys)
            await self.write("groups.peer.register", route, {"registered": True})
            routes = {"driver_status": {"peer_routes": [{"member_id": member}]}}
            self.expect(await self.call("groups.state", self.ids), routes)
        await self.refuse_unknown("groups.peer.revoke", grant, "grant")
        await self.write("groups.peer.revoke", grant, {"revoked": True})
        if is_double:
            await self.write("groups.peer.register", route, REFUSED)

    async def invite_to_another_profile(self) -> None:
        """A grant is for one profile, whose settings its catalog shows."""
        named = {"profile": await own_profile(self.target)}
        catalog = {"execution_policy": {"target_profile": named["profile"]}}
        for mode in ("smart", "manual"):
            await self.write("config.set", named | {"key": "approvals.mode", "value": mode})
            catalog["execution_policy"]["approval_mode"] = mode
            link = {"room_link": named | {"enabled": True, "catalog": catalog}}
            self.expect(await self.call("groups.capabilities", named), link)
        params = self.ids | self._scope(f"{self.name}-other") | named | {"ttl_seconds": 60}
        shows = {"target_profile": named["profile"], "catalog": catalog}
        grant = {"grant": (await self.write("groups.peer.invite", params, shows))["grant"]}
        await self.write("groups.peer.revoke", grant, REFUSED)
        await self.write("groups.peer.revoke", grant | named, {"revoked": True})

    async def retry_absent_peer(self) -> None:
        self._require_double()
        await self._send(f"@far {TEXT}")
        params = self.ids | {"task_id": (await self._pending("retry"))["task_id"]}
        await self.refuse_unknown("groups.retry", params, "room_id", "task_id")
        await self.write("groups.retry", params, {"retried": True, "task": params | {"status": "queued"}})
        await self._log_when("'execution_generation': 2")
        await self._pending("retry")
        await self.write("groups.stop", self.ids, {"cancelled": 1})

    async def approve(self) -> None:
        self._require_double()
        await self._send(
            "@near " + script({"approval": "sh -c 'echo hermes-testkit'"}, {"wait": 0.1}, "Finished.")
        )
        pending, keys = await self._pending("approval"), ("member_id", "task_id", "request_id")
        params = (
            self.ids | {key: pending[key] for key in (*keys, "execution_generation")} | {"choice": "deny"}
        )
        await self.refuse_unknown("groups.approve", params, "room_id", *keys)
        await self.write("groups.approve", params | {"execution_generation": 99}, REFUSED)
        await self.write("groups.approve", params | {"choice": "always"}, REFUSED)
        await self.write("groups.approve", params, {"approved": True})
        self.expect(await self.call("groups.state", self.ids), {"driver_status": {"pending_actions": []}})
        await self.write("groups.approve", params, REFUSED)
        await self._log_when("turn.settled")

    async def demote(self) -> None:
        moved = {"authority_gateway_id": f"{self.name}-host", "authority_epoch": 3}
        params = self.ids | {"observed_gateway_id": moved["authority_gateway_id"], "observed_epoch": 3}
        for again in (False, True):
            await self.write("groups.demote", params, moved | {"idempotent": again})
        self.expect(await self.call("groups.state", self.ids), {"room": moved})
        await self.refuse_unknown("groups.demote", params, "room_id", "observed_gateway_id")
        await self.write("groups.demote", params | {"observed_epoch": 2}, REFUSED)


FAMILY = Family(
    "peers",
    "A room takes a message once, a grant holds until it is revoked, and authority moves only forward.",
    Peers,
    methods="""groups.peer.invite groups.peer.revoke groups.peer.register groups.send groups.retry
        groups.approve groups.demote""",
    needs=("groups.create", "groups.peer.invite"),
    opening=[StateStep(Peers.create, "a"), StateStep(Peers.invite_and_revoke)],
    steps=[
        StateStep(Peers.invite_to_another_profile),
        StateStep(Peers.retry_absent_peer),
        StateStep(Peers.approve),
        StateStep(Peers.demote),
    ],
    in_own_profile=False,
)
