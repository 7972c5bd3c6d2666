"""Instances: listing, reading, patching, actions, deletion and connection."""

from ...core.registry import operation, rule
from .. import runtimes
from ..call import OperationCall
from ..documents import merge_patch, whole_list
from ..problems import Problem
from ..stores import Document

_ACTIONS = ("start", "stop", "restart", "reconcile")


@operation("listInstances")
def list_instances(call: OperationCall) -> Document:
    if not call.asks_for_own():
        return whole_list([])
    return call.page("instance", **call.filters("poolId", "status"))


@operation("getInstance")
def get_instance(call: OperationCall) -> Document:
    return call.instance()


@operation("getInstanceConnection")
def get_connection(call: OperationCall) -> Document:
    instance = call.instance()
    if not runtimes.has_started(instance):
        raise Problem(409, "Instance unavailable", "The instance's runtime has not started")
    return runtimes.shown_connection(call, instance)


@rule
def check_revision(call: OperationCall, instance: Document) -> None:
    """Raise a 412 unless If-Match is the instance's revision."""
    if call.header("if-match") != instance["revision"]:
        raise Problem(412, "Revision mismatch", "If-Match must be the instance's current revision")


@rule
def patched_runtime(call: OperationCall, instance: Document, patch: Document) -> Document:
    """Return the instance's runtime with a patch merged in, checked."""
    old = instance["_runtime"]
    if patch.get("kind", old["kind"]) != old["kind"]:
        raise Problem(422, "Runtime kind is immutable", "Another kind needs a new instance")
    if "image" in patch and "managedImageId" not in patch:
        old = merge_patch(old, {"managedImageId": None, "imageDigest": None})
    runtime = merge_patch(old, patch)
    runtimes.check_runtime(call, runtime)
    runtimes.require_image(call, runtime)
    changes_image = runtime.get("managedImageId") != instance["_imageId"]
    return runtimes.with_managed_image(call, runtime) if changes_image else runtime


@rule
def wanted_state(call: OperationCall, patch: Document) -> str | None:
    """The `desiredState` that a patch asks the control plane to bring about."""
    return patch.get("desiredState")


def _require_provisioned(instance: Document) -> None:
    if instance["status"] == "provisioning":
        detail = "The instance is still being provisioned"
        raise Problem(409, "Instance unavailable", detail, retryable=True)


async def _bring_about(
    call: OperationCall, instance: Document, state: str, runtime: Document | None = None
) -> Document:
    """Run or stop the runtime, changed to `runtime` if one is given. Returns the fields to store."""
    _require_provisioned(instance)
    fields: Document = {"desiredState": state}
    if runtime:
        fields |= runtimes.runtime_fields(call, runtime)
    if runtime or state != "stopped":
        fields |= await runtimes.launch(call, instance, runtime)
    if state == "stopped":
        await runtimes.halt(call, {**instance, **fields})
    return fields | runtimes.status_fields(call, "stopped" if state == "stopped" else "ready")


@operation("updateInstance")
async def update_instance(call: OperationCall) -> Document:
    async with call.plane.lock(call.path["instanceId"]):
        instance, patch = call.instance(), call.fields()
        check_revision(call, instance)
        runtime = patched_runtime(call, instance, patch["runtime"]) if "runtime" in patch else None
        changes = {key: merge_patch(instance.get(key), patch[key]) for key in patch if key != "runtime"}
        changes |= {"revision": str(int(instance["revision"]) + 1), "updatedAt": call.now()}
        state = wanted_state(call, patch)
        if state == "deleted":
            await runtimes.destroy(call, instance)
            return {**instance, **changes, "status": "deleting"}
        if runtime or state not in (None, instance["desiredState"]):
            state = state or ("stopped" if instance["status"] == "stopped" else "running")
            changes = await _bring_about(call, instance, state, runtime) | changes

        def unless_overtaken(current: Document) -> Document:
            # Another process may have patched it meanwhile.
            check_revision(call, current)
            return changes

        updated = call.update("instance", instance["id"], unless_overtaken)
        runtimes.collect_image(call, instance["_imageId"])
        return updated


def _finished(call: OperationCall, action: str) -> Document:
    now = call.now()
    return {
        "id": call.new_id("op"),
        "instanceId": call.path["instanceId"],
        "action": action,
        "status": "succeeded",
        "createdAt": now,
        "completedAt": now,
    }


@operation("changeInstanceState")
async def change_state(call: OperationCall) -> Document:
    async with call.plane.lock(call.path["instanceId"]):
        instance, action = call.instance(), call.path["action"]
        if action not in _ACTIONS:
            raise Problem(422, "Unsupported action", f"Use one of: {', '.join(_ACTIONS)}")
        if action in ("stop", "restart"):
            instance = call.update("instance", instance["id"], await _bring_about(call, instance, "stopped"))
        if action != "stop":
            call.update("instance", instance["id"], await _bring_about(call, instance, "running"))
    return _finished(call, action)


@operation("deleteInstance")
async def delete_instance(call: OperationCall) -> Document:
    async with call.plane.lock(call.path["instanceId"]):
        await runtimes.destroy(call, call.instance(), call.query.get("retainData") is True)
    return _finished(call, "delete")
