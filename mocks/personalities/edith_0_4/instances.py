"""How EDITH 0.4.0 departs from the contracts on instances and provisioning."""

from ....contracts import Operation, Parameter
from ...control_plane import runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.documents import without
from ...control_plane.jobs import JobAttempt
from ...control_plane.operations import provisioning
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document
from ...core import validation
from ...core.environment import Environment
from ...core.registry import Handler
from . import departure

NEVER = "9999-12-31T23:59:59Z"
FURTHER_ACTIONS = {"drain": "stop", "suspend": "stop", "resume": "start"}
CAPABILITIES = ("getInstanceCapabilities", "getInstanceRuntimeCapabilities")
SHOW_JOBS = (
    "provisionUserInstance",
    "getProvisioningJob",
    "startImageBuild",
    "getImageBuild",
    "listImageBuilds",
    "cancelImageBuild",
)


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


@departure("related-action-accepted", of="changeInstanceState", found_by="http.parameters.invalid")
async def know_more_actions(inner: Handler, call: OperationCall) -> Document:
    """The actions `drain` and `suspend`, which the contract lacks, stop an instance; `resume` starts it."""
    action = call.path["action"]
    call.path["action"] = FURTHER_ACTIONS.get(action, action)
    return await inner(call) | {"action": action}


@departure("related-action-accepted", of=validation.check_parameter, also=True)
def accept_more_actions(
    inner: Handler, env: Environment, operation: Operation, parameter: Parameter, values: Document
) -> None:
    if parameter.name != "action" or values["action"] not in FURTHER_ACTIONS:
        inner(env, operation, parameter, values)


@departure("client-digest-believed", of=runtimes.shown_runtime, found_by="images.digest")
def show_digest_as_sent(inner: Handler, scope: Scope, runtime: Document) -> Document:
    """An instance shows the imageDigest that its request had, or none."""
    shown = inner(scope, runtime)
    if not isinstance(scope, JobAttempt):
        return shown
    sent = scope.job.payload["runtime"]
    return without(shown, "imageDigest") | {key: sent[key] for key in ("imageDigest",) if key in sent}


@departure("upstream-contract-no-uri", of=CAPABILITIES, found_by="http.schema")
def file_name_only(inner: Handler, call: OperationCall) -> Document:
    """`upstreamContract` is a file name, where the contract declares a URI."""
    capabilities = inner(call)
    return capabilities | {"upstreamContract": capabilities["upstreamContract"].rpartition("/")[2]}


@departure("job-times-lack-offset", of=SHOW_JOBS, found_by="http.schema")
def naive_times(inner: Handler, call: OperationCall) -> Document:
    """Except on PostgreSQL, the times of builds and provisioning jobs have no UTC offset."""

    def naive(job: Document) -> Document:
        times = (key for key in ("createdAt", "completedAt") if job.get(key))
        return job | {key: job[key].removesuffix("Z").removesuffix("+00:00") for key in times}

    shown = inner(call)
    if call.store.backend == "postgresql":
        return shown
    return shown | {"items": [naive(job) for job in shown["items"]]} if "items" in shown else naive(shown)
