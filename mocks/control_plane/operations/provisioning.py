"""Provisioning: the two operations that create an instance, and the job that does the work."""

from ...core.registry import operation, rule
from .. import runtimes
from ..call import OperationCall, Scope
from ..documents import digest
from ..jobs import Abandoned, JobAttempt, job
from ..membership import JOB, require_room
from ..problems import Problem
from ..stores import Document, StoreUnavailable
from . import builds
from .bindings import bind_bundle, bind_mcp_server
from .profiles import configure_profile, create_profile


def queue(call: OperationCall, spec: Document, instance: Document | None = None) -> Document:
    """Start a job for `spec` (name, runtime, labels, poolId, bootstrap, image)."""
    document = {
        "id": call.new_id("job"),
        "owner": call.principal.owner,
        "phase": "queued",
        "error": None,
        "createdAt": call.now(),
        "completedAt": None,
        # An open job of a pool stands for a member to come.
        "_poolId": spec.get("poolId"),
        "_labels": spec.get("labels", {}),
        "_instanceId": instance["id"] if instance else None,
    }
    configured = call.env.settings.providers.get(str(spec["runtime"]["kind"]))
    return call.plane.jobs.start(call, "provision", document, spec, awaited=configured is None)


@rule
def check_pool(scope: Scope, pool_id: object) -> None:
    """Refuse a pool that is not the caller's, or has no room."""
    if pool_id is not None:
        require_room(scope, scope.get("pool", str(pool_id)))


@rule
def record_at_once(call: OperationCall, spec: Document) -> Document | None:
    """Record the instance before its job runs, since createInstance must name it."""
    return runtimes.record(call, call.new_id("instance"), spec)


def _spec(body: Document, runtime: Document) -> Document:
    kept = {key: body[key] for key in ("labels", "bootstrap") if key in body}
    return {"name": body["name"], "runtime": runtime, **kept}


@operation("createInstance")
def create_instance(call: OperationCall) -> Document:
    spec = _spec(call.body, call.body["runtime"]) | {"poolId": call.body.get("poolId")}
    runtimes.require_image(call, spec["runtime"])
    check_pool(call, spec["poolId"])
    instance = record_at_once(call, spec)
    queued = queue(call, spec, instance)
    return {
        "id": queued["id"],
        "instanceId": instance["id"] if instance else "pending",
        "action": "create",
        "status": "queued",
        "createdAt": queued["createdAt"],
    }


@operation("provisionUserInstance")
def provision_instance(call: OperationCall) -> Document:
    runtime = dict(call.body["runtime"])
    spec = _spec(call.body, runtime) | {"poolId": runtime.pop("poolId", None)}
    runtimes.check_runtime(call, runtime)
    if "image" in call.body:
        spec["image"] = call.body["image"]
    else:
        runtimes.require_image(call, runtime)
    check_pool(call, spec["poolId"])
    return queue(call, spec)


@operation("getProvisioningJob")
def get_job(call: OperationCall) -> Document:
    found = call.get(JOB, call.path["jobId"])
    if found["phase"] == "ready" and (instance := call.peek("instance", found["instanceId"])):
        return {**found, "connection": runtimes.shown_connection(call, instance)}
    return found


@job("provision", JOB, state="phase", succeeded="ready", hold="jobs")
@rule
async def provision(run: JobAttempt) -> Document:
    """Every step can be repeated, so a job that is resumed converges on one instance."""
    spec = run.job.payload
    instance_id = recorded_instance(run)
    try:
        runtime = await _resolve_image(run, spec)
        await run.step("creating_instance")
        runtimes.provider_for(run, runtime)
        if instance_id is None:
            with run.store.transaction():
                instance_id = run.new_id("instance")
                runtimes.record(run, instance_id, spec | {"runtime": runtime})
                run.note({"_instanceId": instance_id})
        await run.step("waiting_for_runtime")
        async with run.plane.lock(instance_id):
            instance = run.update("instance", instance_id, runtimes.runtime_fields(run, runtime))
            if not runtimes.has_started(instance):
                run.update("instance", instance_id, await runtimes.launch(run, instance))
        await run.step("bootstrapping_profile")
        async with run.plane.lock(instance_id):
            profile = await _bootstrap(run, run.get("instance", instance_id), spec.get("bootstrap") or {})
            run.update("instance", instance_id, runtimes.status_fields(run, "ready"))
    except (Abandoned, StoreUnavailable):
        raise
    except Exception as error:
        if instance_id and run.peek("instance", instance_id):
            run.update("instance", instance_id, runtimes.status_fields(run, "failed", str(error)))
        raise
    result = {"instanceId": instance_id, "profileId": profile["id"]}
    return result | ({"managedImageId": runtime["managedImageId"]} if "managedImageId" in runtime else {})


@rule
def recorded_instance(run: JobAttempt) -> str | None:
    """The instance that the request, or an earlier attempt at this job, has recorded."""
    return run.document()["_instanceId"]


async def _resolve_image(run: JobAttempt, spec: Document) -> Document:
    runtime, image = spec["runtime"], spec.get("image") or {}
    if image or "managedImageId" in runtime:
        await run.step("resolving_image")
    if "managedImageId" in image:
        runtime = {**runtime, "managedImageId": image["managedImageId"]}
    elif "build" in image:
        image_id = matching_image(run, image["build"]) or await _build_image(run, image["build"])
        runtime = {**runtime, "managedImageId": image_id}
    return runtimes.with_managed_image(run, runtime)


@rule
def matching_image(scope: Scope, build: Document) -> str | None:
    """Return the id of a usable image that a build may reuse."""
    if not build.get("reuseMatchingImage", True):
        return None
    wanted = digest(build["recipe"]), build["repository"]
    for image in scope.find("image"):
        if (image["recipeDigest"], image["repository"]) == wanted and runtimes.is_usable(image):
            return image["id"]
    return None


async def _build_image(run: JobAttempt, build: Document) -> str:
    await run.step("building_image")
    build_id = run.document().get("imageBuildId")
    if build_id is None:
        request = {"source": {"recipe": build["recipe"]}, "destination": {"repository": build["repository"]}}
        with run.store.transaction():
            build_id = builds.queue(run, request)["id"]
            run.note({"imageBuildId": build_id})
    built = await run.wait_for(builds.BUILD, build_id)
    if built["status"] != "succeeded":
        reason = built["error"]["detail"] if built["error"] else "it was cancelled"
        raise Problem(422, "Image build failed", reason)
    await run.step("verifying_image")
    return built["imageId"]


async def _bootstrap(run: JobAttempt, instance: Document, bootstrap: Document) -> Document:
    made = run.find("profile", instanceId=instance["id"])
    wanted = bootstrap.get("profile") or {"name": "default"}
    profile = made[0] if made else await create_profile(run, instance, wanted)
    await equip_profile(run, instance, profile, bootstrap)
    return profile


@rule
async def equip_profile(scope: Scope, instance: Document, profile: Document, bootstrap: Document) -> None:
    """Apply a bootstrap's `config`, `toolBundles` and `mcpServers` to its profile."""
    if bootstrap.get("config"):
        await configure_profile(scope, instance, profile, {"config": bootstrap["config"]})
    wanted = [(bind_bundle, id) for id in bootstrap.get("toolBundles", ())]
    wanted += [(bind_mcp_server, id) for id in bootstrap.get("mcpServers", ())]
    done = len(scope.find("tool_binding", profileId=profile["id"]))
    for bind, id in wanted[done:]:
        await bind(scope, instance, profile, id)
