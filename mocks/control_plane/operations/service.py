"""The routes that the real server has beside its contracts: health, its own description, cloud calls."""

from html import escape
from typing import TYPE_CHECKING

from ...messages import Problem, Request, Response
from ...rules import route
from ..auth import LOCAL, authenticate
from ..openapi import VERSION, openapi_document
from ..stores import StoreUnavailable

if TYPE_CHECKING:
    from ...core import Mock


@route("GET", "/health/live")
async def live(mock: "Mock", request: Request, path_params: dict[str, str]) -> Response:
    return Response(200, {"ok": True, "version": VERSION})


@route("GET", "/health/ready")
async def ready(mock: "Mock", request: Request, path_params: dict[str, str]) -> Response:
    try:
        mock.plane.store.get(LOCAL, "instance", "")
        reachable = True
    except StoreUnavailable:
        reachable = False
    runtimes = dict.fromkeys(mock.plane.providers, True)
    return Response(200 if reachable else 503, {"ok": reachable, "database": reachable, "runtimes": runtimes})


@route("GET", "/openapi.json")
async def describe(mock: "Mock", request: Request, path_params: dict[str, str]) -> Response:
    return Response(200, openapi_document(mock.contracts, needs_token=mock.plane.authentication != "none"))


@route("GET", "/docs")
async def list_operations(mock: "Mock", request: Request, path_params: dict[str, str]) -> Response:
    lines = (f"{item.method:7}{item.path}  {item.id}" for item in mock.contracts.operations.values())
    listing = escape("\n".join(lines))
    page = f'<!doctype html><title>EDITH mock</title><a href="openapi.json">OpenAPI</a><pre>{listing}</pre>'
    return Response(200, media_type="text/html; charset=utf-8", raw=page.encode())


@route("POST", "/v1/cloud/invoke")
async def invoke_cloud(mock: "Mock", request: Request, path_params: dict[str, str]) -> Response:
    authenticate(mock.plane, request)
    raise Problem(503, "Cloud unavailable", "The mock has no cloud adapter")
