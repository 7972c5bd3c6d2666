"""A session's events: their numbers, their replay, and who gets them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ...clients.gateway import GatewayClient, RunSession
from ...clients.rpc_connection import RpcConnection
from ...clients.rpc_response import Frame
from ...clients.target import Target
from ...engine.check import Blocked, Failed
from ...engine.omissions import if_possible
from .scripted import ObservedTurn, learn_model, script
from .under_test import PROTOCOL, gateway_check, require_websocket, socket_gateway, wait_for_agent, warm_up

SOURCE = f"{PROTOCOL}: events and reconnecting"
REPLAY = "session.events.since"


async def _stir(client: RpcConnection, session: RunSession) -> None:
    """Make a session send events: by a turn if the model is ours, and else by a new title."""
    gateway, start = client.gateway, len(client.frames)
    with if_possible("the events of a turn"):
        if await learn_model(gateway.target):
            await (await ObservedTurn.submit(client, session, script("One, two, three."))).end()
            return
    await gateway.require_store()
    (await client.call("session.title", session.ids | {"title": gateway.target.name("title")})).need()
    await client.wait(lambda _: client.events(session.id, start), "an event after a new title", start)


@asynccontextmanager
async def _built_session(gateway: GatewayClient) -> AsyncIterator[tuple[RpcConnection, RunSession]]:
    """A session that has sent its first event, which it does once its agent is built."""
    await warm_up(gateway.target)
    async with gateway.connect() as client, gateway.session(client) as session:
        await wait_for_agent(client, session)
        yield client, session


def _numbers(events: list[Frame]) -> list[Any]:
    return [event.get("seq") if isinstance(event.get("seq"), int) else None for event in events]


def _last_number(client: RpcConnection, session: RunSession) -> int:
    numbers = _numbers(client.events(session.id))
    if None in numbers:
        raise Blocked("events have no seq")
    return max(numbers)


@gateway_check("gateway.seq", source=SOURCE)
async def events_are_numbered(target: Target) -> None:
    """Each session numbers its events from 1, without gaps."""
    gateway = await socket_gateway(target)
    for _ in range(2):  # the second shows a count that is shared between sessions
        async with _built_session(gateway) as (client, session):
            with if_possible("events after a session's first"):
                await _stir(client, session)
            numbers = _numbers(client.events(session.id))
        if numbers != list(range(1, len(numbers) + 1)):
            observed = "events without a seq" if None in numbers else f"seq {numbers[:30]}"
            raise Failed("seq 1, 2, 3 and so on", observed)


@gateway_check("gateway.replay", source=SOURCE, subjects=[REPLAY])
async def events_are_replayed(target: Target) -> None:
    """`session.events.since` gives exactly the events after `last_seen`, as they were sent."""
    async with _built_session(await socket_gateway(target)) as (client, session):
        _last_number(client, session)
        await _stir(client, session)
        sent = client.events(session.id)
        last = _last_number(client, session)
        for seen in sorted({0, 1, last}):
            answer = (
                await client.call(REPLAY, session.ids | {"last_seen": target.allow_literal(seen)})
            ).expect_ok()
            replayed = answer.rows("events")
            wanted = [event for event in sent if event["seq"] > seen]
            numbers = _numbers(replayed)
            got = [event for event, number in zip(replayed, numbers, strict=True) if (number or 0) <= last]
            answer.require(got == wanted, f"the events after {seen}, as sent", f"seq {numbers[:30]}")
            answer.require(answer["count"] == len(replayed), "the number of events in count", "another")
            answer.require(answer["latest_seq"] >= last, f"a latest_seq of {last} or more", "a lower one")
            answer.require(not answer["truncated"], "a short history to be whole", "truncated: true")


@gateway_check("gateway.reconnect", source=SOURCE, subjects=["session.activate"])
async def session_outlives_its_connection(target: Target) -> None:
    """After its client is lost, a session is still there for a new one, and its numbers go on."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    async with _built_session(gateway) as (first, session):
        last = _last_number(first, session)
        await first.close()
        async with gateway.connect() as second:
            await second.settle()
            answer = (await second.call("session.activate", session.ids)).handled()
            answer.require(answer.get("session_id") == session.id, "the same live session after a reconnect")
            await _stir(second, session)
            numbers = _numbers(second.events(session.id))
    if not all(number and number > last for number in numbers):
        raise Failed(f"seq to go on after {last}", f"seq {numbers[:30]}")


@gateway_check("gateway.clients", source=SOURCE, subjects=["session.activate"])
async def attached_clients_share_events(target: Target) -> None:
    """Every client that is attached to a session gets its events."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    async with _built_session(gateway) as (first, session), gateway.connect() as second:
        _last_number(first, session)
        (await second.call("session.activate", session.ids)).need()
        await _stir(second, session)
        last = _last_number(second, session)
        await first.wait(
            lambda _: last in _numbers(first.events(session.id)),
            "events for the first client after a second has attached",
        )


@gateway_check("gateway.clients.isolated", source=SOURCE)
async def unattached_clients_get_nothing(target: Target) -> None:
    """A client gets no event of a session that it is not attached to."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    async with gateway.connect() as bystander:
        await bystander.settle()
        async with _built_session(gateway) as (client, session):
            with if_possible("events after a session's first"):
                await _stir(client, session)
            await bystander.settle()
            if leaked := bystander.events(session.id):
                shown = {"event": gateway.view(leaked[0])}
                raise Failed("no event of another client's session", f"{len(leaked)} events", exchange=shown)
