"""The fields that Hermes 0.21.5 adds to the results of older methods, and its one new crash."""

from collections.abc import Callable

from ...gateway.messages import Json
from ...gateway.methods.onboarding import SETUP_PROFILE
from ...gateway.rpc.call import MethodCall
from ..amending import add_fields
from ..hermes_0_21_4.protocol import null_cols_crashes
from . import PERSONALITY, departure

FROM_CONFIG = {"source": "config", "plugin": None}
PLUGIN = {"servers": [], "settings_schema": []}


def _user_row(call: MethodCall, result: Json) -> Json:
    started = result["status"] == "streaming" and call.params.get("text")
    return {"user_row_id": call.session().stored.messages[-1]["row_id"]} if started else {}


def _toggled(_call: MethodCall, result: Json) -> Json:
    if "unchanged" not in result:
        return {}
    return {"restart_required": not result["unchanged"], "gateway_reloaded": False, "activation": None}


def _role(_call: MethodCall, row: Json) -> Json:
    return {"role": "setup" if row["name"] == SETUP_PROFILE else None}


@departure("null-cols-crashes-a-branch", of="session.branch_stored", suite="none")
def null_cols_crashes_a_branch(inner: Callable[[MethodCall], Json], call: MethodCall) -> Json:
    """`session.branch_stored` crashes on the same `cols` as `session.create`."""
    return null_cols_crashes(inner, call)


add_fields(PERSONALITY, "profile-roles", {"profiles.list": {"profiles": _role}})
add_fields(
    PERSONALITY,
    "results-of-0-21-5",
    {
        "mcp.servers.add": {"server": FROM_CONFIG},
        "mcp.servers.list": {"servers": FROM_CONFIG},
        "mcp.servers.set_api_key": {"server": FROM_CONFIG},
        "mcp.servers.status": {"servers": FROM_CONFIG},
        "plugins.manage": {"": _toggled, "plugin": PLUGIN, "plugins": PLUGIN},
        "profiles.list": {"profiles": {"previous_names": []}},
        "prompt.submit": {"": _user_row},
        "setup.status": {
            "": lambda _, result: (
                {"ready": True, "free_tier": False} if "provider_configured" in result else {}
            )
        },
    },
)
