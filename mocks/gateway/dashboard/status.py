"""The routes that tell a client what it has reached, and the fixed answers of a fresh Hermes."""

from pathlib import Path
from typing import Any

from ....contracts import parse_json
from ..home.profile import ROOT
from .access import BASIC, dashboard_route
from .call import DashboardCall
from .session_rows import is_active

FRESH: dict[str, Any] = parse_json(Path(__file__).with_name("fresh.json").read_bytes())
# By release: its date, and the version of its configuration.
_RELEASES = {"0.21.4": ("2026.9.21", 45), "0.21.5": ("2026.9.24", 46), "0.22.2": ("2026.9.24", 50)}
_PUBLIC = ("/api/dashboard/plugins",)


def _version(call: DashboardCall) -> str:
    return call.gateway.env.personality.versions["hermes"]


@dashboard_route("GET", "/api/health", open_to="all")
def health(call: DashboardCall) -> Any:
    """Say that the gateway runs, and whether it has a login."""
    return {"ok": True, "version": _version(call), "auth_required": call.gateway.login is not None}


@dashboard_route("GET", "/api/status", open_to="all")
def status(call: DashboardCall) -> Any:
    """Describe the process. Its `gateway_…` fields mean the messaging gateway, which `serve` leaves off."""
    gateway, gated = call.gateway, call.gateway.login is not None
    date, config_version = _RELEASES.get(_version(call), _RELEASES["0.21.4"])
    paths = {"hermes_home": ROOT, "config_path": f"{ROOT}/config.yaml", "env_path": f"{ROOT}/.env"}
    host = paths | {"gateway_pid": None, "gateway_health_url": None, "gateways": []}
    return {
        **FRESH["status"],
        "version": _version(call),
        "release_date": date,
        "config_version": config_version,
        "latest_config_version": config_version,
        "active_sessions": sum(is_active(gateway, stored) for stored in call.profile().sessions.values()),
        "auth_required": gated,
        "auth_providers": [BASIC] if gated else [],
        "auth_flows": ["cookie", "native_pkce"] if gated else [],
        "profiles": list(gateway.home.profiles),
        **({} if gated else host),
    }


@dashboard_route("GET", "/api/system/stats")
def system_stats(call: DashboardCall) -> Any:
    """Describe an idle machine, never the one that the mock runs on."""
    return FRESH["system"] | {"hermes_version": _version(call)}


@dashboard_route("GET", "/api/hermes/update/check")
def check_for_update(call: DashboardCall) -> Any:
    """Say that there is no update."""
    return FRESH["update"] | {"current_version": _version(call)}


def _fixed_answer(call: DashboardCall) -> Any:
    call.profile()
    return FRESH["routes"][call.request.path]


for _path in FRESH["routes"]:
    dashboard_route("GET", _path, open_to="all" if _path in _PUBLIC else "users")(_fixed_answer)
