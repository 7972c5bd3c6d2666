"""Capabilities, health, and the way in to a simulated instance's gateway."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ...gateway.websocket import serve_socket
from ...messages import Problem, Request, Response, Socket
from ...rules import operation, route, socket_route
from ..auth import LOCAL, authenticate
from ..call import Call, Scope
from ..providers import SIMULATED_PATH, Simulated
from ..stores import Document, StoreUnavailable

if TYPE_CHECKING:
    from ...core import Mock

VERSION = "0.4.0"
UPSTREAM_REVISION = "5470f260cac7bafc7b98676dfba1c12fcddc3234"
UPSTREAM_CONTRACT = (
    f"https://raw.githubusercontent.com/NousResearch/hermes-agent/{UPSTREAM_REVISION}"
    "/apps/shared/src/gateway-contract.openrpc.json"
)


@operation("getControlPlaneCapabilities")
def get_capabilities(call: Call) -> Document:
    return {
        "runtimeProviders": list(call.plane.providers),
        "stateBackend": call.store.backend,
        "authentication": call.plane.authentication,
        "imageSecurity": {"digestPinnedBase": False, "vulnerabilityScan": True, "signature": False},
        "durableJobs": call.store.durable,
        "multiReplicaSafe": call.store.backend == "postgresql",
    }


@operation("getInstanceCapabilities", "getInstanceRuntimeCapabilities")
def get_instance_capabilities(call: Call) -> Document:
    """Two contracts claim this path, so one body fits both."""
    contracts = call.mock.contracts
    return {
        "instanceId": call.instance()["id"],
        "contracts": [{"kind": "openrpc", "version": "1"}],
        "domains": dict.fromkeys(("production", "buildkit", *call.plane.providers), True),
        "facadeVersion": VERSION,
        "upstreamContract": UPSTREAM_CONTRACT,
        "upstreamRevision": UPSTREAM_REVISION,
        "transports": ["http", "sse", "websocket", "json_rpc"],
        "nativeMethods": list(contracts.methods),
        "notifications": list(contracts.notifications),
        "serverRequests": list(contracts.server_requests),
    }


@route("GET", "/health/live")
async def live(mock: Mock, request: Request, path_params: dict[str, str]) -> Response:
    return Response(200, {"ok": True, "version": VERSION})


@route("GET", "/health/ready")
async def ready(mock: Mock, request: Request, path_params: dict[str, str]) -> Response:
    try:
        mock.plane.store.get(LOCAL, "instance", "")
        reachable = True
    except StoreUnavailable:
        reachable = False
    runtimes = dict.fromkeys(mock.plane.providers, True)
    return Response(200 if reachable else 503, {"ok": reachable, "database": reachable, "runtimes": runtimes})


@socket_route(SIMULATED_PATH)
async def simulated_gateway(
    mock: Mock, request: Request, path_params: dict[str, str], socket: Socket
) -> None:
    """It takes the runtime's token in the query or, as that is write-only, the owner's own credentials."""
    plane, instance_id = mock.plane, path_params["instanceId"]
    if "token" in request.query:
        for provider in plane.providers.values():
            if isinstance(provider, Simulated) and instance_id in provider.tokens:
                return await serve_socket(provider.gateway(instance_id), request, socket)
        return
    with suppress(Problem):
        instance = Scope(plane, authenticate(plane, request)).get("instance", instance_id, status="ready")
        if gateway := plane.gateway_of(instance):
            await serve_socket(gateway, replace(request, query_string=f"token={gateway.token}"), socket)
