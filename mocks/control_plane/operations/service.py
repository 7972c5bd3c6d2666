"""The routes that the real server has beside its contracts: health, its own description, cloud calls."""

from html import escape
from typing import TYPE_CHECKING

from ...core.messages import Problem, Request, Response
from ...core.routing import route
from ..auth import LOCAL, authenticate
from ..core import ControlPlane
from ..openapi import openapi_document
from ..stores import StoreUnavailable

if TYPE_CHECKING:
    pass


@route("plane", "GET", "/health/live")
async def live(plane: ControlPlane, request: Request, path_params: dict[str, str]) -> Response:
    return Response(200, {"ok": True, "version": plane.env.personality.versions["edith"]})


@route("plane", "GET", "/health/ready")
async def ready(plane: ControlPlane, request: Request, path_params: dict[str, str]) -> Response:
    try:
        plane.store.get(LOCAL, "instance", "")
        reachable = True
    except StoreUnavailable:
        reachable = False
    runtimes = dict.fromkeys(plane.providers, True)
    return Response(200 if reachable else 503, {"ok": reachable, "database": reachable, "runtimes": runtimes})


@route("plane", "GET", "/openapi.json")
async def describe(plane: ControlPlane, request: Request, path_params: dict[str, str]) -> Response:
    version, needs_token = plane.env.personality.versions["edith"], plane.authentication != "none"
    return Response(200, openapi_document(plane.env.contracts, version=version, needs_token=needs_token))


@route("plane", "GET", "/docs")
async def list_operations(plane: ControlPlane, request: Request, path_params: dict[str, str]) -> Response:
    lines = (f"{item.method:7}{item.path}  {item.id}" for item in plane.env.contracts.operations.values())
    listing = escape("\n".join(lines))
    page = f'<!doctype html><title>EDITH mock</title><a href="openapi.json">OpenAPI</a><pre>{listing}</pre>'
    return Response(200, media_type="text/html; charset=utf-8", raw=page.encode())


@route("plane", "POST", "/v1/cloud/invoke")
async def invoke_cloud(plane: ControlPlane, request: Request, path_params: dict[str, str]) -> Response:
    authenticate(plane, request)
    raise Problem(503, "Cloud unavailable", "The mock has no cloud adapter")
