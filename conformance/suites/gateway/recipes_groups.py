"""Recipes for group chats. A room needs two members, and a turn is only ever given to an absent peer."""

from typing import Any

from ...engine.check import Blocked, Excluded, Failed, Unsupported
from ...safety.fields import dig
from ...safety.guard import Unsafe
from .method_setup import MethodSetup, Placeholder, Recipe, name, of, text
from .scripted import script

ROOM = {"room_id": name}
PEER, LOCAL = text("{}-peer"), text("{}-local")
HOST = of("groups.create", "room", "authority_gateway_id")
_FAR = {"kind": "peer", "peer_id": PEER, "installation_id": PEER, "profile": "far"}
MEMBERS = [
    {"member_id": LOCAL, "profile": "default", "handle": "near"},
    {"member_id": PEER, "profile": "far", "handle": "far", "target": _FAR | {"capability_digest": "0" * 64}},
]
CREATED, COPIED = ("groups.create",), ("groups.replicate",)
GRANT = {"grant": of("groups.peer.invite", "grant")}


def _message(words: str) -> dict[str, Any]:
    return ROOM | {"event_id": text("{}-message"), "payload": {"text": words, "thread_id": name}}


async def _pending_action(setup: MethodSetup) -> Any:
    async def look() -> Any:
        return dig(await setup.do("groups.state", ROOM), "driver_status", "pending_actions")

    try:
        return (await setup.target.poll(look, seconds=min(setup.target.timeout, 3)))[0]
    except Failed:
        # On real Hermes none does within this time, which is no fault of its own.
        ending = Blocked if setup.gateway.policy.trust.double else Excluded
        raise ending("no member's turn came to wait for the user") from None


async def _ask_for_approval(setup: MethodSetup) -> None:
    if not setup.gateway.policy.trust.double:
        raise Unsafe("a member's turn would leave a session that the run cannot delete")
    await setup.result_of("groups.create")
    await setup.do("groups.send", _message("@near " + script({"approval": "sh -c 'echo hermes-testkit'"})))


async def _require_worker(setup: MethodSetup) -> None:
    """Without its worker, as over stdio, Hermes takes a copy of a room but cannot disband it."""
    if dig(await setup.result_of("groups.capabilities"), "driver") is False:
        raise Unsupported("the host has no group chat worker")


def _pending(key: str) -> Placeholder:
    async def value(setup: MethodSetup) -> Any:
        found = dig(await setup.fill(_pending_action), key)
        setup.gateway.policy.own.add(str(found))  # it is in the set-up's own room
        return found

    return value


_TASK = {key: _pending(key) for key in ("member_id", "task_id", "execution_generation", "request_id")}
_SCOPE = {"home_install_id": HOST, "authority_gateway_id": HOST, "authority_epoch": 1, "member_id": PEER}
_ROUTE = {"member_id": PEER, "target_url": text("https://{}.invalid"), "target_profile": "default"}
_EMPTY_LOG = {"events": [], "authority": {"gateway_id": PEER, "epoch": 1}}

RECIPES = {
    "groups.create": Recipe(ROOM | {"members": MEMBERS}),
    "groups.state": Recipe(ROOM, CREATED),
    "groups.log": Recipe(ROOM, CREATED),
    "groups.stop": Recipe(ROOM, CREATED),
    "groups.disband": Recipe(ROOM, CREATED),
    "groups.rename": Recipe(ROOM | {"name": text("{}-renamed")}, CREATED),
    "groups.demote": Recipe(ROOM | {"observed_gateway_id": PEER, "observed_epoch": 2}, CREATED),
    "groups.send": Recipe(_message("@far Hello"), CREATED),
    "groups.retry": Recipe(ROOM | _TASK, ("groups.send",)),
    "groups.approve": Recipe(ROOM | _TASK | {"choice": "deny"}, (_ask_for_approval,)),
    "groups.replicate": Recipe(ROOM | {"members": MEMBERS, "page": _EMPTY_LOG}, (_require_worker,)),
    "groups.replica_state": Recipe(ROOM, COPIED),
    "groups.promote": Recipe(ROOM | {"confirm": True}, COPIED),
    "groups.peer.invite": Recipe(ROOM | _SCOPE | {"ttl_seconds": 60}),
    "groups.peer.revoke": Recipe(GRANT),
    "groups.peer.register": Recipe(ROOM | _ROUTE | GRANT | {"catalog": of("groups.peer.invite", "catalog")}),
}
