"""How Hermes 0.22.2 changes the results and refusals of older methods."""

from collections.abc import Callable

from ...gateway.messages import Json, RpcError
from ...gateway.rpc.call import MethodCall
from ..amending import add_fields
from . import PERSONALITY, departure

Inner = Callable[[MethodCall], Json]

INSTALL_ID = "0" * 32
NO_FREE_TIER = {"free_tier_account": False, "free_tier_route": False}


def _lineage(_call: MethodCall, row: Json) -> Json:
    return {"_branched_from": row["parent_session_id"], "_reset_from": None}


def _live_count(_call: MethodCall, row: Json) -> Json:
    return {"live_message_count": row["message_count"]}


def _listed(call: MethodCall, row: Json) -> Json:
    """Only a row that was found by its title has a live count."""
    return {"_lineage_root_id": None} | (_live_count(call, row) if "resolved_id" in row else {})


add_fields(
    PERSONALITY,
    "results-of-0-22-2",
    {
        "billing.state": {"": {"free_tier_account": False}},
        "browser.manage": {"": {"browser_use": True}},
        "client.capabilities": {"": {"declines_not_shown": True}},
        "profiles.list": {
            "": {"install_id": INSTALL_ID},
            "profiles.last_session": _live_count,
            "profiles.canonical_session": _live_count,
        },
        "projects.project_sessions": {
            "project.previewSessions": _lineage,
            "project.repos.groups.sessions": _lineage,
        },
        "projects.tree": {"projects.previewSessions": _lineage, "projects.repos.groups.sessions": _lineage},
        "session.close": {"": {"messages": []}},
        "session.list": {"sessions": _listed},
        "setup.runtime_check": {"": lambda _, result: {"free_tier_route": False} if result["ok"] else {}},
    },
)


@departure("results-of-0-22-2", of="setup.status", also=True)
def free_tier_in_two_fields(inner: Inner, call: MethodCall) -> Json:
    result = inner(call)
    kept = {key: value for key, value in result.items() if key != "free_tier"}
    return kept | NO_FREE_TIER if "provider_configured" in result else kept


@departure(
    "profile-checked-first",
    of=("browser.manage", "commands.catalog", "session.workspace.move", "skills.reload"),
    suite="none",
)
def profile_checked_first(inner: Inner, call: MethodCall) -> Json:
    """Four methods that ignored an unknown profile refuse it."""
    call.profile()
    return inner(call)


@departure("hidden-required", of="session.set_hidden", suite="none")
def hidden_required(inner: Inner, call: MethodCall) -> Json:
    """`session.set_hidden` without `hidden` gets 4021."""
    if "hidden" not in call.params:
        raise RpcError(4021, "hidden required")
    return inner(call)


@departure("challenge-without-url-crashes", of="free_tier.challenge_result", suite="none")
def challenge_crashes(inner: Inner, call: MethodCall) -> Json:
    """`free_tier.challenge_result` crashes without `url` or `outcome`."""
    call.profile()
    if not {"url", "outcome"} <= call.params.keys():
        raise RpcError(-32603, "internal error")
    return inner(call)
