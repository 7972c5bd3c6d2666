"""Where Hermes 0.21.4 departs from JSON-RPC 2.0, from its catalog, or from failing closed."""

from collections.abc import Callable
from typing import Any

from ....contracts import SchemaProblem
from ...gateway.live.session import Session
from ...gateway.messages import Frame, RpcError
from ...gateway.rpc import dispatch, frames
from ...gateway.rpc.call import MethodCall
from ...gateway.rpc.connection import Connection
from ...gateway.turns import tools
from . import departure

Inner = Callable[..., Any]


@departure("answers-notifications", of=frames.wants_reply, found_by="rpc.notification.silent")
def answers_notifications(_inner: Inner, _connection: Connection, _frame: Frame) -> bool:
    """A request without an id is answered, with the id null."""
    return True


@departure("no-batches", of=frames.receive_batch, found_by="rpc.batch")
async def no_batches(_inner: Inner, connection: Connection, _batch: list[Any]) -> None:
    """Any array gets one -32600."""
    connection.send(frames.invalid_request("expected an object").frame(None))


@departure("ignores-jsonrpc-version", of=frames.check_version, found_by="rpc.version")
def ignores_version(_inner: Inner, _connection: Connection, _frame: Frame) -> None:
    """`jsonrpc` may be absent or wrong."""


@departure("echoes-any-id", of=frames.request_id, found_by="rpc.id.type")
def echoes_any_id(_inner: Inner, _connection: Connection, frame: Frame) -> Any:
    """A boolean, array or object is taken as an id."""
    return frame.get("id")


@departure(
    "params-unchecked", of=dispatch.check_values, found_by=("native.params.required", "native.params.types")
)
def params_unchecked(_inner: Inner, _call: MethodCall, _problems: list[SchemaProblem]) -> None:
    """Missing and mistyped params reach the handler, which may refuse them, succeed or crash."""


@departure("params-unchecked", of=dispatch.crashed, also=True)
def crash_codes(_inner: Inner, call: MethodCall, error: Exception) -> RpcError:
    if call.connection.transport == "stdio" or call.env.contracts.methods[call.method].pooled:
        return RpcError(-32000, f"handler error: {error}")
    return RpcError(-32603, "internal error")


@departure("null-cols-crashes", of="session.create", found_by="native.no-crash")
def null_cols_crashes(inner: Inner, call: MethodCall) -> Any:
    """`session.create` crashes on a `cols` that is not a number, null included, which the catalog allows."""
    call.profile()
    try:
        int(call.params.get("cols", 80))
    except (TypeError, ValueError) as error:
        raise crash_codes(inner, call, error) from None
    return inner(call)


@departure("unknown-choice-approves", of=tools.approves, found_by="native.approval.fail-closed")
def unknown_choice_approves(_inner: Inner, _session: Session, choice: Any) -> bool:
    """Any choice but exactly `deny` runs the command: `no`, `reject` and `DENY` do."""
    return bool(choice) and choice != "deny"
