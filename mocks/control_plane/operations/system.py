"""Capabilities, and the way in to a simulated instance's gateway."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ....contracts import pinned
from ...core.messages import Problem, Request, Socket
from ...core.registry import operation
from ...core.routing import socket_route
from ...gateway import serve_socket
from ..auth import authenticate
from ..call import OperationCall, Scope
from ..core import ControlPlane
from ..providers import SIMULATED_PATH, Simulated
from ..stores import Document

if TYPE_CHECKING:
    pass

UPSTREAM_REVISION = "5470f260cac7bafc7b98676dfba1c12fcddc3234"
UPSTREAM_CONTRACT = (
    f"https://raw.githubusercontent.com/NousResearch/hermes-agent/{UPSTREAM_REVISION}"
    "/apps/shared/src/gateway-contract.openrpc.json"
)


@operation("getControlPlaneCapabilities")
def get_capabilities(call: OperationCall) -> Document:
    return {
        "runtimeProviders": list(call.plane.providers),
        "stateBackend": call.store.backend,
        "authentication": call.plane.authentication,
        "imageSecurity": {"digestPinnedBase": False, "vulnerabilityScan": True, "signature": False},
        "durableJobs": call.store.durable,
        "multiReplicaSafe": call.store.backend == "postgresql",
    }


@operation("getInstanceCapabilities", "getInstanceRuntimeCapabilities")
def get_instance_capabilities(call: OperationCall) -> Document:
    """Two contracts claim this path, so one body fits both."""
    contracts = call.env.contracts
    # The pinned commit has the pinned methods, so another catalog goes by its own version.
    versions = (item["info"]["version"] for item in contracts.documents.values() if "openrpc" in item)
    is_pinned = contracts.methods.keys() == pinned().methods.keys()
    return {
        "instanceId": call.instance()["id"],
        "contracts": [{"kind": "openrpc", "version": "1"}],
        "domains": dict.fromkeys(("production", "buildkit", *call.plane.providers), True),
        "facadeVersion": call.env.personality.versions["edith"],
        "upstreamContract": UPSTREAM_CONTRACT,
        "upstreamRevision": UPSTREAM_REVISION if is_pinned else next(versions, ""),
        "transports": ["http", "sse", "websocket", "json_rpc"],
        "nativeMethods": list(contracts.methods),
        "notifications": list(contracts.notifications),
        "serverRequests": list(contracts.server_requests),
    }


@socket_route("plane", SIMULATED_PATH)
async def simulated_gateway(
    plane: ControlPlane, request: Request, path_params: dict[str, str], socket: Socket
) -> None:
    """It takes the runtime's token in the query or, as that is write-only, the owner's own credentials."""
    instance_id = path_params["instanceId"]
    if "token" in request.query:
        for provider in plane.providers.values():
            if isinstance(provider, Simulated) and instance_id in provider.tokens:
                return await serve_socket(provider.gateway(instance_id), request, socket)
        return
    with suppress(Problem):
        instance = Scope(plane, authenticate(plane, request)).get("instance", instance_id, status="ready")
        if gateway := plane.gateway_of(instance):
            await serve_socket(gateway, replace(request, query_string=f"token={gateway.token}"), socket)
