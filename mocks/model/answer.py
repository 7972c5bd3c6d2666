"""What the model is about to say, before it is put in OpenAI's format."""

from dataclasses import dataclass, field

from ..script import Step


@dataclass(slots=True)
class ModelToolCall:
    """One tool call of an answer."""

    id: str
    name: str
    arguments: str  # JSON text


@dataclass(slots=True)
class ModelAnswer:
    """What the model says to one request."""

    model: str
    stream: list[Step] = field(default_factory=list)  # text, reasoning, and the pauses between
    calls: list[ModelToolCall] = field(default_factory=list)
    finish_reason: str = "stop"
    prompt_tokens: int | None = None  # if the model read something other than the request


class ModelError(Exception):
    """An HTTP error in OpenAI's shape."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status: int = status
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.body: dict[str, object] = {
            "error": {"message": message, "type": kind, "param": None, "code": code}
        }
