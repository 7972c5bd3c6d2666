"""The replay of a session's events: what it holds, when it overflows, and whose numbers it uses."""

from typing import Any

from ...clients.gateway import RunSession
from ...clients.rpc_connection import RpcConnection
from ...clients.rpc_response import Frame, RpcResponse
from ...clients.target import Target
from ...engine.check import Excluded, Unsupported
from ...safety.fields import dig
from .gateway_events import SOURCE, built_session, last_number, numbers_of, retitle, stir
from .scripted import UNLOCK, ObservedTurn, learn_model, script
from .under_test import gateway_check, require_websocket, socket_gateway

REPLAY, STATS = "session.events.since", "session.events.stats"
_MOST_EVENTS = 5000  # that are made to fill a replay
_TITLES_BETWEEN_LOOKS = 32


async def _replay(client: RpcConnection, session: RunSession, seen: int) -> RpcResponse:
    last_seen = client.gateway.target.allow_literal(seen)
    return (await client.call(REPLAY, session.ids | {"last_seen": last_seen})).expect_ok()


async def _require_as_sent(
    client: RpcConnection, session: RunSession, answer: RpcResponse, after: int
) -> None:
    """Fail unless the answer has the live events after a number, and counts them rightly."""
    replayed, latest = answer.rows("events"), answer["latest_seq"]
    await client.wait(
        lambda _: latest in numbers_of(client.events(session.id)), "the event that latest_seq names"
    )
    wanted = [event for event in client.events(session.id) if event["seq"] > after][: len(replayed)]
    answer.require(
        replayed == wanted, f"the events after {after}, as sent", f"seq {numbers_of(replayed)[:30]}"
    )
    answer.require(answer["count"] == len(replayed), "the number of events in count", "another")


@gateway_check("gateway.replay", source=SOURCE, subjects=[REPLAY])
async def events_are_replayed(target: Target) -> None:
    """`session.events.since` gives exactly the events after `last_seen`, as they were sent."""
    async with built_session(await socket_gateway(target)) as (client, session):
        last_number(client, session)
        await stir(client, session)
        last = last_number(client, session)
        for seen in (*sorted({0, 1, last - 1, last}), 0):  # reading must not use them up
            answer = await _replay(client, session, seen)
            answer.require(answer["latest_seq"] >= last, f"a latest_seq of {last} or more", "a lower one")
            await _require_as_sent(client, session, answer, seen)
            answer.require(seen + len(answer.rows("events")) >= last, f"every event up to {last}", "fewer")
            answer.require(not answer["truncated"], "a short history to be whole", "truncated: true")


async def _overflow(client: RpcConnection, session: RunSession, room: int) -> None:
    """Send more events than there is room for: the words of one answer, or else new titles."""
    if await learn_model(client.gateway.target):
        words = " ".join(f"w{number}" for number in range(room + 1))
        turn = await ObservedTurn.submit(client, session, script(words))
        await turn.end()
    # A title's event is large, so the limit in bytes may come first.
    while last_number(client, session) <= room + 1:
        if numbers_of((await _replay(client, session, 0)).rows("events"))[:1] != [1]:
            return
        for _ in range(_TITLES_BETWEEN_LOOKS):
            await retitle(client, session)


def _first_kept(answer: RpcResponse) -> int:
    [first, *_] = numbers_of(answer.rows("events")) or [None]
    answer.require(first, "the latest events", "none")
    return first


# Hermes forgets the events of a session once 64 newer ones have sent any.
@gateway_check("gateway.replay.overflow", source=SOURCE, subjects=[REPLAY, STATS], alone=True)
async def lost_events_are_admitted(target: Target) -> None:
    """A full replay keeps the latest events, and says `truncated` exactly if some are missing."""
    gateway = await socket_gateway(target)
    if not (await learn_model(target) or gateway.policy.allows("write")):
        raise Excluded(
            "it needs hundreds of events, from a turn or from new titles", f"{UNLOCK}, or --allow write"
        )
    room = (await gateway.call(STATS)).need()["max_per_session"]
    if type(room) is not int or room > _MOST_EVENTS:
        raise Unsupported(f"the gateway keeps more than the {_MOST_EVENTS} events that a run would make")
    async with built_session(gateway) as (client, session):
        await _overflow(client, session, room)
        last, whole = last_number(client, session), await _replay(client, session, 0)
        whole.require(len(whole.rows("events")) <= room, "at most max_per_session events", "more")
        oldest, stats = _first_kept(whole), (await gateway.call(STATS)).expect_ok()
        is_counted = stats["sessions"] >= 1 and stats["events"] >= len(whole.rows("events"))
        stats.require(is_counted, "the events of a full replay to be counted", "fewer")
        for seen in sorted({0, max(oldest - 2, 0), oldest - 1, last - 1}):
            answer = await _replay(client, session, seen)
            first, events = _first_kept(answer), answer.rows("events")
            await _require_as_sent(client, session, answer, max(first - 1, seen))
            answer.require(first + len(events) > last, "the newest events to be kept", "older ones")
            # An event that comes while the answer is put together can push out one that is in it.
            if first > seen + 1:
                answer.require(answer["truncated"] is True, "truncated: true after a loss", "false")
            elif events[-1]["seq"] == answer["latest_seq"]:
                answer.require(answer["truncated"] is False, "truncated: false when none is missing", "true")


@gateway_check("gateway.replay.missed", source=SOURCE, subjects=[REPLAY])
async def missed_events_are_replayed(target: Target) -> None:
    """A client that comes back finds the events that were sent while no client was there."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    await gateway.require_store()
    async with built_session(gateway) as (first, session):
        seen, title = last_number(first, session), target.name("title")
        await first.close()
        async with gateway.connect() as second:
            await second.settle()
            (await second.call("session.title", session.ids | {"title": title})).need()
            answer = await target.poll(
                lambda: _replay(second, session, seen),
                lambda answer: title in str(answer.rows("events")),
                "the event of a new title in the replay",
            )
    numbers = numbers_of(answer.rows("events"))
    wanted = list(range(seen + 1, seen + 1 + len(numbers)))
    answer.require(numbers == wanted, f"seq to go on after {seen}", f"seq {numbers[:30]}")


@gateway_check("gateway.epoch", source=SOURCE, subjects=[REPLAY])
async def epoch_names_the_process(target: Target) -> None:
    """`gateway.ready` and the replay give one epoch, on every connection and for every session."""
    gateway, announced = await socket_gateway(target), []
    for _ in range(2):
        async with gateway.connect() as client:
            announced.append(_epoch_in(await client.event("gateway.ready")))
            answer = (await client.call(REPLAY, {"session_id": target.unknown_id()})).expect_ok()
        answer.require(announced[0] == announced[-1], "one replay_epoch on each connection", "another")
        answer.require(answer["epoch"] == announced[0], "the replay_epoch of gateway.ready", "another epoch")
        answer.require(not answer.rows("events"), "no events of a session that is not there", "some")


def _epoch_in(ready: Frame) -> Any:
    if not (epoch := dig(ready, "payload", "replay_epoch")):
        raise Unsupported("the gateway announces no epoch")
    return epoch
