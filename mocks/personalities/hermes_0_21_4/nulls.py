"""Nulls that the catalog allows and Hermes 0.21.4 does not take."""

from collections.abc import Callable
from typing import Any

from ...gateway.messages import RpcError
from ...gateway.rpc.call import MethodCall
from . import departure


@departure("null-resize-crashes", of="terminal.resize", found_by="native.no-crash")
def null_resize_crashes(inner: Callable[..., Any], call: MethodCall) -> Any:
    """`terminal.resize` crashes on `cols: null`."""
    if call.session() and call.params.get("cols", 80) is None:
        raise RpcError(-32603, "internal error")
    return inner(call)


@departure("null-last-seen-refused", of="session.events.since", found_by="native.params.valid")
def null_last_seen_refused(inner: Callable[..., Any], call: MethodCall) -> Any:
    """`session.events.since` takes `last_seen: null` for invalid."""
    if call.params.get("last_seen", 0) is None:
        raise RpcError(-32602, "invalid params: last_seen must be an integer")
    return inner(call)
