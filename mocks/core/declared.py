"""Wording a refusal as its operation declares it, for contracts that do not use problem+json."""

from ...contracts import InputError, Operation
from ...contracts.bodies import is_readable
from .environment import Environment
from .generated import generated_message
from .messages import Problem, Request, Response

_INVALID = (400, 422)


def declared_refusal(env: Environment, operation: Operation, request: Request, problem: Problem) -> Response:
    """Return a refusal with a declared status, media type and schema, which says what is wrong if it can."""
    status = problem.status
    if status in _INVALID and str(status) not in operation.responses:
        status = next((other for other in _INVALID if str(other) in operation.responses), status)
    spec = operation.response(status)
    problem.status = status
    if spec is None or not any(map(is_readable, spec.contents)):
        return problem.response()
    errors = problem.extra.get("errors", [{"in": "body", "pointer": "", "message": problem.detail}])
    fastapi = [
        {"loc": [item["in"], *item["pointer"].split("/")[1:]], "msg": item["message"], "type": "value_error"}
        for item in errors
    ]
    said = problem.body | dict.fromkeys(("message", "error"), problem.detail) | {"code": status}
    try:
        response = generated_message(
            env, operation, request, status, [said, {"detail": fastapi}], problem.detail
        )
    except InputError:  # nothing fits that schema, so take a status that may have none
        problem.status = {400: 422, 422: 400}.get(status, status)
        return problem.response()
    response.headers |= problem.headers
    return response
