"""Checking a request against its operation, with errors that name the field and say what to send."""

from functools import lru_cache
from typing import Any

from ...contracts import Operation, Parameter, SchemaProblem, bodies, parameters
from ...contracts.media_types import is_json
from ...contracts.model import Content
from .environment import Environment
from .messages import Problem, Request
from .registry import rule


class Invalid(Problem):
    """The request breaks the contract."""

    def __init__(self, status: int, location: str, problems: list[SchemaProblem]) -> None:
        detail = "; ".join(
            f"{location} {problem.field}".strip() + f" {problem.message}" for problem in problems
        )
        errors = [{"in": location, "pointer": item.pointer, "message": item.message} for item in problems]
        super().__init__(status, "Invalid request", detail, errors=errors)


def read_parameters(operation: Operation, request: Request, path_params: dict[str, str]) -> dict[str, Any]:
    """The declared parameters that were sent, by `Parameter.key`, typed where the text allows."""
    return parameters.read_parameters(
        operation, request.path, path_params, request.query_string, request.headers
    )


@rule
def check_parameter(
    env: Environment, operation: Operation, parameter: Parameter, values: dict[str, Any]
) -> None:
    """Raise a 400 if a parameter is missing or invalid."""
    name, key = parameter.name, parameter.key
    if key not in values:
        if parameter.required:
            raise Invalid(400, parameter.location, [SchemaProblem((name,), "required", "is required")])
    elif not parameter.schema.is_valid(values[key]):
        problems = parameter.schema.problems(values[key])
        named = [SchemaProblem((name, *item.path), item.keyword, item.message) for item in problems]
        raise Invalid(400, parameter.location, named)


def check_parameters(env: Environment, operation: Operation, values: dict[str, Any]) -> None:
    """Check each declared parameter."""
    for parameter in operation.parameters:
        check_parameter(env, operation, parameter, values)


@lru_cache(maxsize=4096)
def _takes_only_json(operation: Operation) -> bool:
    return not operation.is_foreign and len(operation.bodies) == 1 and is_json(operation.bodies[0].declared)


def sent_content(operation: Operation, request: Request) -> tuple[Content | None, str]:
    """Return the declared content that a request's body is in, and its Content-Type.

    As on EDITH, an operation of its own that takes only JSON does not consult that header.
    """
    content_type = request.headers.get("content-type")
    if not content_type or _takes_only_json(operation):
        return operation.bodies[0], bodies.concrete_type(operation.bodies[0])
    return bodies.content_for(operation.bodies, content_type), content_type


def checked_body(operation: Operation, request: Request) -> Any:
    """Return the value of a body in any declared media type, or None. Raises a `Problem` if it is wrong."""
    if not operation.bodies or not (request.body or operation.body_required):
        return None
    content, content_type = sent_content(operation, request)
    if not request.body and (is_json(content_type) or "content-type" not in request.headers):
        raise Invalid(
            400,
            "body",
            [SchemaProblem((), "required", f"is required; send it as {operation.body_media_type}")],
        )
    if content is None:
        declared = " or ".join(item.declared for item in operation.bodies)
        raise Problem(415, "Unsupported media type", f"Send the body as {declared}")
    if not bodies.is_readable(content, content_type):
        return None
    try:
        value = bodies.read_body(content, content_type, request.body)
    except ValueError as error:
        raise Invalid(400, "body", [SchemaProblem((), "type", str(error))]) from None
    if problems := content.schema.problems(value):
        raise Invalid(422, "body", problems)
    return value


@rule
def read_body(env: Environment, operation: Operation, request: Request) -> Any:
    """The parsed body, or None. Any but the plain JSON of EDITH's operations is checked here too."""
    if operation.body is None:
        return None
    if not _takes_only_json(operation):
        return checked_body(operation, request)
    if not request.body and operation.body_required:
        raise Invalid(400, "body", [SchemaProblem((), "required", "is required; send it as JSON")])
    return request.json() if request.body else None


@rule
def check_body(env: Environment, operation: Operation, body: Any) -> None:
    """Raise a 422 if a plain JSON body breaks its schema."""
    expected = body is not None or operation.body_required
    if expected and operation.body and not operation.body.is_valid(body) and _takes_only_json(operation):
        raise Invalid(422, "body", operation.body.problems(body))
