"""The quirks that a client meets on the real server, as `--like edith-0.4` shows them."""

from hermes_testkit.mocks.control_plane.problems import unavailable
from hermes_testkit.mocks.control_plane.stores import Principal
from tests.mocks.control_plane.helpers import EXTERNAL, OWNER, PROCESS, RECIPE, client


async def test_a_refused_token_is_plain_json():
    async with client(like="edith-0.4", tokens={"a": ("t", "s")}) as api:
        response = await api.send("listPools")
    assert (response.status, response.media_type, list(response.data)) == (
        401,
        "application/json",
        ["detail"],
    )


async def test_bodies_are_stored_unchecked(edith, caplog):
    assert (await edith("createImageRecipe", RECIPE | {"name": 5, "junk": True}))["junk"] is True
    assert "name" not in await edith("createImageRecipe", raw=b"{broken")
    assert (await edith.send("createImageRecipe", raw=b"\xff")).status == 500
    assert (await edith.send("createInstance", {"owner": OWNER})).status == 500
    assert caplog.records == []


async def test_keys_and_revisions(edith):
    assert await edith.refusal("createImageRecipe", RECIPE, key="short") == (400, "Idempotency key required")
    assert await edith.refusal("updateInstance", {}, instanceId=await edith.instance()) == (
        412,
        "Revision mismatch",
    )
    stop = {"instanceId": "unknown", "action": "stop", "key": "same-key"}
    types = [(await edith.send("changeInstanceState", **stop)).media_type for _ in range(2)]
    assert types == ["application/problem+json", "application/json"]


async def test_an_instance_is_pending_unpaged_and_shows_its_token(edith):
    made = await edith("createInstance", {"owner": OWNER, "name": "n", "runtime": EXTERNAL})
    assert made["instanceId"] == "pending"
    job = await edith.ended(made["id"])
    assert job["connection"]["authorization"]["token"] == "runtime-secret"
    assert job["connection"]["expiresAt"].startswith("9999")
    assert (await edith.patch(job["instanceId"], {"desiredState": "stopped"})).data["status"] == "ready"
    await edith.instance()
    assert len(await edith.items("listInstances", limit=1)) == 2


async def test_a_never_started_instance_needs_a_patch_before_it_can_go(edith):
    await edith.provision({"kind": "external"})
    [instance] = await edith.items("listInstances")
    assert (await edith.send("deleteInstance", instanceId=instance["id"])).status == 500
    await edith.patch(instance["id"], {"runtime": EXTERNAL})
    assert (await edith.send("deleteInstance", instanceId=instance["id"])).status == 202


async def test_pools_and_images(edith):
    pool = await edith.pool(1)
    lease = await edith("acquireInstanceLease", {}, poolId=pool)
    assert lease["profileId"] is None
    await edith("releaseInstanceLease", poolId=pool, leaseId=lease["id"])
    assert (await edith.send("deletePool", poolId=pool)).status == 204
    image = (await edith.build(verificationPolicy="disabled"))["imageId"]
    await edith.instance(PROCESS, image={"managedImageId": image})
    assert await edith.refusal("deleteManagedImage", imageId=image) == (409, "Image in use")


async def test_an_unknown_pool_is_accepted_and_an_unknown_profile_field_refused(edith):
    job = await edith.provision(PROCESS | {"poolId": "unknown"})
    assert job["phase"] == "ready"
    created = await edith.send("createProfile", {"name": "a", "junk": 1}, instanceId=job["instanceId"])
    assert (created.status, created.data["title"]) == (422, "Native Hermes rejected the request")


async def test_related_actions_are_carried_out(edith):
    instance = await edith.instance()
    for action, status in (("drain", "stopped"), ("resume", "ready"), ("suspend", "stopped")):
        assert (await edith("changeInstanceState", instanceId=instance, action=action))["action"] == action
        assert (await edith("getInstance", instanceId=instance))["status"] == status


async def test_a_pool_without_a_template_gives_500_and_exists(edith):
    assert (await edith.send("createPool", {"name": "left", "desiredSize": 1})).status == 500
    assert [pool["name"] for pool in await edith.items("listPools")] == ["left"]


async def test_a_call_whose_gateway_drops_gives_500(edith):
    job = await edith.provision()
    ids = {key: job[key] for key in ("instanceId", "profileId")}
    instance = edith.mock.plane.store.get(Principal(*OWNER.values()), "instance", job["instanceId"])
    link = edith.mock.plane.links.get(instance)

    async def drop(method, params):
        raise unavailable("the connection closed")

    link._request = drop
    assert (await edith.send("invokeHermesRpc", {"jsonrpc": "2.0", "method": "ping"}, **ids)).status == 500
