"""A session's event stream: order, reach and resumption. An invariant holds each event to its schema."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ....contracts.sse import ServerSentEvent
from ...clients.sse import EventStream
from ...resources import Resource
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from .declare import profile_check

SOURCE = "runtime contract: streamSessionEvents"
SUBJECTS = ["streamSessionEvents"]
BEACON_SECONDS = 0.02


def _say(tested: ProfileUnderTest, session: Resource) -> str:
    """Have the runtime send an event with a text of its own."""
    text = tested.target.name("mark") + "."
    tested.live(session).emit("status.update", {"kind": "status", "text": text})
    return text


async def _catch_up(
    tested: ProfileUnderTest, session: Resource, stream: EventStream
) -> list[ServerSentEvent]:
    """Read up to the present. A stream may open before it has subscribed, so a mark is repeated."""
    marks = []

    async def beacon() -> None:
        pause = BEACON_SECONDS
        while True:
            marks.append(_say(tested, session))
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
    tested: ProfileUnderTest, session: Resource, after: str | None = None
) -> AsyncIterator[EventStream]:
    async with tested.http.stream("streamSessionEvents", session.path, query={"after": after}) as stream:
        stream.reply.expect_ok()
        await _catch_up(tested, session, stream)
        yield stream


def _first_seen(events: list[ServerSentEvent], texts: list[str]) -> list[str]:
    """The texts in the order in which they first appear. A normalised event may repeat a native one."""
    return list(dict.fromkeys(text for event in events for text in texts if text in event.data))


@profile_check("events.order", source=SOURCE, subjects=SUBJECTS)
async def stream_covers_the_session_in_order(tested: ProfileUnderTest) -> None:
    """One stream carries the events of successive turns, none lost and all in order."""
    session, deltas = await tested.session(), [f"<delta {number}>" for number in range(12)]
    async with _listening(tested, session) as stream:
        for part in (deltas[:6], deltas[6:]):
            await tested.run(session, {"text": part})
        await _catch_up(tested, session, stream)
        # The events that sum up a turn hold all of its deltas at once.
        single = [event for event in stream.events if len(_first_seen([event], deltas)) == 1]
        seen = _first_seen(single, deltas)
        stream.reply.require(seen == deltas, "12 deltas of two turns, in order", str(seen))


@profile_check("events.ids", source="runtime contract: RuntimeEvent", subjects=SUBJECTS)
async def ids_tell_events_apart(tested: ProfileUnderTest) -> None:
    """No two events of a stream have one id."""
    session = await tested.session()
    async with _listening(tested, session) as stream:
        await tested.run(session, "Several words make several events.")
        await _catch_up(tested, session, stream)
        ids = [str(id) for event in stream.events if (id := dig(event.json, "id")) is not None]
        stream.reply.require(
            len(ids) == len(set(ids)), "distinct ids", f"{len(set(ids))} among {len(ids)} events"
        )


@profile_check("events.confined", source=SOURCE, subjects=SUBJECTS)
async def stream_has_one_session(tested: ProfileUnderTest) -> None:
    """A session's stream has none of the events of another session, even one that is being streamed too."""
    session, other = await tested.session(), await tested.session()
    async with _listening(tested, session) as stream, _listening(tested, other) as other_stream:
        foreign = _say(tested, other)
        await _catch_up(tested, other, other_stream)
        await _catch_up(tested, session, stream)
        stream.reply.require(
            not _first_seen(stream.events, [foreign]), "only its own events", "another session's"
        )


@profile_check("events.resume", source=SOURCE, subjects=SUBJECTS)
async def after_resumes_the_stream(tested: ProfileUnderTest) -> None:
    """With `after`, a stream starts with the events that were missed, and repeats none from before."""
    session = await tested.session()
    async with _listening(tested, session) as stream:
        had = [_say(tested, session) for _ in range(2)]
        last = (await stream.until(lambda event: had[-1] in event.data, "the runtime's event"))[-1]
    # A server that sends bare native frames offers only their sequence number.
    cursor = last.id or dig(last.json, "id") or dig(last.json, "params", "seq")
    stream.reply.require(cursor, "an event id to resume from", "the event has none")
    missed = [_say(tested, session) for _ in range(3)]
    async with _listening(tested, session, str(cursor)) as resumed:
        seen = _first_seen(resumed.events, [had[0], *missed])
        resumed.reply.require(seen == missed, f"the 3 missed events: {missed}", str(seen))


@profile_check("events.after-resume", source=SOURCE, subjects=SUBJECTS)
async def stream_follows_a_resumed_session(tested: ProfileUnderTest) -> None:
    """A session that was closed and resumed has a new native id, and its stream still carries its events."""
    session = await tested.session()
    await tested.run(session, "Stored.")
    await tested.close(session)
    await tested.resume(session)
    async with _listening(tested, session):
        pass
