"""Provisioning jobs, and what a bootstrap must leave on the new runtime."""

from typing import TYPE_CHECKING, Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Blocked, Unsupported, check
from ...resources import ResourceFactory
from ...resources.instances import named, provision, provisioned
from ...safety.fields import dig
from .declare import factory_check

if TYPE_CHECKING:
    from ...doubles.gateway import GatewayDouble

PROVISION, JOB = "provisionUserInstance", "getProvisioningJob"
BOOTSTRAP = "control-plane contract: BootstrapSpec"
CREATES = ["createInstance", PROVISION]


@factory_check("provisioning.ready", source="EDITH 0.4.0 docs: provisioning", subjects=[PROVISION, JOB])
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


async def _on_a_double(target: Target) -> tuple[ResourceFactory, "GatewayDouble"]:
    factory = await ResourceFactory.of(target)
    await factory.reachable()
    return factory, factory.doubles.gateway()


def _has_failed(reply: HttpResponse) -> bool:
    return not reply.ok or reply.get("phase") == "failed"


@check("provisioning.failure", source="EDITH 0.4.0 docs: provisioning", subjects=[PROVISION, JOB])
async def a_failed_bootstrap_fails_the_job(target: Target) -> None:
    """If Hermes refuses the bootstrap profile, the job fails and says why."""
    factory, double = await _on_a_double(target)
    double.answer("profiles.create", {"error": {"code": 4062, "message": "the name is taken"}})
    name = target.name("instance")
    job = await provision(factory, name=name, runtime=double.runtime, bootstrap={"profile": {"name": name}})
    job.require(_has_failed(job), "a failed job", f"it is {job.get('phase')}")
    job.require(not job.ok or job.get("error"), "the error of a failed job", "none")
    for instance in await named(factory, name):
        await factory.remove(instance)


@factory_check("provisioning.image.required", source="EDITH 0.4.0 docs: provisioning", subjects=[PROVISION])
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


@check("provisioning.pool", source="control-plane contract: poolId", level=SHOULD, each=lambda _: CREATES)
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


async def _bootstrapped(
    factory: ResourceFactory, double: "GatewayDouble", operation: str, **bootstrap: Any
) -> tuple[HttpResponse, Any]:
    """The reply to a create with a bootstrap, and the profile that the double then has."""
    name = factory.target.name("profile")
    template = await factory.request(operation)
    bootstrap["profile"] = {"name": name, "soul": "Be brief."}
    template = template.but(body=template.body | {"runtime": double.runtime, "bootstrap": bootstrap})
    reply = (await factory.send(template)).expect_ok("the bootstrap is valid")
    instance = await factory.made(template, reply)
    listed = [item.get("name") for item in await factory.listed("listProfiles", instance.path)]
    profile = double.profile(name)
    if bootstrap.keys() == {"profile"}:
        reply.require(name in listed, "the bootstrap's profile among the instance's", "it is not listed")
        reply.require(
            profile and profile.soul == "Be brief.", "the profile in Hermes, with its soul", "not there"
        )
    elif profile is None:
        raise Blocked("the bootstrap's profile was not made")
    return reply, profile


@check("provisioning.bootstrap.profile", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_profile_is_made(target: Target, operation: str) -> None:
    """A bootstrap's `profile` is made in Hermes, and listed."""
    await _bootstrapped(*await _on_a_double(target), operation)


@check("provisioning.bootstrap.config", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_config_is_applied(target: Target, operation: str) -> None:
    """A bootstrap's `config` reaches Hermes."""
    factory, double = await _on_a_double(target)
    marker = target.name("setting")
    config = target.allow_literal({"display": {"personality": marker}})
    reply, _ = await _bootstrapped(factory, double, operation, config=config)
    reply.require(
        marker in repr(double.frames), "the setting to be sent to Hermes", "it never was", cause="ignored"
    )


@check("provisioning.bootstrap.bundles", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_bundles_are_bound(target: Target, operation: str) -> None:
    """A bootstrap's `toolBundles` are bound."""
    factory, double = await _on_a_double(target)
    bundle = await factory.fresh("bundle")
    reply, _ = await _bootstrapped(factory, double, operation, toolBundles=[bundle.id])
    bound = any(item.get("bundleId") == bundle.id for item in await factory.listed("listToolBindings"))
    seen = "no binding, and no MCP server in Hermes"
    reply.require(bound or double.calls("mcp.servers.add"), "the bundle to be bound", seen, cause="ignored")


@check("provisioning.bootstrap.servers", source=BOOTSTRAP, each=lambda _: CREATES)
async def the_servers_are_registered(target: Target, operation: str) -> None:
    """A bootstrap's `mcpServers` are registered with Hermes."""
    factory, double = await _on_a_double(target)
    server = await factory.fresh("server")
    reply, _ = await _bootstrapped(factory, double, operation, mcpServers=[server.id])
    told = server.sent["url"] in repr(double.frames)
    reply.require(told, "the server's URL to be sent to Hermes", "it never was", cause="ignored")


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
