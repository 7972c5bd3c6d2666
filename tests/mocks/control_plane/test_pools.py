"""Pools and their leases."""

import asyncio

import pytest

from tests.mocks.control_plane.helpers import OWNER, PROCESS


async def lease_and_release(api, pool, body=None):
    lease = await api("acquireInstanceLease", body or {}, poolId=pool)
    await api("releaseInstanceLease", poolId=pool, leaseId=lease["id"])
    return lease["instanceId"]


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({"minimumSize": 2, "desiredSize": 1}, "Invalid pool size"),
        ({"desiredSize": 3, "maximumSize": 2}, "Invalid pool size"),
        ({"desiredSize": 101}, "Invalid pool size"),
        ({"strategy": "custom"}, "Unsupported strategy"),
        ({"idleTtlSeconds": 5}, "Unsupported pool automation"),
    ],
)
async def test_a_refused_pool_changes_nothing(api, fields, title):
    assert await api.refusal("createPool", {"name": "p", "template": {"runtime": PROCESS}} | fields) == (
        422,
        title,
    )
    pool = await api.pool(1)
    before = await api.items("listPools")
    assert await api.refusal("updatePool", fields, poolId=pool) == (422, title)
    assert await api.items("listPools") == before
    assert len(before) == 1


async def test_shrinking_and_deleting_spare_leased_members(api):
    pool = await api.pool(3)
    await lease_and_release(api, pool)
    lease = await api("acquireInstanceLease", {}, poolId=pool)
    assert await api.refusal("updatePool", {"desiredSize": 0}, poolId=pool) == (409, "Pool leased")
    assert await api.refusal("deletePool", poolId=pool) == (409, "Pool busy")
    assert (await api("updatePool", {"desiredSize": 1}, poolId=pool))["currentSize"] == 1
    assert [item["id"] for item in await api.items("listInstances")] == [lease["instanceId"]]
    await api("releaseInstanceLease", poolId=pool, leaseId=lease["id"])
    await api("deletePool", poolId=pool)
    assert await api.items("listInstances") == await api.items("listPools") == []


async def test_members_to_come_count_towards_the_size(api):
    api.mock.env.holds.hold("jobs")
    pool = (await api("createPool", {"name": "p", "template": {"runtime": PROCESS}, "desiredSize": 2}))["id"]
    await api.mock.env.holds.step("jobs")
    assert (await api("updatePool", {"desiredSize": 3, "maximumSize": 3}, poolId=pool))[
        "status"
    ] == "reconciling"
    joining = {"owner": OWNER, "name": "n", "runtime": PROCESS, "poolId": pool}
    assert await api.refusal("createInstance", joining) == (409, "Pool full")
    await api.mock.env.holds.release("jobs")
    shown = await api("getPool", poolId=pool)
    assert (shown["status"], shown["currentSize"], shown["readySize"]) == ("ready", 3, 3)


async def test_racing_clients_get_one_member_each(api):
    pool = await api.pool(3)
    replies = await asyncio.gather(*(api.send("acquireInstanceLease", {}, poolId=pool) for _ in range(8)))
    assert sorted(reply.status for reply in replies) == [201] * 3 + [503] * 5
    assert len({reply.data["instanceId"] for reply in replies if reply.status == 201}) == 3


async def test_an_expired_lease_cannot_release_its_successor(api):
    pool = await api.pool(1)
    old = await api("acquireInstanceLease", {"ttlSeconds": 600}, poolId=pool)
    await api.mock.env.clock.advance(601)
    await api("acquireInstanceLease", {}, poolId=pool)
    await api("releaseInstanceLease", poolId=pool, leaseId=old["id"])
    assert await api.refusal("acquireInstanceLease", {}, poolId=pool) == (503, "Pool exhausted")
    assert (await api.send("releaseInstanceLease", poolId=await api.pool(0), leaseId=old["id"])).status == 404


async def test_round_robin_sticky_and_random_choices(api):
    pool = await api.pool(3)
    members = [item["id"] for item in await api.items("listInstances")]
    assert [await lease_and_release(api, pool) for _ in range(6)] == members * 2
    assert len({await lease_and_release(api, pool, {"stickyKey": "k"}) for _ in range(4)}) == 1
    await api("updatePool", {"strategy": "random"}, poolId=pool)
    drawn = [await lease_and_release(api, pool) for _ in range(60)]
    assert set(drawn) == set(members)
    assert drawn[:-3] != drawn[3:]


@pytest.mark.parametrize("strategy", ["least_sessions", "least_busy"])
async def test_the_least_loaded_member_is_chosen(api, strategy):
    pool = await api.pool(2, strategy=strategy)
    busy, idle = (item["id"] for item in await api.items("listInstances"))
    path = {"instanceId": busy, "profileId": (await api.items("listProfiles", instanceId=busy))[0]["id"]}
    session = await api("createSession", {}, **path)
    api.mock.env.holds.hold("turns")
    await api("submitTurn", {"content": "hi"}, sessionId=session["id"], **path)
    assert [await lease_and_release(api, pool) for _ in range(2)] == [idle, idle]


async def test_labels_and_profiles_narrow_the_choice(api):
    pool = await api.pool(2)
    chosen = (await api.items("listInstances"))[1]["id"]
    await api.patch(chosen, {"labels": {"gpu": "yes"}})
    asked = {"requiredLabels": {"gpu": "yes"}, "profile": {"name": "guest"}}
    lease = await api("acquireInstanceLease", asked, poolId=pool)
    assert (await api("getProfile", instanceId=chosen, profileId=lease["profileId"]))["name"] == "guest"
    await api("releaseInstanceLease", poolId=pool, leaseId=lease["id"])
    # The profile exists by now, so this fails, and must not keep the member.
    assert (await api.send("acquireInstanceLease", asked, poolId=pool)).status == 422
    assert await lease_and_release(api, pool, {"profile": {"profileId": lease["profileId"]}}) == chosen


async def test_a_lease_is_worth_retrying_only_if_a_member_could_fit(api, edith):
    unfit, exhausted = (409, "No member fits"), (503, "Pool exhausted")
    pool, odd = await api.pool(0), {"requiredLabels": {"gpu": "yes"}}
    assert await api.refusal("acquireInstanceLease", {}, poolId=pool) == unfit
    api.mock.env.holds.hold("jobs")
    await api("updatePool", {"desiredSize": 1}, poolId=pool)
    for _ in range(3):  # while it is only a job, then while it starts
        assert await api.refusal("acquireInstanceLease", {}, poolId=pool) == exhausted
        assert await api.refusal("acquireInstanceLease", odd, poolId=pool) == unfit
        await api.mock.env.holds.step("jobs")
    assert await edith.refusal("acquireInstanceLease", {}, poolId=await edith.pool(0)) == exhausted
