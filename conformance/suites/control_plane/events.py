"""A session's event stream: order, reach and resumption. A watch holds each event to its schema."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...clients.sse import EventStream, ServerSentEvent
from ...clients.target import Target
from ...resources import Resource
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from ..contract_suite import suite

SOURCE = "runtime contract: streamSessionEvents"
SUBJECTS = ["streamSessionEvents"]
BEACON_SECONDS = 0.02


def _say(stage: ProfileUnderTest, session: Resource) -> str:
    """Have the runtime send an event with a text of its own."""
    text = stage.target.name("mark") + "."
    stage.live(session).emit("status.update", {"kind": "status", "text": text})
    return text


async def _catch_up(stage: ProfileUnderTest, session: Resource, stream: EventStream) -> list[ServerSentEvent]:
    """Read up to the present. A stream may open before it has subscribed, so a mark is repeated."""
    marks = []

    async def beacon() -> None:
        pause = BEACON_SECONDS
        while True:
            marks.append(_say(stage, session))
            await asyncio.sleep(pause := pause * 1.5)

    sending = asyncio.create_task(beacon())
    try:
        return await stream.until(
            lambda event: any(mark in event.data for mark in marks), "the runtime's events"
        )
    finally:
        sending.cancel()


@asynccontextmanager
async def _listening(
    stage: ProfileUnderTest, session: Resource, after: str | None = None
) -> AsyncIterator[EventStream]:
    async with stage.http.stream("streamSessionEvents", session.path, query={"after": after}) as stream:
        stream.reply.expect_ok()
        await _catch_up(stage, session, stream)
        yield stream


def _first_seen(events: list[ServerSentEvent], texts: list[str]) -> list[str]:
    """The texts in the order in which they first appear. A normalised event may repeat a native one."""
    return list(dict.fromkeys(text for event in events for text in texts if text in event.data))


@suite.check("events.order", source=SOURCE, subjects=SUBJECTS)
async def stream_covers_the_session_in_order(target: Target) -> None:
    """One stream carries the events of successive turns, none lost and all in order."""
    stage = await ProfileUnderTest.of(target)
    session, deltas = await stage.session(), [f"<delta {number}>" for number in range(12)]
    async with _listening(stage, session) as stream:
        for part in (deltas[:6], deltas[6:]):
            await stage.run(session, {"text": part})
        await _catch_up(stage, session, stream)
        # The events that sum up a turn hold all of its deltas at once.
        single = [event for event in stream.events if len(_first_seen([event], deltas)) == 1]
        seen = _first_seen(single, deltas)
        stream.reply.require(seen == deltas, "12 deltas of two turns, in order", str(seen))


@suite.check("events.ids", source="runtime contract: RuntimeEvent", subjects=SUBJECTS)
async def ids_tell_events_apart(target: Target) -> None:
    """No two events of a stream have one id."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    async with _listening(stage, session) as stream:
        await stage.run(session, "Several words make several events.")
        await _catch_up(stage, session, stream)
        ids = [str(id) for event in stream.events if (id := dig(event.json, "id")) is not None]
        stream.reply.require(
            len(ids) == len(set(ids)), "distinct ids", f"{len(set(ids))} among {len(ids)} events"
        )


@suite.check("events.confined", source=SOURCE, subjects=SUBJECTS)
async def stream_has_one_session(target: Target) -> None:
    """A session's stream has none of the events of another session, even one that is being streamed too."""
    stage = await ProfileUnderTest.of(target)
    session, other = await stage.session(), await stage.session()
    async with _listening(stage, session) as stream, _listening(stage, other) as other_stream:
        foreign = _say(stage, other)
        await _catch_up(stage, other, other_stream)
        await _catch_up(stage, session, stream)
        stream.reply.require(
            not _first_seen(stream.events, [foreign]), "only its own events", "another session's"
        )


@suite.check("events.resume", source=SOURCE, subjects=SUBJECTS)
async def after_resumes_the_stream(target: Target) -> None:
    """With `after`, a stream starts with the events that were missed, and repeats none from before."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    async with _listening(stage, session) as stream:
        had = [_say(stage, session) for _ in range(2)]
        last = (await stream.until(lambda event: had[-1] in event.data, "the runtime's event"))[-1]
    # A server that sends bare native frames offers only their sequence number.
    cursor = last.id or dig(last.json, "id") or dig(last.json, "params", "seq")
    stream.reply.require(cursor, "an event id to resume from", "the event has none")
    missed = [_say(stage, session) for _ in range(3)]
    async with _listening(stage, session, str(cursor)) as resumed:
        seen = _first_seen(resumed.events, [had[0], *missed])
        resumed.reply.require(seen == missed, f"the 3 missed events: {missed}", str(seen))


@suite.check("events.after-resume", source=SOURCE, subjects=SUBJECTS)
async def stream_follows_a_resumed_session(target: Target) -> None:
    """A session that was closed and resumed has a new native id, and its stream still carries its events."""
    stage = await ProfileUnderTest.of(target)
    session = await stage.session()
    await stage.run(session, "Stored.")
    await stage.close(session)
    await stage.resume(session)
    async with _listening(stage, session):
        pass
