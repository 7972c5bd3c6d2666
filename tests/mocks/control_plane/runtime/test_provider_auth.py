"""Provider state, logins and accounts."""

import pytest


@pytest.fixture
async def login(sdk, agent):
    logins = f"{agent.path}/providers/nous/logins"
    return f"{logins}/{(await sdk.post(logins))['id']}"


async def outcome(sdk, method, login):
    read = await sdk.send(method, login)
    return read["status"], read["errorCode"]


async def test_cancelling_is_final(sdk, agent, login):
    for method in ("DELETE", "DELETE", "GET"):
        assert await outcome(sdk, method, login) == ("cancelled", "cancelled")
    assert agent.gateway.dashboard.pending() == []


async def test_an_approved_login_is_undone_by_disconnecting(sdk, agent, login):
    other = await agent.sibling("other")
    agent.gateway.dashboard.approve()
    assert (await sdk.refusal("DELETE", login))[0] == 409
    assert (await sdk.get(f"{other.path}/providers/nous"))["status"]["state"] == "unauthenticated"
    cleared = [(await sdk.delete(f"{agent.path}/providers/nous"))["ok"] for _ in range(2)]
    assert cleared == [True, False]


async def test_a_login_expires_with_the_clock(sdk, login):
    await sdk.mock.env.clock.advance(901)
    assert await outcome(sdk, "GET", login) == ("expired", "authorization_expired")


async def test_a_restart_loses_a_login(sdk, agent, login):
    await sdk.post(f"{agent.instance}/actions/restart")
    assert await outcome(sdk, "GET", login) == ("expired", "runtime_session_lost")


async def test_a_login_belongs_to_its_provider_and_profile(sdk, agent, login):
    other = await agent.sibling("other")
    for path in (login.replace("/nous/", "/openai-codex/"), login.replace(agent.path, other.path)):
        assert (await sdk.refusal("GET", path))[0] == 404


async def test_cli_only_providers_give_501(sdk, agent):
    provider = f"{agent.path}/providers/qwen-oauth"
    assert await sdk.refusal("POST", f"{provider}/logins") == (501, "Login unsupported")
    assert await sdk.refusal("DELETE", provider) == (501, "Disconnect unsupported")


async def test_account_indexes_shift_and_no_token_shows(sdk, agent):
    entries = [agent.gateway.dashboard.add_account("deepseek", profile="main", label=label) for label in "ab"]
    accounts = f"{agent.path}/providers/deepseek/accounts"
    assert await sdk.delete(f"{accounts}/1") == {"ok": True, "providerId": "deepseek", "count": 1}
    (left,) = (await sdk.get(accounts))["items"]
    assert (left["index"], left["label"]) == (1, "b")
    assert entries[1]["token_preview"] not in str(left)
    assert (await sdk.refusal("DELETE", f"{accounts}/2"))[0] == 404


@pytest.mark.parametrize(
    ("native", "state"),
    [
        ({}, "authenticated"),
        ({"expires_at": 4_000_000_000_000}, "authenticated"),
        ({"error": "native words"}, "unknown"),
        ({"expires_at": "2001-01-01T00:00:00Z", "error": "native words"}, "expired"),
        ({"revoked": True, "expires_at": 1}, "revoked"),
    ],
)
async def test_credential_states(sdk, agent, native, state):
    agent.gateway.dashboard.add_account("nous", profile="main")
    agent.gateway.dashboard.set_status("nous", profile="main", **native)
    provider = await sdk.get(f"{agent.path}/providers/nous")
    assert provider["status"]["state"] == state
    assert "native words" not in str(provider)
