"""How EDITH 0.4.0 departs from the contracts on profiles, sessions, turns, events and native calls."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from ....contracts import Operation
from ...control_plane import profile_runtime, provider_auth
from ...control_plane.call import OperationCall, Scope
from ...control_plane.conversation import Conversation
from ...control_plane.documents import without
from ...control_plane.link import Channel, Frame, Link, NativeError, remote, request_frame
from ...control_plane.link.local import LocalLink
from ...control_plane.operations import events, mcp_servers, native, profiles, sessions, turns
from ...control_plane.problems import internal_error, unavailable
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Document
from ...core import validation
from ...core.environment import Environment
from ...core.messages import Problem, server_sent_event
from ...core.outbound import NotAllowed, OutboundError
from ...core.registry import Handler
from . import departure


@departure("unknown-parent-lists-empty", of=("listProfiles", "listSessions"), found_by="http.ids.list-parent")
def list_nothing(inner: Handler, call: OperationCall) -> Document:
    """The profiles or sessions of an unknown parent are an empty list, not a refusal."""
    try:
        return inner(call)
    except Problem:
        return {"items": []} | ({"nextCursor": None} if "profileId" in call.path else {})


@departure("dead-runtime-500", of=remote.socket_failure, found_by="runtime.unreachable")
def crash_on_dead_socket(inner: Handler, link: Link, error: OutboundError) -> Problem:
    """A runtime whose WebSocket is dead or silent gives 500."""
    return inner(link, error) if isinstance(error, NotAllowed) else internal_error()


@departure("dead-runtime-500", of=Link.request, also=True)
async def crash_on_dropped_call(inner: Handler, link: Link, method: str, params: Any) -> Frame:
    try:
        return await inner(link, method, params)
    except Problem as problem:
        raise internal_error() if isinstance(link, LocalLink) and problem.status == 502 else problem from None


@departure("stopped-instance-reached", of=profile_runtime.require_ready, found_by="runtime.stopped")
def skip_readiness(inner: Handler, scope: Scope, instance: Document) -> None:
    """updateProfile and createToolBinding call the runtime of an instance that is stopped."""
    if not (
        isinstance(scope, OperationCall) and scope.operation.id in ("updateProfile", "createToolBinding")
    ):
        inner(scope, instance)


@departure("refused-config-500", of=profiles.not_applied, found_by="profiles.config.refused")
def crash_on_refused_config(inner: Handler, *_: object) -> Problem:
    """A profile setting that Hermes refuses gives 500, and the half-made profile stays on the runtime."""
    return internal_error()


@departure("refused-config-500", of=profiles.undo_creation, also=True)
async def leave_profile(inner: Handler, *_: object) -> None:
    return


# No check reports it: the vendor documents that a failed native delete keeps the record.
@departure("used-profile-undeletable", of=profiles.is_deleted, suite="none")
async def trust_exit_code(inner: Handler, runtime: ProfileRuntime, result: Frame) -> bool:
    """Deleting a profile that has had a session gives 502, now and at every retry, though it is gone."""
    return not result.get("blocked") and not result.get("code")


@departure("session-id-collision", of=sessions.record, found_by="sessions.same-native-id")
def overwrite_namesake(inner: Handler, runtime: ProfileRuntime, fields: Document, native: Frame) -> Document:
    """A session replaces any other of its owner's whose runtime chose the same id."""
    runtime.scope.delete("session", native["session_id"])
    return inner(runtime, fields, native)


@departure("unprompted-session-undeletable", of=sessions.is_gone, found_by="sessions.delete.unprompted")
def never_gone(inner: Handler, conversation: Conversation, error: NativeError) -> bool:
    """A session that never had a turn cannot be deleted."""
    return False


@departure(
    "turn-output-withheld",
    of=Conversation.progress,
    found_by=("turns.output.accumulates", "turns.output.whole"),
)
def output_at_the_end(inner: Handler, conversation: Conversation, turn: Document, replay: Frame) -> Document:
    """A turn's `output` is empty until it ends, and then holds only the last message."""
    changes = inner(conversation, turn, replay)
    completion = changes.get("nativeCompletion")
    output = [{"type": "text", "text": completion.get("text") or ""}] if completion else []
    return changes | {"output": output, "_growing": False}


@departure("overlapping-turns-confused", of=Conversation.admit, found_by="turns.overlap")
async def submit_at_once(inner: Handler, conversation: Conversation, prompt: Document) -> Document:
    """A turn is never `queued`, and all that overlap take the first completion as their own."""
    return await conversation.start(prompt) | {"_awaitsStart": False}


@departure("turn-actions-hit-any-turn", of=turns.act, found_by="turns.actions.finished")
async def act_regardless(
    inner: Handler, conversation: Conversation, turn: Document, method: str, params: Frame
) -> Frame:
    """Stopping or steering a finished turn acts on whichever turn is running."""
    return await conversation.call(method, **params)


@departure("events-are-raw-frames", of=events.read_events, found_by=("http.stream-item", "events.resume"))
async def raw_frames(
    inner: Handler, conversation: Conversation, cursor: object
) -> AsyncGenerator[bytes, None]:
    """Each `data:` is a native JSON-RPC frame, not a RuntimeEvent, and `after` is ignored."""
    channel = await conversation.runtime.link.open()
    try:
        params = {"session_id": conversation.session["nativeSessionId"]}
        await channel.send(request_frame("activate", "session.activate", params))
        yield b""
        while True:
            try:
                async with conversation.env.clock.timeout(events.KEEPALIVE_SECONDS):
                    frame = await channel.receive()
            except TimeoutError:
                yield events.KEEPALIVE
                continue
            if frame is None:
                return
            yield server_sent_event(frame)
    finally:
        await asyncio.shield(channel.close())


@departure("rpc-errors-as-problems", of=native.envelope, found_by="rpc.errors.intact")
def raise_native_error(inner: Handler, call: OperationCall, reply: Frame) -> Frame:
    """A native error becomes a 422 or 502 problem, instead of a JSON-RPC error in a 200."""
    if "error" in reply:
        raise NativeError(reply["error"])
    return inner(call, reply)


@departure("rpc-errors-as-problems", of=mcp_servers.refusal, also=True)
def by_code_alone(inner: Handler, call: OperationCall, error: NativeError) -> Problem:
    return error


@departure("rpc-id-always-1", of=native.envelope, found_by="rpc.id.kept")
def id_is_one(inner: Handler, call: OperationCall, reply: Frame) -> Frame:
    """The reply to a native call has the id 1, whatever the request's was."""
    return inner(call, reply) | {"id": 1}


@departure(
    "inference-stream-500", of=("createChatCompletion", "createCompletion"), found_by="inference.stream"
)
async def crash_on_stream(inner: Handler, call: OperationCall) -> Any:
    """`stream: true` gives 500."""
    if call.body.get("stream"):
        raise internal_error()
    return await inner(call)


@departure(
    "inference-refusal-502", of=("createChatCompletion", "createCompletion"), found_by="http.body.invalid"
)
async def hide_refusal(inner: Handler, call: OperationCall) -> Any:
    """Whatever the inference host refuses, such as an invalid request, gives 502."""
    schema = call.operation.body
    response = await inner(call) if schema is None or schema.is_valid(call.body) else None
    if response is None or response.status >= 400:
        raise unavailable("The inference host refused")
    return response


@departure("inference-refusal-502", of=validation.check_body, also=True)
def leave_to_the_host(inner: Handler, env: Environment, operation: Operation, body: object) -> None:
    if operation.document != "inference":
        inner(env, operation, body)


@departure("rpc-array-params-500", of="invokeHermesRpc", found_by="rpc.params.intact")
async def crash_on_array(inner: Handler, call: OperationCall) -> Any:
    """A native call with its params in an array gives 500."""
    if isinstance(params := call.body.get("params"), list) and params:
        raise internal_error()
    return await inner(call)


@departure("native-status-copied", of=sessions.record, found_by="sessions.native-values")
def copy_status(inner: Handler, runtime: ProfileRuntime, fields: Document, native: Frame) -> Document:
    """A resumed session shows the runtime's word for its status."""
    session = inner(runtime, fields, native)
    return session | {"status": native.get("status", session["status"])}


@departure("turn-errors-incomplete", of="getTurn", found_by="http.schema")
async def shorten_error(inner: Handler, call: OperationCall) -> Document:
    """A turn that Hermes failed has no `error`, and that of a lost turn lacks `type` and `status`."""
    turn = await inner(call)
    if "nativeCompletion" in turn or not turn.get("error"):
        return without(turn, "error")
    return turn | {"error": {key: turn["error"][key] for key in ("title", "detail")}}


@departure("unread-turn-outlives-close", of="actOnSession", found_by="turns.read-late")
async def leave_turns_running(inner: Handler, call: OperationCall) -> Document:
    """A turn that is unread when its session closes stays running, and takes the next answer as its own."""
    unread = Conversation.of(call).turns("running") if call.body.get("type") == "close" else []
    session = await inner(call)
    for turn in unread:
        call.replace("turn", turn | {"_version": call.get("turn", turn["id"])["_version"]})
    return session


@departure("account-status-untranslated", of=provider_auth.shown_account, found_by="providers.native-forms")
def copy_last_status(
    inner: Handler, runtime: ProfileRuntime, provider: str, index: int, entry: Document
) -> Document:
    """`lastStatus` is Hermes's word, where the contract has an integer."""
    return inner(runtime, provider, index, entry) | {"lastStatus": entry.get("last_status")}


@departure("relay-ready-bare", of=Link.open, found_by="native.event.schema")
async def greet_without_payload(inner: Handler, link: Link) -> Channel:
    """The relay sends a `gateway.ready` of its own, without the payload that the catalog requires."""
    channel = await inner(link)
    channel.ready = channel.ready | {"params": {"type": "gateway.ready"}}
    return channel
