"""Following the reply to a create to an object that is ready for use."""

from typing import Any

from ..clients.http_response import HttpResponse
from ..engine.check import Blocked
from ..safety.fields import dig
from .kinds import Resource
from .reader import ResourceReader

STARTING = ("pending", "provisioning", "starting")
TURN_ENDS = ("completed", "stopped", "failed", "waiting_for_approval")
BUILD_ENDS = ("succeeded", "failed", "cancelled")
JOB_ENDS = ("ready", "failed", "cancelled")


def id_of(reply: HttpResponse) -> str:
    """Return the id in the reply to a create, or block the check."""
    id = dig(reply.json, "id")
    if not isinstance(id, str) or not id:
        raise Blocked("the reply to a create holds no id")
    return id


async def instance_of(reader: ResourceReader, reply: HttpResponse) -> Resource:
    """Follow `createInstance` or `provisionUserInstance` to its instance. `.parent` is the job, if any."""
    id, job = dig(reply.json, "instanceId"), None
    # EDITH 0.4.0 answers createInstance with the word "pending", and a job's id as the operation's.
    if dig(reply.json, "phase") or id in (None, "pending"):
        job = Resource("job", id_of(reply), {"jobId": id_of(reply)})
        await reader.until(job, lambda doc: doc.get("phase") in JOB_ENDS, is_new=True)
        id = job.doc.get("instanceId")
        if not id:
            raise Blocked(
                f"provisioning ended as {job.doc['phase']}: {dig(job.doc, 'error', 'detail')!s:.200}"
            )
    instance = Resource("instance", str(id), {"instanceId": str(id)}, parent=job)
    await reader.until(instance, lambda doc: doc.get("status") not in STARTING)
    return instance


async def settle(reader: ResourceReader, resource: Resource) -> None:
    """Wait until the work that creating an object began has ended."""
    ended = {
        "pool": lambda doc: doc.get("status") != "reconciling",
        "turn": lambda doc: doc.get("status") in TURN_ENDS,
        "build": lambda doc: doc.get("status") in BUILD_ENDS,
        "binding": lambda doc: doc.get("status") != "pending",
        "session": lambda doc: doc.get("status") != "creating",
    }.get(resource.kind)
    if ended and not ended(resource.doc):
        await reader.until(resource, ended, is_new=True)


async def found_in(reader: ResourceReader, kind: str, parent: Resource) -> Resource:
    """An object that no request creates directly."""
    doc: dict[str, Any] = {}
    if kind == "job":
        if parent.parent is None:
            raise Blocked("the instance was not made by a provisioning job")
        return parent.parent
    if kind == "image":
        if not (id := parent.doc.get("imageId")):
            why = f"the build ended as {parent.doc.get('status')} with no image"
            raise Blocked(why, "--base-image IMAGE --image-repository REPOSITORY")
        return Resource(kind, str(id), {"imageId": str(id)}, parent=parent)
    if kind == "provider":
        for doc in await reader.listed("listAuthProviders", parent.path):
            if doc.get("loginSupported") and doc.get("disconnectSupported"):
                break
        if "id" not in doc:
            raise Blocked("the runtime lists no provider")
        return Resource(kind, doc["id"], parent.path | {"providerId": doc["id"]}, doc, parent=parent)
    doc = parent.double.dashboard.add_account(parent.id, profile=parent.up("profile").doc["name"])
    index = str(doc["priority"] + 1)
    return Resource(kind, index, parent.path | {"accountIndex": index}, parent=parent)
