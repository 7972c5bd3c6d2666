"""An instance's life: recording it, and starting, changing and removing its runtime."""

from collections.abc import Awaitable
from typing import TypeVar

from ..core.registry import rule
from .call import Scope
from .cascade import delete_children
from .documents import without_credentials
from .problems import Problem
from .providers import RuntimeProvider, Started
from .stores import Document

CONNECTION_SECONDS = 300
_T = TypeVar("_T")


@rule
def shown_runtime(scope: Scope, runtime: Document) -> Document:
    """Return a runtime as a client sees it."""
    return without_credentials(runtime)


@rule
def shown_connection(scope: Scope, instance: Document) -> Document:
    """The ConnectionDescriptor that a client gets: short-lived, and without write-only fields."""
    connection = without_credentials(instance["_connection"])
    return {**connection, "expiresAt": scope.now(CONNECTION_SECONDS)}


@rule
def require_image(scope: Scope, runtime: Document) -> None:
    """Refuse a container or pod that names no image."""
    needed = runtime["kind"] in ("container", "kubernetes")
    if needed and not (runtime.get("image") or runtime.get("managedImageId")):
        raise Problem(422, "Image required", "This runtime needs image or managedImageId")


@rule
def check_runtime(scope: Scope, runtime: Document) -> None:
    """Refuse a runtime that is no RuntimeSpec: a merge, or a provisioning request, can give one."""
    schema = scope.env.contracts.operations["updateInstance"].body
    if schema and (problems := schema.problems({"runtime": runtime})):
        raise Problem(422, "Invalid runtime", str(problems[0]))


def runtime_fields(scope: Scope, runtime: Document) -> Document:
    """Return the fields that store a runtime in its instance."""
    return {
        "runtime": shown_runtime(scope, runtime),
        "_runtime": runtime,
        "_imageId": runtime.get("managedImageId"),
    }


@rule
def record(scope: Scope, instance_id: str, spec: Document) -> Document:
    """Store a new instance. `spec` has its name, runtime, labels and pool."""
    now = scope.now()
    instance = {
        "id": instance_id,
        "owner": scope.principal.owner,
        "name": spec["name"],
        **runtime_fields(scope, spec["runtime"]),
        "status": "provisioning",
        "desiredState": "running",
        "poolId": spec.get("poolId"),
        "labels": spec.get("labels", {}),
        "revision": "1",
        "createdAt": now,
        "updatedAt": now,
    }
    return scope.add("instance", instance)


@rule
def started_fields(scope: Scope, instance_id: str, started: Started) -> Document:
    """Return the fields that store a started runtime's identity and connection."""
    connection = {**started.connection, "instanceId": instance_id}
    return {"runtimeIdentity": started.identity, "_connection": connection}


def status_fields(scope: Scope, status: str, reason: str | None = None) -> Document:
    """Return the fields that give an instance a status."""
    now = scope.now()
    health = {"ready": status == "ready", "checkedAt": now, **({"reason": reason} if reason else {})}
    return {"status": status, "health": health, "updatedAt": now}


def has_started(instance: Document) -> bool:
    """Return whether the instance's runtime has ever started."""
    return "_connection" in instance


def provider_for(scope: Scope, runtime: Document) -> RuntimeProvider:
    """Return the provider of a runtime's kind, or raise a 422."""
    providers = scope.plane.providers
    provider = providers.get(str(runtime["kind"]))
    if provider is None:
        enabled = ", ".join(providers)
        detail = f"Runtime provider {runtime['kind']!r} is not enabled; these are: {enabled}"
        raise Problem(422, "Runtime not enabled", detail)
    return provider


def _with_secrets(instance: Document) -> Document:
    whole = {**instance, "runtime": instance["_runtime"]}
    if has_started(instance):
        whole["connection"] = instance["_connection"]
    return whole


async def _ask(work: Awaitable[_T]) -> _T:
    try:
        return await work
    except Problem:
        raise
    except Exception as error:
        raise Problem(502, "Runtime provider failed", str(error) or type(error).__name__) from error


async def launch(scope: Scope, instance: Document, runtime: Document | None = None) -> Document:
    """Start the runtime, changed to `runtime` if one is given. Returns the fields to store."""
    provider = provider_for(scope, instance["_runtime"])
    if not has_started(instance):
        work = provider.provision(instance["id"], runtime or instance["_runtime"], instance["labels"])
    elif runtime:
        work = provider.update(_with_secrets(instance), runtime)
    else:
        work = provider.start(_with_secrets(instance))
    started = await _ask(work)
    if started.connection["transports"] != instance.get("_connection", {}).get("transports") or runtime:
        await scope.plane.links.drop(instance["id"])
    return started_fields(scope, instance["id"], started)


@rule
async def halt(scope: Scope, instance: Document) -> None:
    """Stop the instance's runtime."""
    await scope.plane.links.drop(instance["id"])
    if has_started(instance):
        await _ask(provider_for(scope, instance["_runtime"]).stop(_with_secrets(instance)))


@rule
async def destroy(scope: Scope, instance: Document, retain_data: bool = False) -> None:
    """Remove the runtime, then the instance with everything under it."""
    if provider := scope.plane.providers.get(str(instance["_runtime"]["kind"])):
        await scope.plane.links.drop(instance["id"])
        await _ask(provider.delete(_with_secrets(instance), retain_data))
    await delete_children(scope, instance["id"])
    with scope.store.transaction():
        scope.delete("instance", instance["id"])
        scope.delete_all("lease", instanceId=instance["id"])
        scope.delete("lease_slot", instance["id"])
        collect_image(scope, instance["_imageId"])


def with_managed_image(scope: Scope, runtime: Document) -> Document:
    """The runtime with the reference and digest of the managed image that it names, if any."""
    if "managedImageId" not in runtime:
        return runtime
    image = scope.get("image", str(runtime["managedImageId"]))
    if not is_usable(image):
        raise Problem(409, "Image not usable", "The image is unverified, or is being deleted")
    return {**runtime, "image": image["immutableReference"], "imageDigest": image["digest"]}


def is_usable(image: Document) -> bool:
    """Return whether an image is verified and not being deleted."""
    return image["verification"]["status"] in ("passed", "warned") and "_deleting" not in image


@rule
def collect_image(scope: Scope, image_id: object) -> None:
    """Remove an image whose deletion was asked for, once no instance refers to it."""
    image = scope.peek("image", image_id) if isinstance(image_id, str) else None
    if image and "_deleting" in image and not scope.find("instance", imageId=image["id"]):
        scope.delete("image", image["id"])
