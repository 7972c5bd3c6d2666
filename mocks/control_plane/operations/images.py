"""Image recipes, and the managed images that builds leave."""

from ...core.registry import operation, rule
from .. import runtimes
from ..call import OperationCall, Scope
from ..documents import digest, whole_list
from ..stores import Document


@operation("createImageRecipe")
def create_recipe(call: OperationCall) -> Document:
    own = {"id": call.new_id("recipe"), "recipeDigest": digest(call.body), "createdAt": call.now()}
    return call.add("recipe", call.fields() | own)


@operation("listImageRecipes")
def list_recipes(call: OperationCall) -> Document:
    return whole_list(call.find("recipe") if call.asks_for_own() else [])


@operation("getImageRecipe")
def get_recipe(call: OperationCall) -> Document:
    return call.get("recipe", call.path["recipeId"])


@operation("deleteImageRecipe")
def delete_recipe(call: OperationCall) -> None:
    call.delete("recipe", get_recipe(call)["id"])


@rule
def shown_image(scope: Scope, image: Document) -> Document:
    """Return an image with the count of instances that use it."""
    return {**image, "activeInstanceReferences": len(scope.find("instance", imageId=image["id"]))}


@operation("listManagedImages")
def list_images(call: OperationCall) -> Document:
    images = call.find("image") if call.asks_for_own() else []
    usable = call.query.get("usable")
    items = [shown_image(call, image) for image in images if usable in (None, runtimes.is_usable(image))]
    return whole_list(items)


@operation("getManagedImage")
def get_image(call: OperationCall) -> Document:
    return shown_image(call, call.get("image", call.path["imageId"]))


@operation("deleteManagedImage")
def delete_image(call: OperationCall) -> Document:
    image_id = call.path["imageId"]
    with call.store.transaction():
        call.update("image", image_id, {"_deleting": True})
        runtimes.collect_image(call, image_id)
    return {"status": "queued" if call.peek("image", image_id) else "succeeded"}
