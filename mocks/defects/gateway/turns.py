"""Seeded defects in what a client does to a session and its running turn."""

from collections.abc import Callable
from typing import Any

from ...core.registry import defect
from ...gateway.rpc.call import MethodCall

Inner = Callable[..., Any]


@defect("steer-forgotten", of="session.steer", found_by="native.turn.correction")
def steer_forgotten(inner: Inner, call: MethodCall) -> Any:
    """A steer is accepted, and never reaches the transcript."""
    result = inner(call)
    call.session().steers.clear()
    return result


@defect("queue-survives-interrupt", of="session.interrupt", found_by="native.turn.interrupt-queue")
def queue_survives_interrupt(inner: Inner, call: MethodCall) -> Any:
    """A queued prompt runs after the turn has been interrupted."""
    queued, result = call.session().queued, inner(call)
    call.session().queued = queued
    return result


@defect("model-switch-never-deferred", of="config.set", found_by="native.turn.model-switch")
def model_switch_never_deferred(inner: Inner, call: MethodCall) -> Any:
    """A switch of the model during a turn is reported as made."""
    return {key: value for key, value in inner(call).items() if key != "deferred"}


@defect("branch-info-without-servers", of="session.branch", found_by="native.state.session-info")
def branch_info_without_servers(inner: Inner, call: MethodCall) -> Any:
    """The info of a new branch has no MCP servers."""
    result = inner(call)
    return result | {"info": result["info"] | {"mcp_servers": []}}


@defect("command-argument-lost", of="slash.exec", found_by="native.state.commands")
def command_argument_lost(inner: Inner, call: MethodCall) -> Any:
    """`slash.exec` runs a command without its argument."""
    call.params = call.params | {"command": call.optional_text("command").partition(" ")[0]}
    return inner(call)
