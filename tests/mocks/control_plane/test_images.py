"""Recipes, builds, their logs, and managed images."""

import pytest

from tests.mocks.control_plane.helpers import RECIPE


async def log_events(api, build, **query):
    response = await api.send("streamImageBuildLogs", buildId=build["id"], **query)
    return [chunk async for chunk in response.stream]


async def test_an_image_outlives_its_recipe(api):
    recipe = await api("createImageRecipe", RECIPE | {"platforms": ["linux/arm64"]})
    build = await api.build(source={"recipeId": recipe["id"]})
    await api("deleteImageRecipe", recipeId=recipe["id"])
    image = await api("getManagedImage", imageId=build["imageId"])
    assert (image["recipeDigest"], image["platforms"]) == (recipe["recipeDigest"], ["linux/arm64"])
    failed = await api.build(source={"recipeId": recipe["id"]})
    assert await api.items("listImageBuilds") == [failed, build]
    assert await api.items("listImageBuilds", status="failed") == [failed]


@pytest.mark.parametrize(
    "change",
    [
        {"baseImage": "ubuntu"},
        {"packages": {"apt": ["git; true"]}},
        {"artifacts": [{"artifactId": "a", "destination": "/opt/hermes-extension/../x"}]},
    ],
)
async def test_a_bad_recipe_fails_the_build(api, change):
    assert (await api.build(source={"recipe": RECIPE | change}))["status"] == "failed"
    assert await api.items("listManagedImages") == []


async def test_the_log_resumes_after_an_event(api):
    build = await api.build()
    events = await log_events(api, build)
    assert events[-1] == b'event: complete\ndata: {"status":"succeeded"}\n\n'
    assert await log_events(api, build, after="1") == events[2:]


async def test_the_log_follows_a_held_build_until_it_is_cancelled(api):
    api.mock.env.holds.hold("builds")
    build = await api.build()
    stream = (await api.send("streamImageBuildLogs", buildId=build["id"])).stream
    await api.mock.env.holds.step("builds")
    assert (await anext(stream)).startswith(b"id: 0\nevent: log\n")
    await api("cancelImageBuild", buildId=build["id"])
    await api.mock.env.holds.release("builds")
    assert [chunk async for chunk in stream] == [b'event: complete\ndata: {"status":"cancelled"}\n\n']
    assert await api.items("listManagedImages") == []


async def test_cancelling_a_finished_build_changes_nothing(api):
    build = await api.build()
    assert await api("cancelImageBuild", buildId=build["id"]) == build


async def test_an_image_in_use_goes_with_its_last_instance(api):
    image = (await api.build())["imageId"]
    instance = await api.instance({"kind": "container"}, image={"managedImageId": image})
    await api("deleteManagedImage", imageId=image)
    assert [item["id"] for item in await api.items("listManagedImages", usable="false")] == [image]
    await api("deleteInstance", instanceId=instance)
    assert await api.items("listManagedImages") == []


async def test_an_unverified_image_is_not_usable(api):
    image = (await api.build(verificationPolicy="disabled"))["imageId"]
    assert await api.items("listManagedImages", usable="true") == []
    assert (await api.provision({"kind": "container"}, image={"managedImageId": image}))["phase"] == "failed"


async def test_a_build_that_fails_or_is_cancelled_shows_no_progress(api):
    failed = await api.build(source={"recipeId": "unknown"})
    api.mock.env.holds.hold("builds")
    held = await api.build()
    await api.mock.env.holds.step("builds", 2)
    assert (await api("getImageBuild", buildId=held["id"]))["progress"] == 20
    cancelled = await api("cancelImageBuild", buildId=held["id"])
    ends = [(build["status"], build["progress"]) for build in (failed, cancelled)]
    assert ends == [("failed", 0), ("cancelled", 0)]
