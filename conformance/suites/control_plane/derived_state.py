"""What a server works out for itself is the same in every place that shows it, and follows each write."""

import asyncio
from functools import partial
from typing import Any

from ....contracts import pinned
from ...clients.target import Target
from ...engine.check import SHOULD, Unsupported
from ...engine.runner import keep_going
from ...resources import Resource, ResourceFactory
from ...resources.instances import acquire, patch, provision, provisioned, soon
from ...resources.placeholders import filled
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from .declare import factory_check, profile_check
from .passed_on import bind_server
from .profile_calls import API_KEY, DEVICE, ask

IMAGE, CAPABILITIES = "getManagedImage", "getInstanceRuntimeCapabilities"
PINNED_REVISION = "5470f260cac7bafc7b98676dfba1c12fcddc3234"  # of Hermes, in the contracts of EDITH 0.4.0


async def _two_images(target: Target) -> list[Resource]:
    """Build two images, each from a recipe of its own and into a repository of its own."""
    factory, images = await ResourceFactory.of(target), list[Resource]()
    for ending in ("", "-second"):
        source = {"recipeId": (await factory.fresh("recipe")).id}
        repository = target.allow_literal(await filled(factory, "<repository>", None) + ending)
        build = await factory.fresh("build", source=source, destination={"repository": repository})
        images.append(await factory.fresh("image", build))
    return images


async def _is_listed_with(factory: ResourceFactory, image: Resource, references: int) -> bool:
    listed = await factory.listed("listManagedImages")
    return (image.id, references) in [
        (item.get("id"), item.get("activeInstanceReferences")) for item in listed
    ]


@factory_check("builds.destination", source="images contract: startImageBuild", subjects=["startImageBuild"])
async def each_build_goes_to_its_repository(factory: ResourceFactory) -> None:
    """Builds into different repositories each give an image in their own."""
    for image in await factory.target.once(_two_images):
        read = (await factory.http.call(IMAGE, image.path)).need()
        is_own = read.get("repository") == image.up("build").sent["destination"]["repository"]
        read.require(is_own, "the repository of its build", "another", subject="startImageBuild")


@factory_check(
    "leases.successor", source="control-plane contract: InstanceLease", subjects=["acquireInstanceLease"]
)
async def a_later_lease_is_its_own(factory: ResourceFactory) -> None:
    """The lease that follows an expired one has an id and an expiry of its own."""
    pool = await factory.pools[1].borrow()
    first = (await acquire(factory, pool, ttlSeconds=1)).need()
    await asyncio.sleep(1)
    second = await factory.target.poll(partial(acquire, factory, pool), lambda reply: reply.ok, "the expiry")
    same = [field for field in ("id", "expiresAt") if second.get(field) == first.get(field)]
    second.require(not same, "a new lease", f"it has the old {' and '.join(same)}")


@profile_check("sessions.actions.shown", source="runtime contract: actOnSession", subjects=["getSession"])
async def an_action_shows_in_the_next_read(tested: ProfileUnderTest) -> None:
    """A session that an action has answered with 200 is the same in the next read."""
    session = await tested.session()
    await tested.run(session, "Stored.")
    await tested.factory.read(session)
    for action in ("close", "resume"):
        reply = (await tested.act(session, action)).need()
        read = (await tested.http.call("getSession", session.path)).need()
        for field in ("status", "nativeSessionId") if reply.status == 200 else ():
            expected = f"the {field} that {action} answered"
            read.require(read.get(field) == reply.get(field), expected, read.show(read.get(field)))


@factory_check(
    "images.references.moved", source="images contract: ManagedImage", subjects=["updateInstance", IMAGE]
)
async def references_follow_a_patch(factory: ResourceFactory) -> None:
    """When a patch moves an instance to another image, `activeInstanceReferences` moves with it."""
    images = await factory.target.once(_two_images)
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
            read = (await factory.http.call(IMAGE, image.path)).need()
            read.require(read.get("activeInstanceReferences") == number, expected, "only the list says so")
    finally:
        await patch(factory, instance, back)  # so that a server which miscounts can still delete both
        await factory.remove(instance)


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
    subjects=[CAPABILITIES],
)
async def capabilities_list_the_whole_catalog(factory: ResourceFactory) -> None:
    """Capabilities list the contracts' transports, and all that the Hermes revision which they name has."""
    reply = (await factory.http.call(CAPABILITIES, (await factory.shared("instance")).path)).need()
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


@factory_check(
    "instances.connection.same",
    source="control-plane contract: InstanceConnection",
    subjects=["getProvisioningJob", "acquireInstanceLease"],
)
async def a_connection_is_its_instances(factory: ResourceFactory) -> None:
    """The connection in a job or a lease has the kinds of transport that its instance has."""
    for kind, subject in (("job", "getProvisioningJob"), ("lease", "acquireInstanceLease")):
        with keep_going():
            resource = await factory.shared(kind)
            document = await factory.read(resource) if kind == "job" else resource.doc
            if connection := document.get("connection"):
                own = (await factory.http.call("getInstanceConnection", document)).need()
                ours, theirs = ({dig(item, "kind") for item in of["transports"]} for of in (own, connection))
                own.require(
                    ours == theirs, f"the {kind}'s transports to be these", f"{theirs}", subject=subject
                )


@factory_check(
    "mcp.listed", source="tools contract: McpServer", subjects=["actOnMcpServer", "listMcpServers"]
)
async def a_test_shows_in_the_list(factory: ResourceFactory) -> None:
    """What a test has learned of an MCP server is the same in its reply, in a read and in the list."""
    tested, server = await ProfileUnderTest.of(factory.target), await factory.fresh("server")
    (await bind_server(tested, server)).need()
    tried = (await factory.http.call("actOnMcpServer", server.path, json={"type": "test"})).need()
    read = await factory.read(server)
    same = tried.get("id") != server.id or tried.get("status") in (None, read.get("status"))
    tried.require(same, "the status that the server then has", tried.show(tried.get("status")))
    reply = (await factory.http.call("listMcpServers")).need()
    for item in (item for item in reply.items if item.get("id") == server.id):
        for field in item.keys() & {"status", "discoveredTools"}:
            reply.require(item[field] == read.get(field), f"the {field} that a read shows", "it differs")
    await factory.remove(server)


@factory_check(
    "providers.listed",
    source="provider-auth contract: AuthProvider and ProviderAccount",
    subjects=["listAuthProviders", "listProviderAccounts", "removeProviderAccount", "getProviderLogin"],
)
async def providers_follow_the_runtime(factory: ResourceFactory) -> None:
    """A provider is the same in a read and in the list, and accounts and logins show each change at once."""
    tested = await ProfileUnderTest.of(factory.target)
    for provider, refreshes in ((DEVICE, True), (API_KEY, True), (API_KEY, False)):
        tested.double.dashboard.add_account(provider, profile=tested.name, has_refresh=refreshes)
    read, reply = (
        (await ask(tested, "getAuthProvider")).need(),
        (await ask(tested, "listAuthProviders")).need(),
    )
    with keep_going():
        reply.require(read.json in reply.items, f"{DEVICE} as getAuthProvider shows it", "it differs")
    with keep_going():
        reply = (await ask(tested, "listProviderAccounts", API_KEY)).need()
        shown = [item.get("hasRefreshToken") for item in reply.items]
        reply.require(shown == [True, False], "hasRefreshToken of only the first account", str(shown))
        for left in (1, 0):
            reply = (await ask(tested, "removeProviderAccount", API_KEY, accountIndex=1)).need()
            is_right = reply.get("ok") is True and reply.get("count") in (None, left)
            reply.require(is_right, f"ok, and a count of {left}", reply.show(reply.json))
    login = {"loginId": (await ask(tested, "startProviderLogin")).need()["id"]}
    await ask(tested, "getProviderLogin", **login)
    ended = (await ask(tested, "cancelProviderLogin", **login)).need().get("status")
    reply = (await ask(tested, "getProviderLogin", **login)).need()
    reply.require(reply.get("status") == ended, f"the status {ended}", reply.show(reply.get("status")))
