"""Sessions and turns: ids, replay, several clients, time, and holds."""

import pytest

from hermes_testkit.mocks.core.clock import settle
from tests.mocks.gateway.peer import kind_of
from tests.mocks.gateway.stories import Client, connected
from tests.mocks.gateway.stories_sessions import ASK, CLOSE, CREATE, HISTORY, LIVE, OPT_IN, STORED, live, say


@pytest.fixture
async def client():
    async with connected() as client:
        await client.play(OPT_IN, CREATE)
        yield client


def payloads(client, kind):
    return [frame["params"].get("payload") for frame in client.inbox if kind_of(frame) == kind]


def another(client):
    """A second client that knows the first one's ids."""
    other = Client(client.gateway)
    other.results = dict(client.results)
    return other


async def texts(client):
    return [row.get("text") for row in (await client.call(*HISTORY))["messages"]]


async def test_live_and_stored_ids_are_not_interchangeable(client):
    await client.play(say("Hi"))
    assert await client.code("session.history", STORED) == 4001
    assert await client.code("session.resume", LIVE) == 4007
    assert await client.code("session.delete", STORED) == 4023
    assert [await client.call(*CLOSE) for _ in range(2)] == [{"closed": True}, {"closed": False}]
    await client.call("session.delete", STORED)
    assert await client.code("session.resume", STORED) == 4007


async def test_profiles_keep_their_sessions_apart(client):
    await client.play(say("Hi"), CLOSE, ("profiles.create", {"name": "work"}))
    assert await client.call("session.list", {"profile": "work"}) == {"sessions": []}
    assert await client.code("session.resume", STORED | {"profile": "work"}) == 4007


async def test_titles_are_unique_and_resume_a_session(client):
    await client.play(live("session.title", title="Plans"), say("Hi"))
    branches = [await client.call(*live("session.branch")) for _ in range(2)]
    assert [branch["title"] for branch in branches] == ["Plans #2", "Plans #3"]
    assert await client.code(*live("session.title", title="Plans #2")) == 4022
    resumed = await client.call("session.resume", {"session_id": "Plans #3"})
    assert resumed["session_id"] == branches[1]["session_id"]


async def test_the_replay_keeps_512_events_and_says_when_it_has_lost_some(client):
    await client.play(say("Hi"))
    seen = [frame["params"] for frame in client.inbox if "seq" in frame["params"]]
    replay = await client.call(*live("session.events.since", last_seen=2))
    assert (replay["events"], replay["truncated"]) == (seen[2:], False)
    client.gateway.overflow_replay(client.resolve(LIVE["session_id"]))
    replay = await client.call(*live("session.events.since", last_seen=len(seen)))
    assert (replay["count"], replay["truncated"]) == (512, True)
    assert not (await client.call(*live("session.events.since", last_seen=len(seen) + 1)))["truncated"]


async def test_only_attached_clients_get_a_sessions_events(client):
    attached, apart = another(client), another(client)
    await attached.play(live("session.activate"))
    await apart.play(HISTORY)
    await client.play(say("Hi"))
    assert payloads(attached, "message.delta") == payloads(client, "message.delta") != []
    await client.env.clock.advance(5)
    assert [kind_of(frame) for frame in apart.inbox] == ["gateway.ready", "sessions.changed"]


async def test_an_orphan_is_reclaimed_after_its_grace_period(client):
    watcher = another(client)
    client.close()
    await client.env.clock.advance(10)
    await watcher.call(*HISTORY)
    await client.env.clock.advance(11)
    assert await watcher.code(*HISTORY) == 4001
    assert payloads(watcher, "session.reclaimed")[0]["session_id"] == client.resolve(LIVE["session_id"])


async def test_a_running_turn_keeps_an_orphan_alive(client):
    await client.play(say('@script ["So far", {"wait": 500}]'))
    client.close()
    await client.env.clock.advance(100)
    resumed = await another(client).call("session.resume", STORED)
    assert (resumed["running"], resumed["inflight"]["assistant"]) == (True, "So far")


async def test_close_on_disconnect_skips_the_grace_period(client):
    await client.play(CLOSE, ("session.create", {"close_on_disconnect": True}))
    client.gateway.drop_connections()
    assert client.gateway.sessions == {}


async def test_an_approval_times_out_on_the_mocks_clock(client):
    await client.play(ASK)
    await client.env.clock.advance(250)
    assert payloads(client, "request.cancel") == []
    await client.env.clock.advance(51)
    [cancel] = payloads(client, "request.cancel")
    assert cancel["reason"] == "timeout"
    assert payloads(client, "tool.complete")[0]["result"]["status"] == "blocked"
    assert payloads(client, "message.complete")[0]["status"] == "complete"
    late = await client.call("request.answer", {"id": cancel["id"], "result": {"choice": "once"}})
    assert late == {"status": "expired"}


@pytest.mark.parametrize(
    ("reply", "strict", "hermes"),
    [
        ({"result": {"choice": "once"}}, 0, 0),
        ({"result": {"choice": "DENY"}}, -1, 0),
        ({"result": {"choice": ["once"]}}, -1, 0),
        ({"result": {}}, -1, -1),
        ({"result": "once"}, -1, -1),
        ({"error": {"code": 1, "message": "no"}}, -1, -1),
    ],
)
async def test_which_answers_let_a_command_run(reply, strict, hermes):
    for like, exit_code in (("contract", strict), ("edith-0.4", hermes)):
        async with connected(like=like) as client:
            await client.play(OPT_IN, CREATE, ASK)
            await client.receive({"jsonrpc": "2.0", "id": client.inbox[-1]["id"], **reply})
            await settle()
            assert payloads(client, "tool.complete")[0]["result"]["exit_code"] == exit_code


@pytest.mark.parametrize(("choice", "asked"), [("once", 3), ("session", 2), ("always", 1)])
async def test_how_long_consent_lasts(client, choice, asked):
    respond = live("approval.respond", choice=choice)
    await client.play(ASK, respond, ASK, respond, CREATE, ASK, respond)
    assert len(payloads(client, "approval")) == asked


async def test_a_held_turn_takes_one_step_at_a_time(client):
    holds = client.env.holds
    holds.hold("turns")
    await client.play(say('@script ["One", "Two"]'))
    assert payloads(client, "message.delta") == []
    await holds.step("turns")
    assert payloads(client, "message.delta") == [{"text": "One"}]
    await holds.release("turns")
    assert payloads(client, "message.complete")[0]["text"] == "OneTwo"


async def test_an_interrupt_ends_a_slow_tool_and_drops_the_queue(client):
    await client.play(say('@script [{"tool": "web_search", "duration": 900}]'))
    await client.play(live("prompt.submit", text="Next", queued=True), live("session.interrupt"))
    assert [ending["status"] for ending in payloads(client, "message.complete")] == ["interrupted"]
    assert len(payloads(client, "tool.complete")) == len(payloads(client, "message.start")) == 1


async def test_truncation_needs_a_row_id_and_confirmation(client):
    await client.play(say("One"), say("Two"))
    first, _, second, _ = (row["row_id"] for row in (await client.call(*HISTORY))["messages"])
    confirmed = {"text": "Again", "confirm_truncate": True}
    for params, code in [
        ({"truncate_before_row_id": second}, 4029),
        (confirmed, 4004),
        (confirmed | {"truncate_before_user_ordinal": 1}, 4004),
        (confirmed | {"truncate_before_row_id": 99}, 4018),
        (confirmed | {"truncate_before_row_id": second, "truncate_before_user_ordinal": 0}, 4030),
        (confirmed | {"truncate_before_row_id": first}, 4028),
    ]:
        assert await client.code(*live("prompt.submit", **params)) == code
    result = await client.play(live("prompt.submit", **confirmed, truncate_before_row_id=second))
    assert result["survivor_user_row_ids"] == [first]
    assert await texts(client) == ["One", "You said: One", "Again", "You said: Again"]


async def test_a_profile_without_a_model_fails_its_turns(client):
    client.gateway.home.default.config.unset("model")
    await client.play(CREATE, say("Hi"))
    assert (len(payloads(client, "error")), payloads(client, "message.start")) == (2, [])
    assert payloads(client, "message.complete")[0]["status"] == "error"


async def test_without_its_messages_a_session_counts_its_stored_rows(client):
    await client.play(say('@script [{"tool": "terminal"}, "Done"]'))
    shown, omitted = [
        await client.call("session.activate", LIVE | {"omit_messages": omit}) for omit in (False, True)
    ]
    assert (shown["message_count"], len(shown["messages"])) == (3, 3)
    assert (omitted["message_count"], omitted["messages"]) == (4, [])
