"""The model's HTTP routes, with and without `/v1`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..messages import Request, Response
from ..rules import route, rule
from ..tokens import is_one_of
from .answer import ModelError

if TYPE_CHECKING:
    from ..core import Mock

CONTEXT_LENGTH = 131_072


@rule
def refusal(mock: Mock, request: Request) -> ModelError | None:
    """The mock's tokens are the model's API keys."""
    if mock.settings.authentication == "none" or is_one_of(request.bearer, mock.settings.tokens):
        return None
    return ModelError(401, "send one of the mock's tokens as a Bearer API key", "invalid_api_key")


@rule
def listed_models(mock: Mock) -> list[str]:
    return mock.model.names


@rule
def context_length(mock: Mock) -> int:
    return CONTEXT_LENGTH


@route("GET", "/v1/models", "/models")
async def models(mock: Mock, request: Request, path_params: dict[str, str]) -> Response:
    if error := refusal(mock, request):
        return Response(error.status, error.body)
    facts = {
        "object": "model",
        "created": 0,
        "owned_by": "hermes-testkit",
        "context_length": context_length(mock),
    }
    return Response(200, {"object": "list", "data": [{"id": name, **facts} for name in listed_models(mock)]})


@route("POST", "/v1/chat/completions", "/v1/completions", "/chat/completions", "/completions")
async def completions(mock: Mock, request: Request, path_params: dict[str, str]) -> Response:
    if error := refusal(mock, request):
        return Response(error.status, error.body)
    answer = mock.model.chat if "/chat/" in request.path else mock.model.complete
    return await answer(request.json())
