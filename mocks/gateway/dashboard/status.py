"""The routes that tell a client, before it logs in, what it has reached."""

from typing import Any

from .access import dashboard_route
from .call import DashboardCall


@dashboard_route("GET", "/api/health", "/api/status", open_to="all")
def health(call: DashboardCall) -> Any:
    """Say that the gateway runs, and whether it has a login."""
    version = call.gateway.env.personality.versions["hermes"]
    return {"ok": True, "version": version, "auth_required": call.gateway.login is not None}
