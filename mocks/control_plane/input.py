"""Reading an operation's input, and refusing bad input as the real server or the contract words it."""

from typing import Any

from ...contracts import Operation
from ..core.environment import Environment
from ..core.messages import Problem, Request, Response
from ..core.validation import Invalid, check_body, check_parameters, read_body, read_parameters

# Clients tell errors apart by status and title, so these parameters get the real server's.
_PARAMETER_REFUSALS = {
    "/Idempotency-Key": (400, "Idempotency key required"),
    "/If-Match": (412, "Revision mismatch"),
    "/action": (422, "Unsupported action"),
}


class _DeclaredRefusal(Problem):
    """The 422 of an operation that declares its own, as createCompletion does."""

    def response(self) -> Response:
        return Response(422, {"detail": [{"loc": ["body"], "msg": self.detail, "type": "value_error"}]})


def read_input(
    env: Environment, operation: Operation, request: Request, path_params: dict[str, str]
) -> tuple[dict[str, Any], Any]:
    """The parameters and the body, both checked."""
    params = read_parameters(operation, request, path_params)
    try:
        check_parameters(env, operation, params)
    except Invalid as invalid:
        usual = 422 if operation.document == "providers" else invalid.status, invalid.title
        status, title = _PARAMETER_REFUSALS.get(invalid.extra["errors"][0]["pointer"], usual)
        raise Problem(status, title, invalid.detail, **invalid.extra) from None
    if operation.document == "providers":
        _refuse_undeclared(operation, request)
    try:
        body = read_body(env, operation, request)
        check_body(env, operation, body)
    except Problem as problem:
        if problem.status < 500 and "422" in operation.responses:
            raise _DeclaredRefusal(422, problem.title, problem.detail) from None
        raise
    return params, body


def _refuse_undeclared(operation: Operation, request: Request) -> None:
    """Provider auth takes no credentials, and says so instead of dropping them."""
    if not all(map(operation.parameter, request.query)) or (request.body and operation.body is None):
        raise Problem(422, "Invalid request", "Provider operations take no query and no body")
