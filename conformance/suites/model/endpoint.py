"""The endpoint under test, whose responses are read as chat completions."""

from dataclasses import dataclass, field
from typing import Any

from ...clients.model_endpoint import ModelClient, ModelResponse
from ...safety.fields import dig
from .completion import Completion, read_chunks, read_completion

_COMPLAINT_BYTES = 262_144  # a validation error may quote the whole request


@dataclass
class ChatResponse(ModelResponse):
    """A response, and what the model `said` in it."""

    said: Completion = field(default_factory=Completion)

    @property
    def is_refusal(self) -> bool:
        return not self.ok or bool(dig(self.json, "error"))

    @property
    def complaint(self) -> str:
        """All of an error's body in lower case, which is what Hermes looks for words in."""
        return (self.body[:_COMPLAINT_BYTES].decode(errors="replace") or self.error).lower()

    def read(self) -> None:
        """Set `said`, or raise ValueError."""
        if self.chunks is None and self.json is None:
            raise ValueError("an HTML page" if self.is_page else "a body that is not JSON")
        if self.chunks and None in self.chunks:
            raise ValueError("an event that is not JSON")
        self.said = read_completion(self.json) if self.chunks is None else read_chunks(self.chunks)

    def _shown_stream(self) -> dict[str, Any]:
        # Joined, since a secret that is split over chunks could not be masked.
        calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in self.said.calls]
        return super()._shown_stream() | {
            "content": self.said.content,
            "reasoning": self.said.reasoning,
            "tool_calls": calls,
        }


class Endpoint(ModelClient[ChatResponse]):
    """The client of an OpenAI-compatible chat endpoint."""

    response_type = ChatResponse
