"""Managed images: verification, use by instances, and deletion."""

from functools import partial

from ...engine.check import SHOULD, Failed, Unsupported
from ...resources import Resource, ResourceFactory
from ...resources.instances import becomes, patch, provision, provisioned, soon
from ...safety.fields import dig
from .declare import factory_check
from .shared_objects import two_images

READ, DELETE, PROVISION = "getManagedImage", "deleteManagedImage", "provisionUserInstance"


async def _own_image(factory: ResourceFactory, **fields: object) -> Resource:
    """From a recipe of its own, since a target may answer equal builds with one image."""
    source = {"recipeId": (await factory.fresh("recipe")).id}
    return await factory.fresh(
        "image", await factory.fresh("build", None, wait=True, source=source, **fields)
    )


async def _user_of(factory: ResourceFactory, image: Resource) -> Resource:
    return provisioned(await provision(factory, image={"managedImageId": image.id}))


async def _delete(factory: ResourceFactory, instance: Resource) -> None:
    (await factory.http.call("deleteInstance", instance.path)).need()
    await becomes(factory, instance, None, "deleteInstance")


@factory_check(
    "images.verification", source="images contract: verificationPolicy", subjects=["startImageBuild"]
)
async def an_unscanned_image_has_not_passed(factory: ResourceFactory) -> None:
    """An image that was built with verification disabled does not say that it passed."""
    template = await factory.request("startImageBuild")
    source = {"recipeId": (await factory.fresh("recipe")).id}
    template = template.but(body=template.body | {"source": source, "verificationPolicy": "disabled"})
    if (reply := await factory.send(template)).refused:
        raise Unsupported("the target's policy does not let verification be disabled")
    image = await factory.fresh("image", await factory.made(template, reply.need()))
    read = (await factory.http.call(READ, image.path)).need()
    passed = read.get("verification", "status") == "passed"
    read.require(not passed, "no verdict of a scan that was disabled", "passed", subject="startImageBuild")


@factory_check("images.immutable", source="images contract: getManagedImage", subjects=[READ])
async def an_image_never_changes(factory: ResourceFactory) -> None:
    """A later build into the same repository changes nothing in an image."""
    image = await _own_image(factory)
    before = await factory.read(image)
    await _own_image(factory)
    read = (await factory.http.call(READ, image.path)).expect_ok("the image was not deleted")
    moved = [
        key
        for key in ("digest", "repository", "platforms", "recipeDigest", "createdAt")
        if read.get(key) != before.get(key)
    ]
    read.require(not moved, "the same image", f"{', '.join(moved)} changed")


@factory_check("images.references", source="images contract: ManagedImage", subjects=[READ])
async def references_are_counted(factory: ResourceFactory) -> None:
    """`activeInstanceReferences` counts the instances that use the image."""
    image = await _own_image(factory)
    if "activeInstanceReferences" not in await factory.read(image):
        raise Unsupported("the target does not report activeInstanceReferences")

    async def counts(number: int) -> None:
        await soon(
            factory.target,
            lambda: factory.http.call(READ, image.path),
            lambda reply: reply.get("activeInstanceReferences") == number,
            f"activeInstanceReferences to be {number}",
        )

    instance = await _user_of(factory, image)
    await counts(1)
    await _delete(factory, instance)
    await counts(0)


@factory_check(
    "images.digest", source="control-plane contract: imageDigest", level=SHOULD, subjects=["createInstance"]
)
async def the_digest_is_worked_out(factory: ResourceFactory) -> None:
    """An instance of a managed image shows that image's digest, whatever `imageDigest` was sent."""
    image = await _own_image(factory)
    template = await factory.request("createInstance")
    runtime = {"managedImageId": image.id, "imageDigest": factory.target.allow_literal("sha256:" + "0" * 64)}
    template = template.but(body=template.body | {"runtime": template.body["runtime"] | runtime})
    if (reply := await factory.send(template)).ok:
        instance = await factory.made(template, reply)
        await factory.remove(instance)
        right = dig(instance.doc, "runtime", "imageDigest") in (
            None,
            (await factory.read(image)).get("digest"),
        )
        reply.require(right, "the digest of the managed image", "another one")


@factory_check("images.delete.in-use", source="images contract: deleteManagedImage", subjects=[DELETE])
async def deletion_waits_for_the_last_user(factory: ResourceFactory) -> None:
    """Deleting an image that is in use is accepted; it stays until its last instance is gone, then goes."""
    image = await _own_image(factory)
    instance = await _user_of(factory, image)
    try:
        reply = (await factory.http.call(DELETE, image.path)).expect_ok(
            "removal is queued until the image is unused"
        )
        reply.require(
            (await factory.http.call(READ, image.path)).ok, "the image to stay while in use", "it is gone"
        )
    finally:
        await _delete(factory, instance)
    try:
        await soon(factory.target, lambda: factory.http.call(READ, image.path), lambda read: read.refused, "")
    except Failed:
        raise reply.failure("the image to go with its last instance", "it is still there") from None


async def _is_listed_with(factory: ResourceFactory, image: Resource, references: int) -> bool:
    listed = await factory.listed("listManagedImages")
    return (image.id, references) in [
        (item.get("id"), item.get("activeInstanceReferences")) for item in listed
    ]


@factory_check(
    "images.references.moved",
    source="images contract: ManagedImage",
    subjects=["updateInstance", "getManagedImage"],
)
async def references_follow_a_patch(factory: ResourceFactory) -> None:
    """When a patch moves an instance to another image, `activeInstanceReferences` moves with it."""
    images = await factory.target.once(two_images)
    if "activeInstanceReferences" not in await factory.read(images[0]):
        raise Unsupported("the target does not report activeInstanceReferences")
    instance = provisioned(await provision(factory, image={"managedImageId": images[0].id}))
    kind = dig(await factory.read(instance), "runtime", "kind")
    back, forth = ({"runtime": {"kind": kind, "managedImageId": image.id}} for image in images)
    try:
        if (reply := await patch(factory, instance, forth)).refused:
            raise Unsupported(f"a patch of managedImageId is declined ({reply.status})")
        reply.need()
        for image, which, number in zip(images, ("old", "new"), (0, 1), strict=True):
            expected = f"activeInstanceReferences of the {which} image to be {number}"
            await soon(factory.target, partial(_is_listed_with, factory, image, number), bool, expected)
            read = (await factory.http.call("getManagedImage", image.path)).need()
            read.require(read.get("activeInstanceReferences") == number, expected, "only the list says so")
    finally:
        await patch(factory, instance, back)  # so that a server which miscounts can still delete both
        await factory.remove(instance)
