"""Image recipes: their digests, and what outlives them."""

from ...engine.check import Failed
from ...resources import ResourceFactory
from .declare import factory_check


@factory_check("recipes.digest", source="images contract: ImageRecipe", subjects=["createImageRecipe"])
async def different_recipes_have_different_digests(factory: ResourceFactory) -> None:
    """Recipes that would build different images have different digests."""
    name = factory.target.name("recipe")
    recipes = [
        await factory.fresh("recipe", name=name, packages=factory.target.allow_literal({"apt": [apt]}))
        for apt in ("git", "tree")
    ]
    if len({recipe.doc.get("recipeDigest") for recipe in recipes}) == 1:
        raise Failed("two digests for two lists of packages", "the same digest")


@factory_check(
    "recipes.delete.keeps-images", source="images contract: deleteImageRecipe", subjects=["deleteImageRecipe"]
)
async def images_outlive_their_recipe(factory: ResourceFactory) -> None:
    """Deleting a recipe leaves the images that were built from it, and their builds."""
    recipe = await factory.fresh("recipe")
    image = await factory.fresh("image", await factory.fresh("build", source={"recipeId": recipe.id}))
    (await factory.http.call("deleteImageRecipe", recipe.path)).expect_ok(
        "a recipe with images may be deleted"
    )
    read = await factory.http.call("getManagedImage", image.path)
    read.require(read.ok, "the image to stay", subject="deleteImageRecipe")
