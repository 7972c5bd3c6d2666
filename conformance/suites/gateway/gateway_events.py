"""A session's events: their numbers, and who gets them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ...clients.gateway import GatewayClient, RunSession, wait_for_agent
from ...clients.rpc_connection import RpcConnection
from ...clients.rpc_response import Frame
from ...clients.target import Target
from ...engine.check import Blocked, Failed
from ...engine.omissions import if_possible
from .scripted import ObservedTurn, learn_model, script
from .under_test import PROTOCOL, gateway_check, require_websocket, socket_gateway, warm_up

SOURCE = f"{PROTOCOL}: events and reconnecting"


async def stir(client: RpcConnection, session: RunSession) -> None:
    """Make a session send events: by a turn if the model is ours, and else by a new title."""
    gateway = client.gateway
    with if_possible("the events of a turn"):
        if await learn_model(gateway.target):
            await (
                await ObservedTurn.submit(
                    client, session, script({"reasoning": "Count."}, "One, two, three.")
                )
            ).end()
            return
    await retitle(client, session)


async def retitle(client: RpcConnection, session: RunSession) -> None:
    """Give a session a new title, and wait for the event that follows."""
    gateway, start = client.gateway, len(client.frames)
    await gateway.require_store()
    (await client.call("session.title", session.ids | {"title": gateway.target.name("title")})).need()
    await client.wait(lambda _: client.events(session.id, start), "an event after a new title", start)


@asynccontextmanager
async def built_session(gateway: GatewayClient) -> AsyncIterator[tuple[RpcConnection, RunSession]]:
    """A session that has sent its first event, which it does once its agent is built."""
    await warm_up(gateway.target)
    async with gateway.connect() as client, gateway.session(client) as session:
        await wait_for_agent(client, session)
        yield client, session


def numbers_of(events: list[Frame]) -> list[Any]:
    """Return the `seq` of each event, or None where it has none."""
    return [event.get("seq") if isinstance(event.get("seq"), int) else None for event in events]


def last_number(client: RpcConnection, session: RunSession) -> int:
    """Return the highest `seq` that a client has had from a session."""
    numbers = numbers_of(client.events(session.id))
    if None in numbers:
        raise Blocked("events have no seq")
    return max(numbers)


@gateway_check("gateway.seq", source=SOURCE)
async def events_are_numbered(target: Target) -> None:
    """Each session numbers its events from 1, without gaps."""
    gateway = await socket_gateway(target)
    for _ in range(2):  # the second shows a count that is shared between sessions
        async with built_session(gateway) as (client, session):
            with if_possible("events after a session's first"):
                await stir(client, session)
            numbers = numbers_of(client.events(session.id))
        if numbers != list(range(1, len(numbers) + 1)):
            observed = "events without a seq" if None in numbers else f"seq {numbers[:30]}"
            raise Failed("seq 1, 2, 3 and so on", observed)


@gateway_check("gateway.reconnect", source=SOURCE, subjects=["session.activate"])
async def session_outlives_its_connection(target: Target) -> None:
    """After its client is lost, a session is still there for a new one, and its numbers go on."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    async with built_session(gateway) as (first, session):
        last = last_number(first, session)
        await first.close()
        async with gateway.connect() as second:
            await second.settle()
            answer = (await second.call("session.activate", session.ids)).handled()
            answer.require(answer.get("session_id") == session.id, "the same live session after a reconnect")
            await stir(second, session)
            numbers = numbers_of(second.events(session.id))
    if not all(number and number > last for number in numbers):
        raise Failed(f"seq to go on after {last}", f"seq {numbers[:30]}")


@gateway_check("gateway.clients", source=SOURCE, subjects=["session.activate"])
async def attached_clients_share_events(target: Target) -> None:
    """Every client that is attached to a session gets its events."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    async with built_session(gateway) as (first, session), gateway.connect() as second:
        last_number(first, session)
        (await second.call("session.activate", session.ids)).need()
        await stir(second, session)
        last = last_number(second, session)
        await first.wait(
            lambda _: last in numbers_of(first.events(session.id)),
            "events for the first client after a second has attached",
        )


@gateway_check("gateway.clients.isolated", source=SOURCE)
async def unattached_clients_get_nothing(target: Target) -> None:
    """A client gets no event of a session that it is not attached to."""
    require_websocket(target)
    gateway = await socket_gateway(target)
    async with gateway.connect() as bystander:
        await bystander.settle()
        async with built_session(gateway) as (client, session):
            with if_possible("events after a session's first"):
                await stir(client, session)
            await bystander.settle()
            if leaked := bystander.events(session.id):
                shown = {"event": gateway.view(leaked[0])}
                raise Failed("no event of another client's session", f"{len(leaked)} events", exchange=shown)
