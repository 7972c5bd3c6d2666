"""Image builds and their logs."""

from contextlib import suppress

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Blocked, Failed, Unsupported, check
from ...resources import Resource, ResourceFactory
from ...resources.instances import holds_secret, patience
from ...resources.readiness import BUILD_ENDS
from .declare import factory_check
from .shared_objects import two_images

START, READ, CANCEL, LOGS = "startImageBuild", "getImageBuild", "cancelImageBuild", "streamImageBuildLogs"
MAX_LOG_EVENTS = 2000


@factory_check("builds.result", source="images contract: ImageBuild and ManagedImage", subjects=[START, READ])
async def a_build_gives_its_image(factory: ResourceFactory) -> None:
    """A build that has succeeded names an image in the requested repository, for the recipe's platforms."""
    build = await factory.shared("build")
    reply = (await factory.http.call(READ, build.path)).need()
    if reply["status"] == "succeeded":
        reply.require(reply.get("imageId"), "the imageId of a build that has succeeded", "none")
        reply.require(not reply.get("error"), "no error in a build that has succeeded", "an error")
        reply.require(reply.get("progress") in (None, 100), "progress 100", f"{reply.get('progress')}")
    image = await factory.http.call("getManagedImage", (await factory.fresh("image", build)).path)
    reply.require(image.ok, "an imageId that can be read", f"getManagedImage answered {image.summary}")
    wanted = build.sent["destination"]["repository"]
    image.require(image["repository"] == wanted, "the repository of the request", "another", subject=START)
    image.require(
        image["platforms"] == ["linux/amd64"], "the default platform", image.show(image["platforms"])
    )
    reference = image.get("immutableReference") or image["digest"]
    image.require(
        str(reference).endswith(str(image["digest"])), "a reference by its digest", image.show(reference)
    )


@factory_check("builds.recipe-digest", source="images contract: recipeDigest", level=SHOULD, subjects=[START])
async def the_digest_leads_to_the_recipe(factory: ResourceFactory) -> None:
    """A build and its image carry the digest of the recipe that they were made from."""
    recipe = await factory.fresh("recipe")
    image = await factory.fresh("image", await factory.fresh("build", source={"recipeId": recipe.id}))
    for resource in (image.up("build"), image):
        read = (await factory.http.call(factory.kinds[resource.kind].read or "", resource.path)).need()
        same = read.get("recipeDigest") in (None, recipe.doc.get("recipeDigest"))
        read.require(same, "the recipeDigest of its recipe", "another", subject=START)


@factory_check("builds.unknown-recipe", source="images contract: startImageBuild", subjects=[START, READ])
async def an_unknown_recipe_builds_nothing(factory: ResourceFactory) -> None:
    """A build from a recipe that does not exist is refused, or fails with an error and no image."""
    await factory.shared("build")  # so that there is a recipe to build by mistake
    template = await factory.request(START)
    template = template.but(body=template.body | {"source": {"recipeId": factory.target.unknown_id()}})
    if (reply := await factory.send(template)).ok:
        read = (await factory.http.call(READ, (await factory.made(template, reply)).path)).need()
        read.require(read["status"] == "failed", "a failed build", f"it has {read['status']}", subject=START)
        read.require(read.get("error") and not read.get("imageId"), "an error and no image", "otherwise")


@factory_check("builds.cache-policy", source="images contract: cachePolicy", subjects=[START])
async def a_build_without_the_cache_is_new(factory: ResourceFactory) -> None:
    """Under the `cachePolicy` `refresh` or `disabled`, an earlier build of the recipe is not reused."""
    source = {"recipeId": (await factory.fresh("recipe")).id}
    seen = {(await factory.fresh("build", source=source)).id}
    for policy in ("refresh", "disabled"):
        if (id := (await factory.fresh("build", source=source, cachePolicy=policy)).id) in seen:
            raise Failed(f"a new build under the policy {policy}", "an earlier one")
        seen.add(id)


@factory_check("builds.cancel", source="images contract: cancelImageBuild", level=SHOULD, subjects=[CANCEL])
async def cancelling_ends_a_build_or_nothing(factory: ResourceFactory) -> None:
    """A cancelled build ends, and has an image only if it succeeded. An ended build does not change."""
    build = await factory.fresh("build", wait=False, source={"recipeId": (await factory.fresh("recipe")).id})
    reply = await factory.http.call(CANCEL, build.path)
    ended = dict(await factory.until(build, lambda doc: doc.get("status") in BUILD_ENDS))
    reply.require(ended["status"] == "succeeded" or not ended.get("imageId"), "no image from it", "an image")
    reply = await factory.http.call(CANCEL, build.path)
    after = await factory.read(build)
    moved = [key for key in ("status", "imageId", "completedAt") if after.get(key) != ended.get(key)]
    reply.require(not moved, "an ended build to stay as it is", f"{', '.join(moved)} changed")


async def _log(
    target: Target, build: Resource, **query: str
) -> tuple[HttpResponse, list[tuple[str | None, str]]]:
    """The ids and data of an ended build's log. The stream need not close, so silence ends it too."""
    events = []
    async with target.http.stream(LOGS, build.path, query=query, timeout=patience(target)) as stream:
        with suppress(Failed):
            while stream.reply.ok and len(events) < MAX_LOG_EVENTS and (event := await stream.next()):
                events.append((event.id, event.data))
    return stream.reply, events


@check("builds.logs.resume", source="images contract: streamImageBuildLogs", subjects=[LOGS])
async def a_log_resumes_after_an_event(target: Target) -> None:
    """With an event's id as `after`, a build's log goes on with the next event."""
    build = await (await ResourceFactory.of(target)).shared("build")
    reply, whole = await _log(target, build)
    reply.need()
    # An event without an id of its own repeats the one before it, and is no place to resume from.
    ids = [id for id, _ in whole]
    places = [at for at, id in enumerate(ids) if id and ids.index(id) == at]
    if not places:
        raise Unsupported("the log has no event ids to resume from")
    for at in {places[0], places[len(places) // 2]}:
        reply, rest = await _log(target, build, after=str(ids[at]))
        reply.expect_ok("the cursor is the id of one of its events")
        wanted, seen = [data for _, data in whole[at + 1 :]], [data for _, data in rest]
        right = seen[: len(wanted)] == wanted if len(whole) == MAX_LOG_EVENTS else seen == wanted
        reply.require(
            right,
            f"the {len(wanted)} events after the cursor",
            f"{len(seen)} events, or other ones",
            cause="wrong place",
        )
    await target.http.call(LOGS, build.path, query={"after": target.unknown_id()})  # no server error


@check("builds.logs.redacted", source="images contract: streamImageBuildLogs", subjects=[LOGS])
async def a_log_holds_no_secret(target: Target) -> None:
    """A build's log holds no bearer token, and no URL with a password."""
    reply, events = await _log(target, await (await ResourceFactory.of(target)).shared("build"))
    if not (reply.need() and events):
        raise Blocked("the build's log is empty")
    leaked = any(holds_secret(target, data) for _, data in events)
    reply.require(not leaked, "a redacted log", "a token, or a URL with a password")


@factory_check("builds.destination", source="images contract: startImageBuild", subjects=["startImageBuild"])
async def each_build_goes_to_its_repository(factory: ResourceFactory) -> None:
    """Builds into different repositories each give an image in their own."""
    for image in await factory.target.once(two_images):
        read = (await factory.http.call("getManagedImage", image.path)).need()
        is_own = read.get("repository") == image.up("build").sent["destination"]["repository"]
        read.require(is_own, "the repository of its build", "another", subject="startImageBuild")
