"""Provisioning jobs, and what a bootstrap must leave on the new runtime."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Blocked, Unsupported, check
from ...resources import ResourceFactory
from ...resources.instances import named, provision, provisioned
from ...safety.fields import dig
from . import citations
from .declare import factory_check

if TYPE_CHECKING:
    from ...doubles.gateway import GatewayDouble

PROVISION, JOB = "provisionUserInstance", "getProvisioningJob"
BOOTSTRAP = "control-plane contract: BootstrapSpec"
CREATES = ["createInstance", PROVISION]


@factory_check(
    "provisioning.ready",
    source="control-plane contract: provisionUserInstance and ProvisioningJob",
    subjects=[PROVISION, JOB],
)
async def a_ready_job_has_its_instance(factory: ResourceFactory) -> None:
    """A job that is `ready` has made one ready instance as requested, names it, and stays as it is."""
    wanted = {"name": factory.target.name("instance"), "owner": factory.target.owner, "labels": {"team": "a"}}
    job = await provision(factory, **wanted)
    if job.ok and job.get("phase") == "ready":
        job.require(job.get("instanceId"), "the instanceId of a ready job", "none")
        job.require(not job.get("error"), "no error in a ready job", "an error")
    instance = provisioned(job)
    read = (await factory.http.call("getInstance", instance.path)).expect_ok("the job names this instance")
    read.require(read["status"] == "ready", "a ready instance", f"it is {read['status']}", subject=JOB)
    labels = read.get("labels") or {}
    kept = (read["name"], read["owner"], labels.get("team")) == (wanted["name"], wanted["owner"], "a")
    read.require(kept, "the name, owner and labels of the request", "others", subject=PROVISION)
    count = len(await named(factory, wanted["name"]))
    job.require(count == 1, "one instance for one job", f"{count}", subject=PROVISION)
    job.require(job.get("connection", "instanceId") in (None, instance.id), "its connection", "another's")
    if id := job.get("profileId"):
        profile = await factory.http.call("getProfile", instance.path | {"profileId": id})
        job.require(profile.ok, "a profileId that can be read", f"getProfile answered {profile.summary}")
    again = (await factory.http.call(JOB, {"jobId": job["id"]})).need()
    again.require(again["phase"] == "ready", "an ended job to stay so", f"it is {again['phase']}")
    await factory.remove(instance)


def _has_failed(reply: HttpResponse) -> bool:
    return not reply.ok or reply.get("phase") == "failed"


@check(
    "provisioning.failure",
    source="control-plane contract: ProvisioningJob",
    level=SHOULD,
    subjects=[PROVISION, JOB],
)
async def a_failed_bootstrap_fails_the_job(target: Target) -> None:
    """If Hermes refuses the bootstrap profile, the job fails and says why."""
    factory = await ResourceFactory.of(target)
    await factory.reachable()
    double = factory.doubles.gateway()
    double.answer("profiles.create", {"error": {"code": 4062, "message": "the name is taken"}})
    name = target.name("instance")
    job = await provision(factory, name=name, runtime=double.runtime, bootstrap={"profile": {"name": name}})
    job.require(_has_failed(job), "a failed job", f"it is {job.get('phase')}")
    job.require(not job.ok or job.get("error"), "the error of a failed job", "none")
    for instance in await named(factory, name):
        await factory.remove(instance)


@factory_check("provisioning.image.required", source=citations.RUNTIME_PROVIDERS, subjects=[PROVISION])
async def a_container_needs_an_image(factory: ResourceFactory) -> None:
    """A container or Kubernetes runtime with no image is refused, or its job fails."""
    offered = factory.target.capabilities.get("runtimeProviders") or ()
    kinds = [kind for kind in ("container", "kubernetes") if kind in offered]
    if not kinds:
        raise Unsupported("the target offers no runtime that needs an image")
    kind = next((kind for kind in kinds if kind in factory.target.options.runtimes), kinds[0])
    job = await provision(factory, runtime={"kind": kind})
    job.require(_has_failed(job), "no instance without an image", f"the job is {job.get('phase')}")


@check("provisioning.image.unknown", source="control-plane contract: RuntimeSpec", subjects=[PROVISION])
async def an_unknown_image_is_not_run(target: Target) -> None:
    """A `managedImageId` that names no image is refused, or its job fails."""
    job = await provision(await ResourceFactory.of(target), image={"managedImageId": target.unknown_id()})
    job.require(_has_failed(job), "no instance from an unknown image", f"the job is {job.get('phase')}")


@check("provisioning.pool", source="control-plane contract: poolId", each=lambda _: CREATES)
async def an_instance_joins_its_pool(target: Target, operation: str) -> None:
    """An instance that is asked for in a pool is refused, or is listed as the pool's member."""
    factory = await ResourceFactory.of(target)
    pool = await factory.fresh("pool", desiredSize=0)
    template = await factory.request(operation)
    joining = {"poolId": pool.id}
    if operation == PROVISION:
        joining = {"runtime": template.body["runtime"] | joining}
    template = template.but(body=template.body | joining)
    if (reply := await factory.send(template)).ok:
        instance = await factory.made(template, reply)
        reply.require(
            instance.doc.get("poolId") == pool.id, "an instance with that poolId", "it is in no pool"
        )
        await factory.remove(instance)
    await factory.remove(pool)


class Bootstrapped(NamedTuple):
    """What came of a create with a bootstrap."""

    reply: HttpResponse
    double: "GatewayDouble"
    sent: dict[str, Any]  # the bootstrap
    profiles: list[Any]  # the names that the instance lists
    is_bound: bool
    server_url: str


async def _bootstrap(factory: ResourceFactory, operation: str, parts: tuple[str, ...]) -> Bootstrapped:
    target, double = factory.target, factory.doubles.gateway()
    bundle, server = (
        await factory.fresh("bundle"),
        await factory.fresh("server", url=factory.doubles.tool_host().mcp_url),
    )
    whole = {
        "profile": {"name": target.name("profile"), "soul": "Be brief."},
        "config": target.allow_literal({"display": {"personality": target.name("setting")}}),
        "toolBundles": [bundle.id],
        "mcpServers": [server.id],
    }
    sent = {part: whole[part] for part in ("profile", *parts)}
    template = await factory.request(operation)
    template = template.but(body=template.body | {"runtime": double.runtime, "bootstrap": sent})
    if not (reply := await factory.send(template)).ok:
        return Bootstrapped(reply, double, sent, [], False, "")
    instance = await factory.made(template, reply)
    names = [item.get("name") for item in await factory.listed("listProfiles", instance.path)]
    is_bound = any(item.get("bundleId") == bundle.id for item in await factory.listed("listToolBindings"))
    return Bootstrapped(reply, double, sent, names, is_bound, server.sent["url"])


async def _bootstrapped(target: Target, operation: str, part: str) -> Bootstrapped:
    """Return a create with every part of a bootstrap, or if that does not work, with only the one."""
    factory, made = await ResourceFactory.of(target), None
    await factory.reachable()
    with suppress(Blocked):
        whole = partial(_bootstrap, factory, operation, ("config", "toolBundles", "mcpServers"))
        made = await factory.result_of(("bootstrap", operation), whole)
    if not (made and made.reply.ok):
        made = await _bootstrap(factory, operation, (part,))
    made.reply.expect_ok("the bootstrap is valid")
    if part != "profile" and not made.double.profile(made.sent["profile"]["name"]):
        raise Blocked("the bootstrap's profile was not made")
    return made


@check("provisioning.bootstrap.profile", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_profile_is_made(target: Target, operation: str) -> None:
    """A bootstrap's `profile` is made in Hermes, and listed."""
    made = await _bootstrapped(target, operation, "profile")
    profile = made.double.profile(name := made.sent["profile"]["name"])
    made.reply.require(
        name in made.profiles, "the bootstrap's profile among the instance's", "it is not listed"
    )
    made.reply.require(
        profile and profile.soul == "Be brief.", "the profile in Hermes, with its soul", "not there"
    )


@check("provisioning.bootstrap.config", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_config_is_applied(target: Target, operation: str) -> None:
    """A bootstrap's `config` reaches Hermes."""
    made = await _bootstrapped(target, operation, "config")
    told = made.sent["config"]["display"]["personality"] in repr(made.double.frames)
    made.reply.require(told, "the setting to be sent to Hermes", "it never was", cause="ignored")


@check("provisioning.bootstrap.bundles", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_bundles_are_bound(target: Target, operation: str) -> None:
    """A bootstrap's `toolBundles` are bound."""
    made = await _bootstrapped(target, operation, "toolBundles")
    added = [params for params in made.double.calls("mcp.servers.add") if made.server_url not in repr(params)]
    seen = "no binding, and no MCP server in Hermes"
    made.reply.require(made.is_bound or added, "the bundle to be bound", seen, cause="ignored")


@check("provisioning.bootstrap.servers", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_servers_are_registered(target: Target, operation: str) -> None:
    """A bootstrap's `mcpServers` are registered with Hermes."""
    made = await _bootstrapped(target, operation, "mcpServers")
    told = made.server_url in repr(made.double.frames)
    made.reply.require(told, "the server's URL to be sent to Hermes", "it never was", cause="ignored")


@factory_check(
    "provisioning.image.reuse", source="control-plane contract: reuseMatchingImage", subjects=[PROVISION]
)
async def a_matching_image_is_reused(factory: ResourceFactory) -> None:
    """With `reuseMatchingImage`, a second job with the same recipe uses the image of the first."""
    recipe = (await factory.fill(await factory.request("createImageRecipe"))).body
    repository = (await factory.fill(await factory.request("startImageBuild"))).body["destination"][
        "repository"
    ]
    image = {"build": {"recipe": recipe, "repository": repository, "reuseMatchingImage": True}}
    images, jobs = [], []
    for _ in range(2):
        jobs.append(job := await provision(factory, image=image))
        instance = provisioned(job)
        images.append(
            job.get("managedImageId") or dig(await factory.read(instance), "runtime", "managedImageId")
        )
        await factory.remove(instance)
    if not all(images):
        raise Blocked("neither the job nor its instance names the image")
    jobs[1].require(images[0] == images[1], "the image of the first job", "a second image", subject=PROVISION)
