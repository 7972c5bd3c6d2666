"""Checking a request against its operation, with errors that name the field and say what to send."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

import orjson

from ...contracts import Operation, Parameter, SchemaProblem
from .environment import Environment
from .messages import Problem, Request
from .registry import rule

_LITERAL = re.compile(r"true|false|-?\d+(\.\d+)?([eE][-+]?\d+)?")


class Invalid(Problem):
    """The request breaks the contract."""

    def __init__(self, status: int, location: str, problems: list[SchemaProblem]) -> None:
        detail = "; ".join(
            f"{location} {problem.field}".strip() + f" {problem.message}" for problem in problems
        )
        errors = [{"in": location, "pointer": item.pointer, "message": item.message} for item in problems]
        super().__init__(status, "Invalid request", detail, errors=errors)


def read_parameters(operation: Operation, request: Request, path_params: dict[str, str]) -> dict[str, Any]:
    """The declared parameters that were sent, under their declared names, typed where the text allows."""
    values: dict[str, Any] = dict(path_params)
    query = parse_qs(request.query_string, keep_blank_values=True) if request.query_string else {}
    for parameter in operation.parameters:
        name, schema = parameter.name, parameter.schema.json
        if parameter.location == "query":
            texts = query.get(name)
            if texts and schema.get("type") == "array":
                items = parameter.schema.flatten(schema.get("items", {}))
                values[name] = [_typed(text, items) for text in texts]
                continue
            text = texts and (texts[0] if len(texts) == 1 else texts)
        elif parameter.location == "header":
            text = request.headers.get(name.lower())
        else:
            text = path_params.get(name)
        if text is not None:
            values[name] = _typed(text, schema) if isinstance(text, str) else text
    return values


def _typed(text: str, schema: dict[str, Any]) -> Any:
    if "string" not in schema.get("type", "string") and _LITERAL.fullmatch(text):
        with suppress(ValueError):
            return orjson.loads(text)
    return text


@rule
def check_parameter(
    env: Environment, operation: Operation, parameter: Parameter, values: dict[str, Any]
) -> None:
    """Raise a 400 if a parameter is missing or invalid."""
    name = parameter.name
    if name not in values:
        if parameter.required and parameter.location != "cookie":
            raise Invalid(400, parameter.location, [SchemaProblem((name,), "required", "is required")])
    elif not parameter.schema.is_valid(values[name]):
        problems = parameter.schema.problems(values[name])
        named = [SchemaProblem((name, *item.path), item.keyword, item.message) for item in problems]
        raise Invalid(400, parameter.location, named)


def check_parameters(env: Environment, operation: Operation, values: dict[str, Any]) -> None:
    """Check each declared parameter."""
    for parameter in operation.parameters:
        check_parameter(env, operation, parameter, values)


@rule
def read_body(env: Environment, operation: Operation, request: Request) -> Any:
    """The parsed body, or None. As on the real server, the Content-Type header is not consulted."""
    if operation.body is None or "json" not in (operation.body_media_type or ""):
        return None
    if not request.body and operation.body_required:
        raise Invalid(400, "body", [SchemaProblem((), "required", "is required; send it as JSON")])
    return request.json() if request.body else None


@rule
def check_body(env: Environment, operation: Operation, body: Any) -> None:
    """Raise a 422 if the body breaks its schema."""
    expected = body is not None or (operation.body_required and "json" in (operation.body_media_type or ""))
    if expected and operation.body and not operation.body.is_valid(body):
        raise Invalid(422, "body", operation.body.problems(body))
