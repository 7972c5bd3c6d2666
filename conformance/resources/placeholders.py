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


async def filled(factory: "ResourceFactory", value: Any, subject: Resource | None) -> Any:
    """A value with its placeholders replaced. Objects that they name are built on the way."""
    if isinstance(value, dict):
        return {key: await filled(factory, item, subject) for key, item in value.items()}
    if isinstance(value, list):
        return [await filled(factory, item, subject) for item in value]
    if not isinstance(value, str) or not value.startswith("<"):
        return value
    target = factory.target
    if value.startswith("<name>"):  # a padded one keeps its length
        name = target.name("x")
        return target.allow_literal(name + value[len(name) :])
    if (found := _OBJECT.fullmatch(value)) and found[2] in factory.kinds:
        return (await _object(factory, found[1], found[2], subject)).id
    match value:
        case "<run>":
            return target.allow_literal(target.run_id)
        case "<tenant>" | "<subject>":
            return target.owner[f"{value[1:-1]}Id"]
        case "<unknown id>":
            return target.allow_literal(target.unknown_id())
        case "<tool>":
            return TOOL["name"]
        case "<double url>":
            return factory.host.url
        case "<double mcp url>":
            return factory.host.mcp_url
        case "<base image>":
            return target.allow_literal(target.options.base_image or BASE_IMAGE)
        case "<repository>":
            return target.allow_literal(f"{target.options.image_repository or NO_HOST}/{target.run_id}")
        case "<revision>" if subject:
            read = factory.kinds[subject.kind].read or ""  # unjudged, since the object may hold junk
            return str((await factory.http.housekeeping().call(read, subject.path)).need().get("revision"))
        case "<stored session>" if subject:
            session = await factory.fresh("session", subject)
            await factory.close(session)
            return session.doc.get("stored_session_id") or session.doc.get("nativeSessionId") or session.id
        case "<member profile>" if subject:
            return (await _member_profile(factory, subject)).id
    return value


async def _object(factory: "ResourceFactory", which: str, kind: str, subject: Resource | None) -> Resource:
    if which == "shared":
        return await factory.shared(kind)
    if which == "its":
        assert subject
        return subject.up(kind)
    parent = factory.kinds[kind].parent
    return await factory.fresh(kind, subject.up(parent) if subject and parent else None)


async def _member_profile(factory: "ResourceFactory", pool: Resource) -> Resource:
    for member in await factory.listed("listInstances", query={"poolId": pool.id}):
        if member.get("poolId") == pool.id and isinstance(id := member.get("id"), str):
            return await factory.first_profile(
                Resource("instance", id, {"instanceId": id}, member, parent=pool)
            )
    raise Blocked("the pool lists no member")
