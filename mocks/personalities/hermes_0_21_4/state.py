"""Departures of Hermes 0.21.4 in the methods that manage profiles, and those that need its host."""

from collections.abc import Callable
from typing import Any

from ...gateway.home.profile import Profile
from ...gateway.messages import Json, RpcError
from ...gateway.methods import cli
from ...gateway.rpc.call import MethodCall
from ...gateway.rpc.refusals import refuse
from . import departure

Inner = Callable[..., Any]

# What each method looks for, and its code when a fresh installation has no such thing.
ABSENT = {
    "bot_relay.reply": (4094, "no envelope has that id"),
    "connectors.operation.status": (4004, "no open operation has that op_id"),
    "image.attach": (4016, "image not found"),
    "pdf.attach": (5028, "pdftoppm is not installed"),
    "pet.export": (5031, "that pet is not installed"),
    "pet.rename": (5031, "that pet is not installed"),
    "process.kill": (4044, "no such process"),
    "spawn_tree.load": (4030, "path is outside the spawn-trees root"),
}
_STORE = "/home/hermes/.hermes/"  # where the methods that write a file say that they put it
CONTROLLER_METHODS = [f"browser.controller.{name}" for name in ("detach", "heartbeat", "register", "result")]


@departure("profiles-list-previous-names", of="profiles.list", found_by="native.result.schema")
def previous_names(inner: Inner, call: MethodCall) -> Json:
    """Each row of `profiles.list` has a `previous_names` key that the catalog forbids."""
    result = inner(call)
    return result | {"profiles": [row | {"previous_names": []} for row in result["profiles"]]}


@departure("profile-delete-exits-1", of=cli.delete_profile, suite="none")
def delete_exits_1(inner: Inner, call: MethodCall, profile: Profile) -> Json:
    """Deleting a profile that has had a session removes it, but exits with 1."""
    result = inner(call, profile)
    if not profile.has_had_session:
        return result
    return cli.exited(1, f"{result['output']}\nError: its sessions could not be purged.")


@departure("bare-host", of=ABSENT, suite="none")
def bare_host(inner: Inner, call: MethodCall) -> Json:
    """The host has no files, processes, pets or connector operations, and no browser controller."""
    refuse(call)
    if call.method in ("image.attach", "spawn_tree.load") and str(call.params.get("path")).startswith(_STORE):
        return inner(call)
    raise RpcError(*ABSENT[call.method])


@departure("bare-host", of=["image.attach_bytes", "spawn_tree.save"], also=True)
def stored_file(inner: Inner, call: MethodCall) -> Json:
    return inner(call) | {"path": f"{_STORE}{call.method}"}


@departure("bare-host", of=CONTROLLER_METHODS, also=True)
def no_browser_controller(_inner: Inner, _call: MethodCall) -> Json:
    raise RpcError(4403, "a browser controller must be enabled and signed in")
