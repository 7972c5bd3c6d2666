"""How EDITH 0.4.0 departs from the contracts on builds and images."""

from contextlib import suppress

from ...control_plane.call import OperationCall, Scope
from ...control_plane.documents import digest
from ...control_plane.membership import JOB
from ...control_plane.operations import builds, images, provisioning
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document
from ...core.messages import Problem, Response
from ...core.registry import Handler
from . import departure


@departure(
    "verification-policy-ignored",
    of=builds.verification,
    found_by=("images.verification", "capabilities.image-security"),
)
def always_passed(inner: Handler, scope: Scope, request: Document) -> Document:
    """Every image's verification says `passed`, though nothing was scanned."""
    return inner(scope, {}) | {"scanner": "trivy"}


@departure("verification-policy-ignored", of=builds.attestations, also=True)
def no_attestations(inner: Handler, scope: Scope, reference: str) -> Document:
    return {}


@departure("verification-policy-ignored", of="getControlPlaneCapabilities", also=True)
def no_scanner(inner: Handler, call: OperationCall) -> Document:
    capabilities = inner(call)
    return capabilities | {"imageSecurity": capabilities["imageSecurity"] | {"vulnerabilityScan": False}}


@departure("matching-image-not-reused", of=provisioning.matching_image, found_by="provisioning.image.reuse")
def always_build(inner: Handler, scope: Scope, build: Document) -> None:
    """`reuseMatchingImage` is ignored: every provisioning job builds again."""


@departure("image-in-use-refused", of="deleteManagedImage", found_by="images.delete.in-use")
def refuse_while_used(inner: Handler, call: OperationCall) -> object:
    """Deleting an image that an instance uses gives 409, instead of being scheduled."""
    if call.find("instance", imageId=call.get("image", call.path["imageId"])["id"]):
        raise Problem(409, "Image in use", "Instances refer to this image")
    return inner(call)


@departure("references-stay-behind", of="updateInstance", found_by="images.references.moved")
async def keep_old_image(inner: Handler, call: OperationCall) -> Document:
    """An instance that is patched to another image still counts for its first."""
    image_id, updated = call.instance()["_imageId"], await inner(call)
    with suppress(Problem):
        call.update("instance", updated["id"], {"_imageId": image_id})
    return updated


@departure("image-has-other-recipe-digest", of=images.shown_image, found_by="builds.recipe-digest")
def digest_again(inner: Handler, scope: Scope, image: Document) -> Document:
    """An image's recipeDigest is not that of its recipe."""
    return inner(scope, image) | {"recipeDigest": digest(image["recipeDigest"])}


@departure("usable-filter-ignored", of="listManagedImages", found_by="http.lists.switches")
def list_unusable_too(inner: Handler, call: OperationCall) -> Document:
    """The `usable` filter is ignored."""
    call.query.pop("usable", None)
    return inner(call)


@departure("log-cursor-ignored", of=builds.first_line, found_by="builds.logs.resume")
def from_the_start(inner: Handler, call: OperationCall) -> int:
    """A build's log ignores `after`."""
    return 0


@departure("unknown-log-500", of="streamImageBuildLogs", found_by="http.ids.unknown")
def crash_on_unknown_build(inner: Handler, call: OperationCall) -> Response:
    """The log of an unknown build, or of another owner's, gives 500."""
    if not call.peek(builds.BUILD, call.path["buildId"]):
        raise internal_error()
    return inner(call)


@departure("cancel-takes-any-job", of="cancelImageBuild", found_by="http.ids.other-kind")
def cancel_provisioning_too(inner: Handler, call: OperationCall) -> Document:
    """cancelImageBuild also cancels a provisioning job, and shows it as a build."""
    if not call.peek(JOB, call.path["buildId"]):
        return inner(call)
    job = call.plane.jobs.cancel(call, "provision", call.path["buildId"])
    shown = {key: job[key] for key in ("id", "owner", "error", "createdAt", "completedAt")}
    return shown | {"status": "succeeded" if job["phase"] == "ready" else job["phase"]}
