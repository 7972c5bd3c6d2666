"""The model's HTTP routes, with and without `/v1`."""

from ..core.environment import Environment
from ..core.messages import Request, Response
from ..core.registry import rule
from ..core.routing import route
from ..core.tokens import is_one_of
from .answer import ModelError
from .core import ScriptedModel

CONTEXT_LENGTH = 131_072


@rule
def refusal(env: Environment, request: Request) -> ModelError | None:
    """Return the error for a request whose API key is not one of the mock's tokens."""
    if env.settings.authentication == "none" or is_one_of(request.bearer, env.settings.tokens):
        return None
    return ModelError(401, "send one of the mock's tokens as a Bearer API key", "invalid_api_key")


@rule
def listed_models(model: ScriptedModel) -> list[str]:
    return model.names


@rule
def context_length(env: Environment) -> int:
    return CONTEXT_LENGTH


@route("model", "GET", "/v1/models", "/models")
async def models(model: ScriptedModel, request: Request, _: dict[str, str]) -> Response:
    if error := refusal(model.env, request):
        return Response(error.status, error.body)
    facts = {
        "object": "model",
        "created": 0,
        "owned_by": "hermes-testkit",
        "context_length": context_length(model.env),
    }
    return Response(200, {"object": "list", "data": [{"id": name, **facts} for name in listed_models(model)]})


@route("model", "POST", "/v1/chat/completions", "/v1/completions", "/chat/completions", "/completions")
async def completions(model: ScriptedModel, request: Request, _: dict[str, str]) -> Response:
    if error := refusal(model.env, request):
        return Response(error.status, error.body)
    answer = model.chat if "/chat/" in request.path else model.complete
    return await answer(request.json())
