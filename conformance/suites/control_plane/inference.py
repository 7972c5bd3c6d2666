"""The two inference operations. They spend tokens, so on a live target they need --allow model."""

from typing import Any

from ...clients.target import Target
from ...engine.check import check
from ...resources.bodies import BODIES
from ...safety.fields import dig

OPERATIONS = ("createChatCompletion", "createCompletion")
MAX_TOKENS = 16


def _text(document: Any) -> str:
    """The text of a completion, or of one chunk of it."""
    choices = dig(document, "choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    holder = dig(first, "message") or dig(first, "delta")
    return str(dig(first, "text") or dig(holder, "content") or dig(holder, "reasoning_content") or "")


@check("inference.answers", source="Nous inference API: responses", each=lambda _: OPERATIONS)
async def completion_has_a_text(target: Target, operation: str) -> None:
    """A completion has a choice with some text."""
    reply = (await target.http.call(operation, json=BODIES[operation] | {"max_tokens": MAX_TOKENS})).need()
    reply.require(_text(reply.json), "a choice with text", reply.show(reply.get("choices")))


@check("inference.stream", source="Nous inference API: stream", each=lambda _: OPERATIONS)
async def streaming_is_served(target: Target, operation: str) -> None:
    """`stream: true` succeeds: as events with the text in pieces, or as the declared JSON."""
    body = BODIES[operation] | {"max_tokens": MAX_TOKENS}
    (await target.http.call(operation, json=body)).need()
    async with target.http.stream(operation, json=body | {"stream": True}) as stream:
        reply = stream.reply.expect_ok("stream is a declared field")
        pieces = [event.json for event in await stream.rest()] or [reply.json]
        reply.require(any(map(_text, pieces)), "some text", f"none in {len(pieces)} pieces")
