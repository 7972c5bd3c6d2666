"""How EDITH 0.4.0 departs from the contracts on instances, provisioning, pools, leases and images."""

from ...control_plane import runtimes
from ...control_plane.call import OperationCall, Scope, StatusReply
from ...control_plane.jobs import JobAttempt
from ...control_plane.membership import members
from ...control_plane.operations import builds, instances, leases, provisioning
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document
from ...core.messages import Problem
from ...core.registry import Handler
from . import departure

NEVER = "9999-12-31T23:59:59Z"


@departure("instance-id-pending", of=provisioning.record_at_once, found_by="instances.create.names-instance")
def record_later(inner: Handler, call: OperationCall, spec: Document) -> None:
    """createInstance answers the instanceId "pending"; its `id` must be polled as a provisioning job."""


@departure(
    "bootstrap-ignored",
    of=provisioning.equip_profile,
    found_by=[f"provisioning.bootstrap.{part}" for part in ("config", "bundles", "servers")],
)
async def ignore_bootstrap(inner: Handler, *_: object) -> None:
    """A bootstrap's `mcpServers`, `toolBundles` and `config` are ignored."""


@departure("desired-state-ignored", of=instances.wanted_state, found_by="instances.desired-state")
def store_desired_state(inner: Handler, call: OperationCall, patch: Document) -> None:
    """A patched `desiredState` is stored and never acted on."""


@departure(
    "failed-instance-unusable",
    of=("deleteInstance", "changeInstanceState", "getInstanceConnection"),
    found_by="instances.failed.deletable",
)
async def crash_without_identity(inner: Handler, call: OperationCall) -> object:
    """If a runtime never started, delete, actions and connection give 500 until a patch repairs it."""
    if not runtimes.has_started(call.instance()):
        raise internal_error()
    return await inner(call)


@departure("failed-member-holds-pool", of="deletePool", found_by="pools.failed")
async def crash_on_failed_member(inner: Handler, call: OperationCall) -> object:
    """Deleting a pool gives 500 while it has a member whose runtime never started."""
    present = members(call, call.get("pool", call.path["poolId"]))
    if any(member["status"] == "failed" and not runtimes.has_started(member) for member in present):
        raise internal_error()
    return await inner(call)


@departure("stopped-instance-healthy", of="getInstance", found_by="instances.stopped")
def still_healthy(inner: Handler, call: OperationCall) -> Document:
    """Health is never probed again, so a stopped instance's still says that it is ready."""
    shown = inner(call)
    stopped = shown["status"] == "stopped"
    return shown | {"health": shown.get("health", {}) | {"ready": True}} if stopped else shown


@departure("credentials-echoed", of=runtimes.shown_runtime, found_by="http.secrets.echo")
def show_whole_runtime(inner: Handler, scope: Scope, runtime: Document) -> Document:
    """Instances, pools, jobs, leases and connections show the write-only token and password."""
    return runtime


@departure("credentials-echoed", of=runtimes.shown_connection, also=True)
def show_whole_connection(inner: Handler, scope: Scope, instance: Document) -> Document:
    return inner(scope, instance) | instance["_connection"]


@departure("credentials-echoed", of=runtimes.started_fields, also=True)
def show_connection_in_instance(inner: Handler, *args: object) -> Document:
    fields = inner(*args)
    return fields | {"connection": fields["_connection"] | {"expiresAt": NEVER}}


@departure(
    "connection-never-expires", of=runtimes.shown_connection, found_by="instances.connection.short-lived"
)
def never_expire(inner: Handler, scope: Scope, instance: Document) -> Document:
    """A connection expires in the year 9999."""
    return inner(scope, instance) | {"expiresAt": NEVER}


@departure(
    "job-retry-duplicates",
    of=provisioning.recorded_instance,
    suite="postgres",
    found_by="postgres.plane-restart.job",
)
def forget_first_attempt(inner: Handler, run: JobAttempt) -> str | None:
    """A provisioning job that is resumed after a crash creates a second instance."""
    return inner(run) if run.document()["phase"] == "queued" else None


@departure("pool-delete-204", of="deletePool", found_by="http.status")
async def answer_204(inner: Handler, call: OperationCall) -> StatusReply:
    """deletePool answers 204, where the contract declares 202."""
    await inner(call)
    return StatusReply(204)


@departure("unfit-pool-exhausted", of=leases.refusal, suite="none")
def always_exhausted(inner: Handler, call: OperationCall, pool: Document) -> Problem:
    """A lease that no member could ever fit gives a retryable 503, as if the members were only busy."""
    return leases.exhausted()


@departure("lease-profile-null", of=leases.shown_lease, found_by="http.schema")
def null_profile(inner: Handler, *args: object) -> Document:
    """A lease without a profile has a null `profileId`, where the contract declares a string."""
    return {"profileId": None} | inner(*args)


@departure("verification-policy-ignored", of=builds.verification, found_by="images.verification")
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
