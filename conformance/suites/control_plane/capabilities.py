"""What a control plane says of itself and of an instance is true."""

from typing import Any

from ....contracts import pinned
from ...clients.target import Target
from ...engine.check import SHOULD, check
from ...resources import ResourceFactory
from ...resources.instances import holds_secret, provision
from ...safety.fields import dig
from . import citations
from .declare import factory_check

PINNED_REVISION = "5470f260cac7bafc7b98676dfba1c12fcddc3234"  # of Hermes, in the contracts of EDITH 0.4.0

SYSTEM = "getControlPlaneCapabilities"


@check("capabilities.authentication", source=citations.AUTHENTICATION, subjects=[SYSTEM])
async def authentication_is_as_reported(target: Target) -> None:
    """`authentication` is `none` exactly if a caller needs no token."""
    reply = (await target.http.call(SYSTEM)).need()
    anonymous = await target.anonymous.call(SYSTEM)
    if anonymous.ok:  # this one route may be public
        anonymous = await target.anonymous.call("getPool", {"poolId": target.unknown_id()})
    is_open, claimed = anonymous.status not in (401, 403), reply["authentication"]
    seen = f"{reply.show(claimed)}, and a caller with no token gets {anonymous.status}"
    reply.require(is_open == (claimed == "none"), "the authentication mode that is in force", seen)


@check("capabilities.policies", source=citations.STATE_AND_IMAGES, subjects=[SYSTEM])
async def policies_are_in_force(target: Target) -> None:
    """The storage guarantees suit the state backend, and a base image is pinned if that is claimed."""
    reply = (await target.http.call(SYSTEM)).need()
    backend = reply["stateBackend"]
    for claim in ("durableJobs", "multiReplicaSafe"):
        reply.require(
            not (backend == "memory" and reply.get(claim)), f"no {claim} in memory", f"{claim} is true"
        )
    if reply.get("imageSecurity", "digestPinnedBase"):
        factory = await ResourceFactory.of(target)
        recipe = {"owner": target.owner, "name": target.name("unpinned")}
        recipe["baseImage"] = target.allow_literal("nousresearch/hermes-agent:latest")
        template = await factory.request("startImageBuild")
        template = template.but(body=template.body | {"source": {"recipe": recipe}})
        if (started := await factory.send(template)).ok:
            status = (await factory.made(template, started)).doc.get("status")
            reply.require(status != "succeeded", "no build from a base without a digest", "one succeeded")


@factory_check("capabilities.runtimes", source=citations.RUNTIME_PROVIDERS, subjects=[SYSTEM])
async def external_works_if_listed(factory: ResourceFactory) -> None:
    """An external runtime can be adopted only if `runtimeProviders` has that kind."""
    reply = (await factory.http.call(SYSTEM)).need()
    if "external" in reply["runtimeProviders"]:
        await factory.instances_work()
    else:
        job = await provision(factory, runtime=factory.doubles.gateway().runtime)
        reply.require(job.get("phase") != "ready", "external among runtimeProviders", "it works, unlisted")


@check(
    "capabilities.no-secrets", source="control-plane contract: getControlPlaneCapabilities", subjects=[SYSTEM]
)
async def capabilities_hold_no_secret(target: Target) -> None:
    """The capabilities hold no token, and no URL with a password."""
    reply = (await target.http.call(SYSTEM)).need()
    reply.require(not holds_secret(target, reply.text), "no credential", "a token, or a URL with a password")


@factory_check(
    "capabilities.instance",
    source="control-plane contract: getInstanceCapabilities; runtime contract: invokeHermesRpc",
    subjects=["getInstanceCapabilities", "getInstanceRuntimeCapabilities"],
)
async def instance_capabilities_are_its_own(factory: ResourceFactory) -> None:
    """An instance's capabilities name it, and list native methods that it serves."""
    instance = await factory.shared("instance")
    reply = (await factory.http.call("getInstanceCapabilities", instance.path)).need()
    reply.require(reply["instanceId"] == instance.id, "the id of the instance in the path", "another id")
    reply = (await factory.http.call("getInstanceRuntimeCapabilities", instance.path)).need()
    lacking = [name for name in ("session.create", "prompt.submit") if name not in reply["nativeMethods"]]
    reply.require(not lacking, "the methods behind sessions and turns", f"no {' or '.join(lacking)}")


@factory_check(
    "capabilities.image-security",
    source="control-plane contract: ControlPlaneCapabilities",
    level=SHOULD,
    subjects=["getControlPlaneCapabilities"],
)
async def images_are_as_secure_as_reported(factory: ResourceFactory) -> None:
    """An image has passed a scan only if scans are reported, and has a signature if signing is."""
    reply = (await factory.http.call("getControlPlaneCapabilities")).need()
    image = await factory.read(await factory.shared("image"))
    passed = dig(image, "verification", "status") == "passed" and dig(image, "verification", "scanner")
    if reply.get("imageSecurity", "vulnerabilityScan") is False:
        reply.require(not passed, "vulnerabilityScan, as an image has passed a scan", "it is false")
    if reply.get("imageSecurity", "signature"):
        reply.require(
            image.get("signatureBundleUrl"), "a signature, as signing is reported", "an image has none"
        )


@factory_check(
    "capabilities.catalog",
    source="runtime contract: RuntimeCapabilities",
    level=SHOULD,
    subjects=["getInstanceRuntimeCapabilities"],
)
async def capabilities_list_the_whole_catalog(factory: ResourceFactory) -> None:
    """Capabilities list the contracts' transports, and all that the Hermes revision which they name has."""
    reply = (
        await factory.http.call("getInstanceRuntimeCapabilities", (await factory.shared("instance")).path)
    ).need()
    wanted: dict[str, Any] = {"transports": ("http", "sse", "websocket", "json_rpc")}
    if reply.get("upstreamRevision") == PINNED_REVISION:
        catalog = pinned()
        wanted |= {"nativeMethods": catalog.methods, "notifications": catalog.notifications}
        wanted |= {"serverRequests": catalog.server_requests}
    for field, names in wanted.items():
        if isinstance(listed := reply.get(field), list):
            lacking = [name for name in names if name not in listed]
            reply.require(not lacking, f"all {field}", f"no {', '.join(lacking):.200}", cause=field)
    reply.require(reply.get("contracts") != [], "a contract for the methods that it lists", "none")
