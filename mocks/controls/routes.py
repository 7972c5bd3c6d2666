"""The controls over HTTP, and their OpenAPI document."""

from typing import TYPE_CHECKING, Any

import msgspec

from ...contracts import InputError
from ..core.messages import PROBLEM_JSON, Problem, Request, Response
from ..core.registry import unknown_name
from .catalog import CONTROLS
from .control import Control, Json
from .controlled_mock import ControlledMock
from .scenario import scenario_schema

if TYPE_CHECKING:
    from .workspaces import Workspaces

_LIST_CALLS = ("calls", "native_calls")  # their replies are objects in Python, and masked over HTTP
_RESET = "Start again with a new mock, playing the scenario if there is one."
_WORKSPACES = (
    "Every route of the mock, these controls included, is also served under /__mock__/w/{workspace}, "
    "with state of its own. A workspace is made on first use."
)


async def answer_control(workspaces: "Workspaces", workspace: str, request: Request) -> Response:
    """Answer a request under `/__mock__/`."""
    name, mock = request.path.removeprefix("/__mock__/"), workspaces.mocks[workspace]
    route = (request.method, name)
    if route == ("DELETE", ""):
        if workspace:
            await workspaces.remove(workspace)
            return Response(204)
    elif route == ("POST", "reset"):
        if mock.env.settings.store != "memory" or mock.env.settings.providers:
            raise Problem(
                409, "Not resettable", "A reset would lose stored data or runtimes; use a workspace"
            )
        if workspaces.on_stdio and not workspace:
            raise Problem(
                409, "Not resettable", "A reset would end the gateway on stdio; start a new process"
            )
        await workspaces.reset(workspace)
        return Response(204)
    elif route == ("GET", "openapi.json"):
        return Response(200, openapi())
    elif route == ("GET", "scenario.schema.json"):
        return Response(200, scenario_schema())
    elif name in CONTROLS:
        return await _run(CONTROLS[name], mock, request)
    raise Problem(
        404, "Not found", f"{unknown_name('control', name[:80], CONTROLS)} (see /__mock__/openapi.json)"
    )


async def _run(control: Control, mock: ControlledMock, request: Request) -> Response:
    if request.method != "POST" and not (control.reads and request.method == "GET"):
        raise Problem(405, "Method not allowed", "Send a POST", headers={"allow": "POST"})
    try:
        result = await control.run(mock, request.json() if request.body else request.query)
    except InputError as error:
        raise Problem(422, "Invalid control", str(error)) from None
    except AssertionError as error:
        raise Problem(409, "Assertion failed", str(error)) from None
    if control.name in _LIST_CALLS:
        result = [call.shown() for call in result]
    return Response(204 if result is None else 200, result)


def openapi() -> dict[str, Any]:
    """Return the OpenAPI document of the controls."""
    texts = {name: {"type": "string"} for name in ("type", "title", "detail")}
    problem = {"type": "object", "properties": texts | {"status": {"type": "integer"}}}
    refused = {
        "description": "422: refused. 409: an assertion failed.",
        "content": {PROBLEM_JSON: {"schema": problem}},
    }

    def described(name: str, description: str, result: Any = None) -> dict[str, Any]:
        done: dict[str, Any] = {"204": {"description": "Done"}}
        if result is not None:
            done = {"200": {"description": "Done", "content": {"application/json": {"schema": result}}}}
        return {"operationId": name, "description": description, "responses": done | {"default": refused}}

    paths: dict[str, Any] = {}
    for name, control in CONTROLS.items():
        returns = list[Json] if name in _LIST_CALLS else control.signature.return_annotation
        operation = described(name, control.description, returns and msgspec.json.schema(returns))
        body = {"content": {"application/json": {"schema": control.schema}}}
        paths[f"/__mock__/{name}"] = {"post": operation | {"requestBody": body}}
    paths["/__mock__/reset"] = {"post": described("reset", _RESET)}
    paths["/__mock__/w/{workspace}"] = {
        "parameters": [{"name": "workspace", "in": "path", "required": True, "schema": {"type": "string"}}],
        "delete": described("delete_workspace", "Remove a workspace."),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "hermes-testkit mock controls", "version": "1", "description": _WORKSPACES},
        "security": [{}, {"bearerAuth": []}],
        "components": {"securitySchemes": {"bearerAuth": {"type": "http", "scheme": "bearer"}}},
        "paths": paths,
    }
