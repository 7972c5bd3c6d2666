"""What the placeholders in a request stand for."""

import re
from typing import TYPE_CHECKING, Any

from ..doubles.tool_host import TOOL
from ..engine.check import Blocked
from ..generation.fixed_values import NO_HOST
from .kinds import Resource

if TYPE_CHECKING:
    from .factory import ResourceFactory

BASE_IMAGE = "nousresearch/hermes-agent:latest"
_OBJECT = re.compile(r"<(shared|fresh|its) (\w+)>")


async def filled(world: "ResourceFactory", value: Any, subject: Resource | None) -> Any:
    """A value with its placeholders replaced. Objects that they name are built on the way."""
    if isinstance(value, dict):
        return {key: await filled(world, item, subject) for key, item in value.items()}
    if isinstance(value, list):
        return [await filled(world, item, subject) for item in value]
    if not isinstance(value, str) or not value.startswith("<"):
        return value
    target = world.target
    if value.startswith("<name>"):  # a padded one keeps its length
        name = target.name("x")
        return target.safe(name + value[len(name) :])
    if (found := _OBJECT.fullmatch(value)) and found[2] in world.kinds:
        return (await _object(world, found[1], found[2], subject)).id
    match value:
        case "<run>":
            return target.safe(target.run_id)
        case "<tenant>" | "<subject>":
            return target.owner[f"{value[1:-1]}Id"]
        case "<unknown id>":
            return target.safe(target.unknown_id())
        case "<tool>":
            return TOOL["name"]
        case "<double url>":
            return world.host.url
        case "<double mcp url>":
            return world.host.mcp_url
        case "<base image>":
            return target.safe(target.options.base_image or BASE_IMAGE)
        case "<repository>":
            return target.safe(f"{target.options.image_repository or NO_HOST}/{target.run_id}")
        case "<revision>" if subject:
            return str((await world.read(subject)).get("revision"))
        case "<stored session>" if subject:
            session = await world.fresh("session", subject)
            await world.close(session)
            return session.doc.get("stored_session_id") or session.doc.get("nativeSessionId") or session.id
        case "<member profile>" if subject:
            return (await _member_profile(world, subject)).id
    return value


async def _object(world: "ResourceFactory", which: str, kind: str, subject: Resource | None) -> Resource:
    if which == "shared":
        return await world.shared(kind)
    if which == "its":
        assert subject
        return subject.up(kind)
    parent = world.kinds[kind].parent
    return await world.fresh(kind, subject.up(parent) if subject and parent else None)


async def _member_profile(world: "ResourceFactory", pool: Resource) -> Resource:
    for member in await world.listed("listInstances", query={"poolId": pool.id}):
        if member.get("poolId") == pool.id and isinstance(id := member.get("id"), str):
            return await world.first_profile(
                Resource("instance", id, {"instanceId": id}, member, parent=pool)
            )
    raise Blocked("the pool lists no member")
