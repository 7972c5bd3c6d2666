"""Managed images: verification, use by instances, and deletion."""

from ...clients.target import Target
from ...engine.check import Blocked, Failed, Unsupported
from ...resources import Resource, ResourceFactory
from ...resources.instances import becomes, provision, provisioned, soon
from ...safety.fields import dig
from ..contract_suite import suite

READ, DELETE, PROVISION = "getManagedImage", "deleteManagedImage", "provisionUserInstance"
DOCS = "EDITH 0.4.0 docs: managed images"


async def _own_image(world: ResourceFactory, **fields: object) -> Resource:
    """From a recipe of its own, since a target may answer equal builds with one image."""
    source = {"recipeId": (await world.fresh("recipe")).id}
    return await world.fresh("image", await world.fresh("build", None, wait=True, source=source, **fields))


async def _user_of(world: ResourceFactory, image: Resource) -> Resource:
    return provisioned(await provision(world, image={"managedImageId": image.id}))


async def _delete(world: ResourceFactory, instance: Resource) -> None:
    (await world.http.call("deleteInstance", instance.path)).need()
    await becomes(world, instance, None, "deleteInstance")


@suite.check(
    "images.verification", source="images contract: verificationPolicy", subjects=["startImageBuild"]
)
async def an_unscanned_image_has_not_passed(target: Target) -> None:
    """An image that was built with verification disabled does not say that it passed."""
    world = await ResourceFactory.of(target)
    draft = await world.request("startImageBuild")
    source = {"recipeId": (await world.fresh("recipe")).id}
    draft = draft.but(body=draft.body | {"source": source, "verificationPolicy": "disabled"})
    if (reply := await world.send(draft)).refused:
        raise Unsupported("the target's policy does not let verification be disabled")
    image = await world.fresh("image", await world.made(draft, reply.need()))
    read = (await target.http.call(READ, image.path)).need()
    passed = read.get("verification", "status") == "passed"
    read.require(not passed, "no verdict of a scan that was disabled", "passed", subject="startImageBuild")


@suite.check("images.immutable", source=DOCS, subjects=[READ])
async def an_image_never_changes(target: Target) -> None:
    """A later build into the same repository changes nothing in an image."""
    world = await ResourceFactory.of(target)
    image = await _own_image(world)
    before = await world.read(image)
    await _own_image(world)
    read = (await target.http.call(READ, image.path)).expect_ok("the image was not deleted")
    moved = [
        key
        for key in ("digest", "repository", "platforms", "recipeDigest", "createdAt")
        if read.get(key) != before.get(key)
    ]
    read.require(not moved, "the same image", f"{', '.join(moved)} changed")


@suite.check("images.references", source="images contract: ManagedImage", subjects=[READ])
async def references_are_counted(target: Target) -> None:
    """`activeInstanceReferences` counts the instances that use the image."""
    world = await ResourceFactory.of(target)
    image = await _own_image(world)
    if "activeInstanceReferences" not in await world.read(image):
        raise Unsupported("the target does not report activeInstanceReferences")

    async def counts(number: int) -> None:
        await soon(
            target,
            lambda: target.http.call(READ, image.path),
            lambda reply: reply.get("activeInstanceReferences") == number,
            f"activeInstanceReferences to be {number}",
        )

    instance = await _user_of(world, image)
    await counts(1)
    await _delete(world, instance)
    await counts(0)


@suite.check("images.digest", source="EDITH 0.4.0 docs: RuntimeSpec", subjects=["createInstance"])
async def the_digest_is_worked_out(target: Target) -> None:
    """An instance of a managed image shows that image's digest, whatever `imageDigest` was sent."""
    world = await ResourceFactory.of(target)
    image = await _own_image(world)
    draft = await world.request("createInstance")
    runtime = {"managedImageId": image.id, "imageDigest": target.safe("sha256:" + "0" * 64)}
    draft = draft.but(body=draft.body | {"runtime": draft.body["runtime"] | runtime})
    if (reply := await world.send(draft)).ok:
        instance = await world.made(draft, reply)
        await world.remove(instance)
        right = dig(instance.doc, "runtime", "imageDigest") in (None, (await world.read(image)).get("digest"))
        reply.require(right, "the digest of the managed image", "another one")


@suite.check("images.delete.in-use", source=DOCS, subjects=[DELETE])
async def deletion_waits_for_the_last_user(target: Target) -> None:
    """Deleting an image that is in use is accepted; it stays until its last instance is gone, then goes."""
    world = await ResourceFactory.of(target)
    image = await _own_image(world)
    instance = await _user_of(world, image)
    try:
        reply = (await target.http.call(DELETE, image.path)).expect_ok(
            "removal is queued until the image is unused"
        )
        reply.require(
            (await target.http.call(READ, image.path)).ok, "the image to stay while in use", "it is gone"
        )
    finally:
        await _delete(world, instance)
    try:
        await soon(target, lambda: target.http.call(READ, image.path), lambda read: read.refused, "")
    except Failed:
        raise reply.failure("the image to go with its last instance", "it is still there") from None


@suite.check(
    "provisioning.image.reuse", source="control-plane contract: reuseMatchingImage", subjects=[PROVISION]
)
async def a_matching_image_is_reused(target: Target) -> None:
    """With `reuseMatchingImage`, a second job with the same recipe uses the image of the first."""
    world = await ResourceFactory.of(target)
    recipe = (await world.fill(await world.request("createImageRecipe"))).body
    repository = (await world.fill(await world.request("startImageBuild"))).body["destination"]["repository"]
    image = {"build": {"recipe": recipe, "repository": repository, "reuseMatchingImage": True}}
    images, jobs = [], []
    for _ in range(2):
        jobs.append(job := await provision(world, image=image))
        instance = provisioned(job)
        images.append(
            job.get("managedImageId") or dig(await world.read(instance), "runtime", "managedImageId")
        )
        await world.remove(instance)
    if not all(images):
        raise Blocked("neither the job nor its instance names the image")
    jobs[1].require(images[0] == images[1], "the image of the first job", "a second image", subject=PROVISION)
