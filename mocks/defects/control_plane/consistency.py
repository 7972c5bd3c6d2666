"""Seeded defects that keep to the schemas: replies that disagree, and values that are lost on the way."""

from ....contracts import Operation
from ...control_plane import pipeline
from ...control_plane.call import OperationCall
from ...control_plane.core import ControlPlane
from ...control_plane.link import Frame
from ...control_plane.problems import internal_error
from ...control_plane.stores import Document
from ...core.messages import Problem, Response
from ...core.registry import Handler, defect, resolved
from .tampering import Send, on_native


@defect("problem-states-400", of=pipeline.handle, found_by="http.problem-status")
async def always_400(inner: Handler, plane: ControlPlane, operation: Operation, *args: object) -> Response:
    """Every problem says in its body that its status is 400."""
    try:
        return await inner(plane, operation, *args)
    except Problem as problem:
        problem.extra["status"] = 400
        raise


@defect("item-listed-twice", of="listToolBundles", found_by="http.no-repeats")
def repeat_first(inner: Handler, call: OperationCall) -> Document:
    """The first tool bundle is listed twice."""
    items = inner(call)["items"]
    return {"items": items[:1] + items}


@defect("bridge-secret-shown", of="getToolBinding", found_by="http.secrets.fields")
def show_secret(inner: Handler, call: OperationCall) -> Document:
    """A binding shows the secret with which its runtime calls the tool bridge."""
    binding = inner(call)
    return binding | {"bridgeSecret": binding["_secret"]}


@defect("updated-at-the-epoch", of="getSession", found_by="http.times")
def unset_time(inner: Handler, call: OperationCall) -> Document:
    """A session's `updatedAt` is the start of 1970."""
    return inner(call) | {"updatedAt": "1970-01-01T00:00:00Z"}


@defect("read-has-another-time", of="getImageRecipe", found_by="http.history.same-object")
def other_time(inner: Handler, call: OperationCall) -> Document:
    """A recipe is read with another time of creation than it was made with."""
    return inner(call) | {"createdAt": "2020-01-01T00:00:00Z"}


@defect("created-and-not-stored", of="createPool", found_by="http.history.created")
def forget_pool(inner: Handler, call: OperationCall) -> Document:
    """A new pool is answered and not kept."""
    pool = inner(call)
    call.delete("pool", pool["id"])
    return pool


@defect("newest-not-listed", of="listMcpServers", found_by="http.history.listed")
def drop_newest(inner: Handler, call: OperationCall) -> Document:
    """A list lacks its newest MCP server."""
    return {"items": inner(call)["items"][:-1]}


@defect("stored-then-crashed", of="createMcpServer", found_by="http.history.error-leaves-nothing")
def crash_late(inner: Handler, call: OperationCall) -> Document:
    """An MCP server with arguments is stored, and answered with 500."""
    server = inner(call)
    if "args" in server:
        raise internal_error()
    return server


@defect("text-made-ascii", of="createToolBundle", found_by="http.round-trip")
def to_ascii(inner: Handler, call: OperationCall) -> Document:
    """A bundle's description is stored with a question mark for each character beyond ASCII."""
    if "description" in call.body:
        call.body["description"] = call.body["description"].encode("ascii", "replace").decode()
    return inner(call)


@on_native("profiles.create", "channels-never-cloned", "profiles.create.switches")
async def no_channels(send: Send, params: Frame) -> Frame:
    """`cloneChannels` is not passed on."""
    return await send({name: value for name, value in params.items() if name != "clone_channels"})


@defect("steer-is-enqueued", of="submitTurn", found_by="turns.mode.steer")
async def enqueue(inner: Handler, call: OperationCall) -> Document:
    """A turn with `mode: steer` waits like any other."""
    call.body.pop("mode", None)
    return await inner(call)


@defect("server-environment-lost", of="createMcpServer", found_by="mcp.settings")
def no_environment(inner: Handler, call: OperationCall) -> Document:
    """An MCP server's `environment` is dropped."""
    call.body.pop("environment", None)
    return inner(call)


@defect("call-deadline-lost", of="executeToolCall", found_by="tools.call.context")
async def no_deadline(inner: Handler, call: OperationCall) -> Response:
    """A tool host is not told a call's deadline."""
    call.body.pop("deadline", None)
    return await inner(call)


@defect("one-model-for-all", of="createCompletion", found_by="inference.request")
async def smaller_model(inner: Handler, call: OperationCall) -> Response:
    """Every completion comes from one model."""
    call.body["model"] = "Hermes-4-70B"
    return await inner(call)


@defect("branch-boundary-dropped", of="actOnSession", found_by="features.optional")
async def whole_branch(inner: Handler, call: OperationCall) -> Document:
    """`fromTurnId` is accepted, and the whole session is copied."""
    call.body.pop("fromTurnId", None)
    return await inner(call)


@defect("signing-claimed", of="getControlPlaneCapabilities", found_by="capabilities.image-security")
def claim_signatures(inner: Handler, call: OperationCall) -> Document:
    """The capabilities say that images are signed, and none is."""
    shown = inner(call)
    return shown | {"imageSecurity": shown["imageSecurity"] | {"signature": True}}


@defect(
    "notifications-cut-short",
    of=("getInstanceCapabilities", "getInstanceRuntimeCapabilities"),
    found_by="capabilities.catalog",
)
def first_fifty(inner: Handler, call: OperationCall) -> Document:
    """The capabilities list only fifty notifications."""
    shown = inner(call)
    return shown | {"notifications": shown["notifications"][:50]}


@defect("lease-without-transports", of="acquireInstanceLease", found_by="instances.connection.same")
async def no_transports(inner: Handler, call: OperationCall) -> Document:
    """A lease's connection has no transport."""
    lease = await resolved(await inner(call))
    return lease | {"connection": lease["connection"] | {"transports": []}}


@defect("list-forgets-tests", of="listMcpServers", found_by="mcp.listed")
def untested(inner: Handler, call: OperationCall) -> Document:
    """Each listed MCP server has the status `unknown`."""
    return {"items": [server | {"status": "unknown"} for server in inner(call)["items"]]}


@defect("listed-as-logged-out", of="listAuthProviders", found_by="providers.listed")
async def logged_out(inner: Handler, call: OperationCall) -> Document:
    """No listed provider is logged in."""
    items = (await inner(call))["items"]
    return {"items": [item | {"status": item["status"] | {"loggedIn": False}} for item in items]}


@defect("repository-suffix-dropped", of="startImageBuild", found_by="builds.destination")
def one_repository(inner: Handler, call: OperationCall) -> Document:
    """Builds into two repositories end up in one."""
    destination = call.body["destination"]
    destination["repository"] = destination["repository"].removesuffix("-second")
    return inner(call)


@defect("action-answers-old-status", of="actOnSession", found_by="sessions.actions.shown")
async def status_from_before(inner: Handler, call: OperationCall) -> Document:
    """The reply to a session's action has the status from before it."""
    status = call.get("session", call.path["sessionId"])["status"]
    return await inner(call) | {"status": status}


@on_native("mcp.servers.oauth.callback", "oauth-error-lost", "mcp.oauth.denied")
async def no_error(send: Send, params: Frame) -> Frame:
    """The `error` of an OAuth flow is not passed on."""
    return await send({name: value for name, value in params.items() if name != "error"})


@defect("lease-expiry-of-its-pool", of="acquireInstanceLease", found_by="leases.successor")
async def one_expiry(inner: Handler, call: OperationCall) -> Document:
    """Every lease of a pool shows one time as its expiry."""
    lease = await resolved(await inner(call))
    return lease | {"expiresAt": call.get("pool", call.path["poolId"])["createdAt"]}
