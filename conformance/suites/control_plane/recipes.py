"""Image recipes: their digests, and what outlives them."""

from ...clients.target import Target
from ...engine.check import Failed, check
from ...resources import ResourceFactory


@check("recipes.digest", source="images contract: ImageRecipe", subjects=["createImageRecipe"])
async def different_recipes_have_different_digests(target: Target) -> None:
    """Recipes that would build different images have different digests."""
    factory, name = await ResourceFactory.of(target), target.name("recipe")
    recipes = [
        await factory.fresh("recipe", name=name, packages=target.allow_literal({"apt": [apt]}))
        for apt in ("git", "tree")
    ]
    if len({recipe.doc.get("recipeDigest") for recipe in recipes}) == 1:
        raise Failed("two digests for two lists of packages", "the same digest")


@check(
    "recipes.delete.keeps-images", source="EDITH 0.4.0 docs: image recipes", subjects=["deleteImageRecipe"]
)
async def images_outlive_their_recipe(target: Target) -> None:
    """Deleting a recipe leaves the images that were built from it, and their builds."""
    factory = await ResourceFactory.of(target)
    recipe = await factory.fresh("recipe")
    image = await factory.fresh("image", await factory.fresh("build", source={"recipeId": recipe.id}))
    (await target.http.call("deleteImageRecipe", recipe.path)).expect_ok(
        "a recipe with images may be deleted"
    )
    read = await target.http.call("getManagedImage", image.path)
    read.require(read.ok, "the image to stay", subject="deleteImageRecipe")
