"""Departures of Hermes 0.21.4 in the methods that manage profiles."""

from collections.abc import Callable
from typing import Any

from ...gateway.home.profile import Profile
from ...gateway.messages import Json
from ...gateway.methods import cli
from ...gateway.rpc.call import MethodCall
from . import departure

Inner = Callable[..., Any]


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
