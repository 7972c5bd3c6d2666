"""The model's HTTP routes, with and without `/v1`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.messages import Request, Response
from ..core.registry import route, rule
from ..core.tokens import is_one_of
from .answer import ModelError

if TYPE_CHECKING:
    from ..core.environment import Environment

CONTEXT_LENGTH = 131_072


@rule
def refusal(env: Environment, request: Request) -> ModelError | None:
    """The mock's tokens are the model's API keys."""
    if env.settings.authentication == "none" or is_one_of(request.bearer, env.settings.tokens):
        return None
    return ModelError(401, "send one of the mock's tokens as a Bearer API key", "invalid_api_key")


@rule
def listed_models(env: Environment) -> list[str]:
    return env.model.names


@rule
def context_length(env: Environment) -> int:
    return CONTEXT_LENGTH


@route("GET", "/v1/models", "/models")
async def models(env: Environment, request: Request, path_params: dict[str, str]) -> Response:
    if error := refusal(env, request):
        return Response(error.status, error.body)
    facts = {
        "object": "model",
        "created": 0,
        "owned_by": "hermes-testkit",
        "context_length": context_length(env),
    }
    return Response(200, {"object": "list", "data": [{"id": name, **facts} for name in listed_models(env)]})


@route("POST", "/v1/chat/completions", "/v1/completions", "/chat/completions", "/completions")
async def completions(env: Environment, request: Request, path_params: dict[str, str]) -> Response:
    if error := refusal(env, request):
        return Response(error.status, error.body)
    answer = env.model.chat if "/chat/" in request.path else env.model.complete
    return await answer(request.json())
