"""Set-up that the checks of several families share."""

from typing import Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...resources import Resource, ResourceFactory
from ...resources.placeholders import filled
from ...resources.profile_under_test import ProfileUnderTest


async def two_images(target: Target) -> list[Resource]:
    """Build two images, each from a recipe of its own and into a repository of its own."""
    factory, images = await ResourceFactory.of(target), list[Resource]()
    for ending in ("", "-second"):
        source = {"recipeId": (await factory.fresh("recipe")).id}
        repository = target.allow_literal(await filled(factory, "<repository>", None) + ending)
        build = await factory.fresh("build", source=source, destination={"repository": repository})
        images.append(await factory.fresh("image", build))
    return images


async def bind_server(tested: ProfileUnderTest, server: Resource, **fields: Any) -> HttpResponse:
    """Ask to bind an MCP server to a profile, through a new bundle."""
    bundle = await tested.factory.fresh(
        "bundle", transport="mcp", mcpServerId=server.id, callback=None, tools=[]
    )
    body = {"bundleId": bundle.id, "scope": tested.profile.scope} | fields
    return await tested.http.call("createToolBinding", json=body)
