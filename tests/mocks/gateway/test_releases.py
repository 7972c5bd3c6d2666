"""The shipped releases: their catalogs by name, their numbers, and what their new methods do."""

import pytest

from hermes_testkit.contracts import RELEASES, UNLABELLED, InputError, load, pinned, release_for, shipped
from hermes_testkit.mocks.core.clock import settle
from tests.mocks.gateway.stories import connected
from tests.mocks.gateway.stories_sessions import LIVE, TALKED

LATEST = "hermes-0.22.2"
STORED_ID = "$session.create.stored_session_id"


@pytest.mark.parametrize(
    ("release", "counts", "date", "contract"),
    [
        ("hermes-0.21.4", [219, 12, 69], "2026.9.21", 7),
        ("hermes-0.21.5", [237, 13, 73], "2026.9.24", 8),
        ("hermes-0.22.2", [257, 16, 77], "2026.9.24", 8),
    ],
)
async def test_a_release_has_its_own_catalog_and_numbers(release, counts, date, contract):
    catalog = load(release)
    assert [*map(len, (catalog.methods, catalog.server_requests, catalog.notifications))] == counts
    assert catalog.operations.keys() == pinned().operations.keys()
    assert [name for name, method in catalog.methods.items() if method.effect == UNLABELLED] == []
    async with connected(like=release) as client:
        await client.call("session.create", {})
        info = (await client.call("session.activate", LIVE))["info"]
    assert (release_for(info["version"]), info["release_date"], info["desktop_contract"]) == (
        release,
        date,
        contract,
    )


@pytest.mark.parametrize(
    ("version", "release"), [("v0.22.2.post1", LATEST), ("0.22.20", None), ("0.19.0", None), ("", None)]
)
def test_a_version_leads_to_its_release(version, release):
    assert release_for(version) == release


def test_names_yield_to_a_users_file_and_an_unknown_one_lists_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load(" Hermes-0.22.2") is shipped(LATEST)
    (tmp_path / LATEST).write_text('{"openrpc": "1.3.2", "methods": [{"name": "mine"}]}')
    assert list(load(LATEST).methods) == ["mine"]
    with pytest.raises(InputError, match=", ".join(RELEASES)):
        load("hermes-0.22.3")


async def listed(client):
    return [row["id"] for row in (await client.call("session.list", {}))["sessions"]]


@pytest.mark.parametrize(
    ("method", "params"),
    [("session.branch_whole", LIVE), ("session.branch_stored", {"parent_session_id": STORED_ID})],
)
async def test_a_branch_has_the_conversation_that_its_result_omits(method, params):
    async with connected(contracts=shipped("hermes-0.21.5")) as client:
        await client.play(*TALKED)
        branch = await client.call(method, params)
        original = await client.call("session.history", LIVE)
        copy = await client.call("session.history", {"session_id": branch["session_id"]})
        assert branch["messages_omitted"] and branch["stored_session_id"] in await listed(client)
    assert [row["text"] for row in copy["messages"]] == [row["text"] for row in original["messages"]] != []


async def test_an_archived_session_leaves_the_list_until_it_is_restored():
    async with connected(like=LATEST) as client:
        await client.play(*TALKED)
        await client.call("session.archive", {"session_key": STORED_ID})
        assert await listed(client) == []
        await client.call("session.archive", LIVE | {"archived": False})
        assert await listed(client) == [client.resolve(STORED_ID)]


async def test_an_idempotency_key_gives_the_same_session_while_that_is_live():
    async with connected(like=LATEST) as client:
        other, first, again = [await client.call("session.create", {"idempotency_key": k}) for k in "baa"]
        await client.call("session.close", LIVE)
        later = await client.call("session.create", {"idempotency_key": "a"})
    assert first == again
    assert len({item["session_id"] for item in (other, first, later)}) == 3


async def test_the_setup_chat_is_resumed_until_it_is_skipped():
    async with connected(like=LATEST) as client:
        first, second = [await client.call("onboarding.start", {}) for _ in range(2)]
        assert (first["resumed"], second) == (False, first | {"resumed": True})
        assert (await client.call("onboarding.state", {}))["run_id"] == first["run_id"]
        assert await client.call("onboarding.skip", {"session_id": first["session_id"]}) == {"skipped": True}
        assert (await client.call("onboarding.state", {}))["run_id"] is None


@pytest.mark.parametrize("name", sorted(shipped(LATEST).server_requests.keys() - pinned().server_requests))
async def test_a_script_sends_a_new_server_request(name):
    async with connected(like=LATEST) as client:
        client.gateway.scripts.add([{"request": name}, "Thanks"])
        await client.call("client.capabilities", {"server_requests": True})
        await client.call("session.create", {})
        await client.call("prompt.submit", LIVE | {"text": "Go"})
        await settle()
        [request] = (await client.call("session.activate", LIVE))["open_requests"]
        assert request["method"] == name and shipped(LATEST).server_requests[name].params.is_valid(
            request["params"]
        )
        assert await client.call("request.answer", {"id": request["id"], "result": {}}) == {"status": "ok"}


def test_one_option_runs_a_test_against_every_release(pytester):
    pytester.makepyfile(
        "def test_it(hermes_mock, hermes_like): assert hermes_mock.mock.env.personality.name == hermes_like"
    )
    pytester.runpytest_subprocess("-p", "no:asyncio", "--hermes-like", ",".join(RELEASES)).assert_outcomes(
        passed=3
    )
