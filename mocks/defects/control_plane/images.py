"""Seeded defects in recipes, builds and images."""

from ...control_plane.call import OperationCall, Scope
from ...control_plane.documents import digest
from ...control_plane.operations import builds, images
from ...control_plane.stores import Document
from ...core.registry import Handler, defect


@defect("digest-of-name-only", of="createImageRecipe", found_by="recipes.digest")
def digest_the_name(inner: Handler, call: OperationCall) -> Document:
    """A recipe's digest depends on its name alone."""
    return call.update("recipe", inner(call)["id"], {"recipeDigest": digest(call.body["name"])})


@defect("recipe-delete-takes-images", of="deleteImageRecipe", found_by="recipes.delete.keeps-images")
def take_images(inner: Handler, call: OperationCall) -> None:
    """Deleting a recipe deletes the images that were built from it."""
    recipe = call.get("recipe", call.path["recipeId"])
    for image in call.find("image"):
        if image["recipeDigest"] == recipe["recipeDigest"]:
            call.delete("image", image["id"])
    inner(call)


@defect("image-referenced-by-tag", of=images.shown_image, found_by="builds.result")
def reference_by_tag(inner: Handler, scope: Scope, image: Document) -> Document:
    """An image's immutableReference is a tag."""
    return inner(scope, image) | {"immutableReference": f"{image['repository']}:latest"}


@defect("failed-build-has-no-error", of="getImageBuild", found_by="builds.unknown-recipe")
def hide_error(inner: Handler, call: OperationCall) -> Document:
    """A failed build does not say why."""
    return inner(call) | {"error": None}


@defect("builds-always-deduplicated", of="startImageBuild", found_by="builds.cache-policy")
def hand_back_earlier_build(inner: Handler, call: OperationCall) -> Document:
    """A recipe that has been built is never built again, whatever the cachePolicy."""
    recipe = call.peek("recipe", call.body["source"].get("recipeId", "")) or {"recipeDigest": ""}
    earlier = [
        build for build in call.find(builds.BUILD) if build.get("recipeDigest") == recipe["recipeDigest"]
    ]
    return earlier[0] if earlier else inner(call)


@defect("cancel-rewrites-ended-build", of="cancelImageBuild", found_by="builds.cancel")
def cancel_regardless(inner: Handler, call: OperationCall) -> Document:
    """Cancelling marks a build as cancelled even after it has ended."""
    return call.update(builds.BUILD, inner(call)["id"], {"status": "cancelled", "completedAt": call.now()})


@defect("log-repeats-cursor", of=builds.first_line, found_by="builds.logs.resume")
def off_by_one(inner: Handler, call: OperationCall) -> int:
    """A resumed log begins with the event that the client already has."""
    return max(inner(call) - 1, 0)


@defect("log-shows-registry-password", of="streamImageBuildLogs", found_by="builds.logs.redacted")
def leak_password(inner: Handler, call: OperationCall) -> object:
    """A build's log shows the registry's URL, password and all."""
    call.update(
        builds.BUILD, call.path["buildId"], {"_logs": ["Pushing to https://ci:seeded@registry.invalid"]}
    )
    return inner(call)


@defect("image-follows-repository", of=images.shown_image, found_by="images.immutable")
def newest_digest(inner: Handler, scope: Scope, image: Document) -> Document:
    """An image shows the digest of the newest one in its repository."""
    newest = [other for other in scope.find("image") if other["repository"] == image["repository"]][-1]
    return inner(scope, image) | {key: newest[key] for key in ("digest", "immutableReference")}


@defect("references-never-counted", of=images.shown_image, found_by="images.references")
def no_references(inner: Handler, scope: Scope, image: Document) -> Document:
    """activeInstanceReferences is always 0."""
    return inner(scope, image) | {"activeInstanceReferences": 0}


@defect("image-deleted-in-use", of="deleteManagedImage", found_by="images.delete.in-use")
def delete_at_once(inner: Handler, call: OperationCall) -> Document:
    """An image is removed while an instance uses it."""
    reply = inner(call)
    call.delete("image", call.path["imageId"])
    return reply


@defect("image-never-collected", of="deleteManagedImage", found_by="images.delete.in-use")
def forget_request(inner: Handler, call: OperationCall) -> Document:
    """The deletion of an image in use is accepted, and then forgotten."""
    return {"status": "queued"} if call.find("instance", imageId=call.path["imageId"]) else inner(call)
