"""Seeded defects in capabilities, provisioning and instances."""

from contextlib import suppress

from ...control_plane import cascade, jobs, runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.operations import instances, profiles
from ...control_plane.stores import Document
from ...core.messages import Problem
from ...core.registry import Handler, defect

SYSTEM = "getControlPlaneCapabilities"


@defect("capabilities-wrong-authentication", of=SYSTEM, found_by="capabilities.authentication")
def wrong_authentication(inner: Handler, call: OperationCall) -> Document:
    """The capabilities name an authentication mode that is not in force."""
    return inner(call) | {"authentication": "oidc" if call.plane.authentication == "none" else "none"}


@defect("capabilities-claim-pinning", of=SYSTEM, found_by="capabilities.policies")
def claim_pinning(inner: Handler, call: OperationCall) -> Document:
    """The capabilities say that base images must be pinned, and builds do not ask for it."""
    shown = inner(call)
    return shown | {"imageSecurity": shown["imageSecurity"] | {"digestPinnedBase": True}}


@defect("capabilities-omit-runtime", of=SYSTEM, found_by="capabilities.runtimes")
def omit_runtime(inner: Handler, call: OperationCall) -> Document:
    """The capabilities leave out `external`, which works."""
    shown = inner(call)
    return shown | {"runtimeProviders": [kind for kind in shown["runtimeProviders"] if kind != "external"]}


@defect("capabilities-show-database", of=SYSTEM, found_by="capabilities.no-secrets")
def show_database(inner: Handler, call: OperationCall) -> Document:
    """The capabilities show the database's URL, password and all."""
    return inner(call) | {"database": "postgresql://edith:seeded@db.invalid/edith"}


@defect(
    "capabilities-of-no-instance",
    of=("getInstanceCapabilities", "getInstanceRuntimeCapabilities"),
    found_by="capabilities.instance",
)
def constant_instance(inner: Handler, call: OperationCall) -> Document:
    """Every instance's capabilities have the same instanceId."""
    return inner(call) | {"instanceId": "default"}


@defect("provisioning-drops-labels", of=runtimes.record, found_by="provisioning.ready")
def drop_labels(inner: Handler, scope: Scope, id: str, spec: Document) -> Document:
    """A new instance does not get the labels of its request."""
    return inner(scope, id, spec if spec.get("poolId") else spec | {"labels": {}})


@defect("job-names-wrong-profile", of="getProvisioningJob", found_by="provisioning.ready")
def wrong_profile(inner: Handler, call: OperationCall) -> Document:
    """A ready job's profileId is the instance's id."""
    job = inner(call)
    return job | {"profileId": job["instanceId"]} if "profileId" in job else job


@defect("bootstrap-failure-swallowed", of=profiles.create_profile, found_by="provisioning.failure")
async def swallow_failure(inner: Handler, scope: Scope, instance: Document, body: Document) -> Document:
    """A job whose bootstrap profile is refused falls back to the default one, and ends as ready."""
    if isinstance(scope, jobs.JobAttempt):
        with suppress(Problem):
            return await inner(scope, instance, body)
        body = {"name": "default"}
    return await inner(scope, instance, body)


@defect("bootstrap-drops-soul", of=profiles.create_profile, found_by="provisioning.bootstrap.profile")
async def drop_soul(inner: Handler, scope: Scope, instance: Document, body: Document) -> Document:
    """Of a bootstrap's profile, only the name is used."""
    return await inner(
        scope, instance, {"name": body["name"]} if isinstance(scope, jobs.JobAttempt) else body
    )


@defect("container-without-image", of=runtimes.require_image, found_by="provisioning.image.required")
def need_no_image(inner: Handler, *_: object) -> None:
    """A container is started with no image."""


@defect("unknown-image-ignored", of="provisionUserInstance", found_by="provisioning.image.unknown")
def ignore_unknown_image(inner: Handler, call: OperationCall) -> Document:
    """A managedImageId that names nothing is left out, and the instance is made without it."""
    id = call.body.get("image", {}).get("managedImageId")
    if id and not call.peek("image", id):
        call.body = {key: value for key, value in call.body.items() if key != "image"}
    return inner(call)


@defect("identity-wrong-provider", of=runtimes.started_fields, found_by="instances.identity")
def wrong_provider(inner: Handler, *args: object) -> Document:
    """Every runtime's identity says that it is a process."""
    fields = inner(*args)
    return fields | {"runtimeIdentity": fields["runtimeIdentity"] | {"provider": "process"}}


@defect("restart-only-stops", of="changeInstanceState", found_by="instances.actions")
async def only_stop(inner: Handler, call: OperationCall) -> Document:
    """restart stops the instance, and never starts it again."""
    action = call.path["action"]
    call.path["action"] = "stop" if action == "restart" else action
    return await inner(call) | {"action": action}


@defect("connection-already-expired", of="getInstanceConnection", found_by="instances.connection.own")
def expired_connection(inner: Handler, call: OperationCall) -> Document:
    """A connection has expired by the time it is handed out."""
    return inner(call) | {"expiresAt": call.now(-3600)}


@defect("delete-leaves-bindings", of=cascade.delete_children, found_by="instances.delete.cascades")
async def leave_bindings(inner: Handler, scope: Scope, instance_id: str) -> None:
    """A deleted instance's tool bindings stay."""
    scope.delete_all("profile", instanceId=instance_id)


@defect("delete-takes-bundles", of=cascade.delete_children, found_by="instances.delete.cascades")
async def take_bundles(inner: Handler, scope: Scope, instance_id: str) -> None:
    """Deleting an instance also deletes the bundles that were bound to it."""
    for binding in scope.find("tool_binding", instanceId=instance_id):
        scope.delete("tool_bundle", binding["bundleId"])
    await inner(scope, instance_id)


@defect(
    "if-match-ignored", of=instances.check_revision, found_by=("instances.revision", "instances.sequences")
)
def any_revision(inner: Handler, *_: object) -> None:
    """A patch is applied whatever its If-Match says."""


@defect("labels-replaced", of="updateInstance", found_by="instances.merge.fields")
async def replace_labels(inner: Handler, call: OperationCall) -> Document:
    """A patch of labels removes those that it does not name."""
    if "labels" in call.body:
        call.body["labels"] = dict.fromkeys(call.instance()["labels"]) | call.body["labels"]
    return await inner(call)


@defect("kind-change-ignored", of=instances.patched_runtime, found_by="instances.kind.immutable")
def ignore_kind(inner: Handler, call: OperationCall, instance: Document, patch: Document) -> Document:
    """A patch to another kind is accepted, though the kind stays."""
    return inner(call, instance, patch | {"kind": instance["_runtime"]["kind"]})


@defect("old-runtime-still-called", of="updateInstance", found_by="instances.runtime.moved")
async def keep_connection(inner: Handler, call: OperationCall) -> Document:
    """After a runtime patch, calls still go to the old address."""
    old = call.instance().get("_connection")
    updated = await inner(call)
    moved = old and "runtime" in call.body
    return call.update("instance", updated["id"], {"_connection": old}) if moved else updated


@defect("refused-patch-half-applied", of=instances.patched_runtime, found_by="instances.runtime.refused")
def write_labels_first(inner: Handler, call: OperationCall, instance: Document, patch: Document) -> Document:
    """The labels of a patch are stored before its runtime is tried."""
    call.update("instance", instance["id"], {"labels": instance["labels"] | call.body.get("labels", {})})
    return inner(call, instance, patch)


@defect("runtime-patch-starts-instance", of="updateInstance", found_by="instances.runtime.stays-stopped")
async def start_on_patch(inner: Handler, call: OperationCall) -> Document:
    """A runtime patch starts a stopped instance, whose desiredState stays `stopped`."""
    updated = await inner(call)
    return call.update("instance", updated["id"], {"status": "ready"}) if "runtime" in call.body else updated
