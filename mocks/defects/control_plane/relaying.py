"""Seeded defects of native calls over HTTP, the relayed WebSocket, the link to a runtime, and inference."""

from dataclasses import replace
from typing import Any

from ...control_plane.call import OperationCall
from ...control_plane.core import ControlPlane
from ...control_plane.link import Frame, Link
from ...control_plane.operations import native
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Principal
from ...core.messages import Problem, Request, Response, Socket
from ...core.registry import Handler, defect
from .tampering import Send, on_native


@defect(
    "caller-chooses-profile",
    of=ProfileRuntime.with_profile,
    found_by=("rpc.methods.relayed", "relay.profile"),
)
def keep_callers_profile(inner: Handler, runtime: ProfileRuntime, method: str, params: Frame) -> Frame:
    """A `profile` that the caller sent is kept."""
    return inner(runtime, method, params) | params


@defect("rpc-error-data-dropped", of=native.envelope, found_by="rpc.errors.intact")
def drop_error_data(inner: Handler, call: OperationCall, reply: Frame) -> Frame:
    """A native error loses its `data`."""
    error = reply.get("error")
    return inner(call, {"error": {"code": error["code"], "message": error["message"]}} if error else reply)


@on_native("ping", "rpc-array-params-dropped", "rpc.params.intact")
async def empty_array(send: Send, params: Any) -> Frame:
    """Params in an array are replaced by an empty object."""
    return await send(params if isinstance(params, dict) else {})


@defect("rpc-results-filed-by-id", of="invokeHermesRpc", found_by="rpc.concurrent")
async def share_by_id(inner: Handler, call: OperationCall) -> Response:
    """Calls in flight are told apart by the caller's id, so those that share one get one result."""
    flying = vars(ProfileRuntime.of(call).link).setdefault("flying", {})
    key = repr(call.body.get("id"))
    if key not in flying:
        flying[key] = call.env.spawn(inner(call))
        flying[key].add_done_callback(lambda _: flying.pop(key))
    return await flying[key]


@defect("socket-for-each-call", of="invokeHermesRpc", found_by="runtime.retained")
async def dial_each_time(inner: Handler, call: OperationCall) -> Response:
    """The runtime's socket is closed before each native call."""
    await call.plane.links.drop(call.path["instanceId"])
    return await inner(call)


@defect("dropped-call-resent", of=Link.request, found_by="runtime.reconnect")
async def retry_once(inner: Handler, link: Link, method: str, params: Any) -> Frame:
    """A call whose socket dropped is sent again, and so may run twice."""
    try:
        return await inner(link, method, params)
    except Problem:
        return await inner(link, method, params)


class _Altered:
    """A client's socket whose frames are changed on their way to the client."""

    def __init__(self, socket: Socket, change: Handler = str, closes: bool = True) -> None:
        self._socket, self._change, self._closes = socket, change, closes
        self.accept, self.receive = socket.accept, socket.receive

    async def send(self, text: str) -> None:
        await self._socket.send(self._change(text))

    async def close(self, code: int = 1000) -> None:
        if self._closes:
            await self._socket.close(code)


Ids = dict[str, str]


@defect("relay-ready-renamed", of=native.relay, found_by="relay.ready")
async def rename_ready(
    inner: Handler, plane: ControlPlane, request: Request, ids: Ids, socket: Socket
) -> None:
    """The first frame is an event of the type `ready`."""
    await inner(plane, request, ids, _Altered(socket, lambda text: text.replace("gateway.ready", "ready")))


@defect("relay-takes-query-token", of=native.relay, found_by="relay.admission")
async def read_query_token(
    inner: Handler, plane: ControlPlane, request: Request, ids: Ids, socket: Socket
) -> None:
    """The socket takes the bearer token from the query, where it ends up in logs."""
    headers = {"authorization": f"Bearer {request.query.get('token', '')}"} | request.headers
    await inner(plane, replace(request, headers=headers), ids, socket)


@defect("relay-open-to-any-owner", of=native.relay, found_by="relay.private")
async def act_as_first_owner(
    inner: Handler, plane: ControlPlane, request: Request, ids: Ids, socket: Socket
) -> None:
    """Any valid token opens the socket of any profile."""
    for token, pair in plane.env.settings.tokens.items():
        if request.bearer in plane.env.settings.tokens and plane.store.get(
            Principal(*pair), "instance", ids["instanceId"]
        ):
            request = replace(request, headers=request.headers | {"authorization": f"Bearer {token}"})
    await inner(plane, request, ids, socket)


@defect("relay-ids-become-text", of=native.addressed, found_by="relay.lossless")
def ids_as_text(inner: Handler, runtime: ProfileRuntime, frame: Any) -> Frame | None:
    """Numeric ids come back as strings."""
    passed = inner(runtime, frame)
    return passed | {"id": str(passed["id"])} if passed and "id" in passed else passed


@defect("relay-answers-emptied", of=native.addressed, found_by="relay.duplex")
def empty_answers(inner: Handler, runtime: ProfileRuntime, frame: Any) -> Frame | None:
    """A client's answer to a server request arrives empty."""
    passed = inner(runtime, frame)
    return passed | {"result": {}} if passed and "result" in passed else passed


@defect("relay-outlives-runtime", of=native.relay, found_by="relay.upstream-close")
async def stay_open(inner: Handler, plane: ControlPlane, request: Request, ids: Ids, socket: Socket) -> None:
    """The client's socket stays open, and silent, after the runtime's has closed."""
    await inner(plane, request, ids, _Altered(socket, closes=False))


@defect("inference-no-choices", of=("createChatCompletion", "createCompletion"), found_by="inference.answers")
async def drop_choices(inner: Handler, call: OperationCall) -> Response:
    """A completion has no choices."""
    response = await inner(call)
    whole = response.status == 200 and not response.stream
    return Response(200, response.json() | {"choices": []}) if whole else response
