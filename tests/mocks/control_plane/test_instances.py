"""Provisioning jobs, and an instance's life on simulated and plugged-in providers."""

import json

import pytest
from websockets import InvalidStatus, connect

from hermes_testkit.mocks import Mock, Settings, serve
from hermes_testkit.mocks.control_plane.providers import External
from tests.mocks.control_plane.helpers import EXTERNAL, OWNER, PROCESS, RECIPE, Client, client


@pytest.mark.parametrize("kind", ["process", "container", "kubernetes", "nous_cloud"])
async def test_each_simulated_kind_is_ready_at_the_first_poll(api, kind):
    made = await api(
        "createInstance", {"owner": OWNER, "name": "n", "runtime": {"kind": kind, "image": "x:1"}}
    )
    instance = await api("getInstance", instanceId=made["instanceId"])
    assert (instance["status"], instance["runtimeIdentity"]["provider"]) == ("ready", kind)
    assert (await api("getProvisioningJob", jobId=made["id"]))["instanceId"] == instance["id"]


async def test_a_held_job_moves_one_phase_a_step(api):
    api.mock.env.holds.hold("jobs")
    job = await api("provisionUserInstance", {"owner": OWNER, "name": "n", "runtime": PROCESS})
    phases = [job["phase"]]
    while await api.mock.env.holds.step("jobs"):
        phases.append((await api("getProvisioningJob", jobId=job["id"]))["phase"])
    assert phases == ["queued", "creating_instance", "waiting_for_runtime", "bootstrapping_profile", "ready"]


async def test_deleting_an_instance_in_mid_job_fails_the_job_and_leaves_nothing(api):
    api.mock.env.holds.hold("jobs")
    made = await api("createInstance", {"owner": OWNER, "name": "n", "runtime": PROCESS})
    await api.mock.env.holds.step("jobs", 2)
    stop = await api.refusal("changeInstanceState", instanceId=made["instanceId"], action="stop")
    assert stop == (409, "Instance unavailable")
    await api("deleteInstance", instanceId=made["instanceId"])
    await api.mock.env.holds.release("jobs")
    assert (await api.ended(made["id"]))["phase"] == "failed"
    assert await api.items("listInstances") == []


async def test_bootstrap_makes_the_profile_its_config_and_its_bindings(api):
    tool = {"name": "add", "description": "", "inputSchema": {"type": "object"}}
    callback = {"transport": "callback", "callback": {"url": "http://127.0.0.1:9/"}, "tools": [tool]}
    bundle = await api("createToolBundle", {"name": "tools", **callback})
    bootstrap = {
        "profile": {"name": "main"},
        "config": {"agent": {"max_turns": 7}},
        "toolBundles": [bundle["id"]],
    }
    job = await api.provision(bootstrap=bootstrap)
    path = {"instanceId": job["instanceId"], "profileId": job["profileId"]}
    assert (await api("getProfile", **path))["name"] == "main"
    assert [item["bundleId"] for item in await api.items("listToolBindings", **path)] == [bundle["id"]]
    read = {"jsonrpc": "2.0", "id": 1, "method": "config.get", "params": {"key": "full"}}
    assert (await api("invokeHermesRpc", read, **path))["result"]["config"]["agent"]["max_turns"] == 7
    await api("deleteInstance", instanceId=job["instanceId"])
    assert await api.items("listToolBindings") == []
    assert len(await api.items("listToolBundles")) == 1


async def test_write_only_credentials_are_never_shown(api):
    job = await api.provision(EXTERNAL)
    pool = await api.pool(1, template={"runtime": EXTERNAL})
    shown = [job, await api("getInstanceConnection", instanceId=job["instanceId"])]
    shown += [
        await api("listInstances"),
        await api("listPools"),
        await api("acquireInstanceLease", {}, poolId=pool),
    ]
    assert all(
        EXTERNAL["endpoint"] in text and "runtime-secret" not in text for text in map(json.dumps, shown)
    )


async def test_a_patch_merges_and_needs_the_current_revision(api):
    instance = await api.instance(EXTERNAL, labels={"a": "1"})
    moved = {"kind": "external", "endpoint": "ws://127.0.0.1:10/api/ws"}
    patched = (await api.patch(instance, {"labels": {"b": "2"}, "runtime": moved})).data
    assert patched["labels"] == {"a": "1", "b": "2"}
    assert patched["runtime"] == moved | {"authorization": {"scheme": "bearer"}}
    assert patched["runtimeIdentity"]["endpoint"] == moved["endpoint"]
    stale = await api.refusal(
        "updateInstance", {"name": "late"}, instanceId=instance, headers={"if-match": "1"}
    )
    assert stale == (412, "Revision mismatch")
    assert (await api.patch(instance, {"name": "late", "runtime": PROCESS})).status == 422
    assert await api("getInstance", instanceId=instance) == patched


async def test_a_merge_that_would_break_the_schema_is_refused(api):
    instance = await api.instance(PROCESS | {"environment": {"A": {"value": "1"}}})
    both = PROCESS | {"environment": {"A": {"secretRef": {"name": "s"}}}}
    assert (await api.patch(instance, {"runtime": both})).data["title"] == "Invalid runtime"


async def test_desired_state_is_acted_on(api):
    instance = await api.instance()
    for desired, status in [("stopped", "stopped"), ("running", "ready"), ("deleted", "deleting")]:
        assert (await api.patch(instance, {"desiredState": desired})).data["status"] == status
    assert await api.items("listInstances") == []


async def test_an_instance_that_never_started_can_be_deleted(api):
    job = await api.provision({"kind": "external", "endpoint": "ftp://127.0.0.1/"})
    assert (job["phase"], job["error"]["title"]) == ("failed", "Job failed")
    [instance] = await api.items("listInstances", status="failed")
    assert await api.refusal("getInstanceConnection", instanceId=instance["id"]) == (
        409,
        "Instance unavailable",
    )
    await api("deleteInstance", instanceId=instance["id"])
    assert await api.items("listInstances") == []


async def test_provisioning_builds_an_image_and_then_reuses_it(api):
    build = {"recipe": RECIPE, "repository": "registry.test/a"}
    first, second, third = [
        await api.provision({"kind": "container"}, image={"build": build | {"reuseMatchingImage": reuse}})
        for reuse in (True, True, False)
    ]
    assert first["managedImageId"] == second["managedImageId"] != third["managedImageId"]
    image = await api("getManagedImage", imageId=first["managedImageId"])
    instance = await api("getInstance", instanceId=first["instanceId"])
    assert (instance["runtime"]["imageDigest"], image["activeInstanceReferences"]) == (image["digest"], 2)


class Recording(External):
    def __init__(self):
        self.calls = []

    async def stop(self, instance):
        self.calls.append(("stop", instance["connection"]["authorization"]["token"]))

    async def update(self, instance, runtime):
        if "image" in runtime:
            raise OSError("no such image")
        return await super().update(instance, runtime)

    async def delete(self, instance, retain_data):
        self.calls.append(("delete", retain_data))


async def test_a_provider_from_the_settings_does_the_work():
    provider = Recording()
    async with client(providers={"process": provider, "container": None}) as api:
        instance = await api.instance(EXTERNAL | PROCESS)
        refused = await api.patch(instance, {"name": "new", "runtime": PROCESS | {"image": "x"}})
        assert (refused.status, refused.data["detail"]) == (502, "no such image")
        assert (await api("getInstance", instanceId=instance))["revision"] == "1"
        await api("changeInstanceState", instanceId=instance, action="restart")
        await api("deleteInstance", instanceId=instance, retainData="true")
        assert provider.calls == [("stop", "runtime-secret"), ("delete", True)]
        assert "not enabled" in (await api.provision({"kind": "container", "image": "x"}))["error"]["detail"]


async def test_a_simulated_connection_really_connects_for_its_owner_alone():
    tokens = {"a": ("local", "local-user"), "b": ("local", "bob")}
    async with serve(Mock(Settings(tokens=tokens, like="edith-0.4"))) as server:
        api = Client(server.mock, authorization="Bearer a")
        job = await api.provision()
        url, token = job["connection"]["transports"][0]["url"], job["connection"]["authorization"]["token"]

        async def opens(query="", bearer=""):
            try:
                async with connect(
                    url + query, additional_headers={"Authorization": f"Bearer {bearer}"}
                ) as socket:
                    return json.loads(await socket.recv())["params"]["type"] == "gateway.ready"
            except InvalidStatus:
                return False

        assert [await opens(f"?token={token}"), await opens(bearer="a")] == [True, True]
        assert [await opens(), await opens("?token=a"), await opens(bearer="b")] == [False] * 3
        await api("changeInstanceState", instanceId=job["instanceId"], action="stop")
        assert [await opens(f"?token={token}"), await opens(bearer="a")] == [False] * 2
