"""The two inference operations. They spend tokens, so on a live target they need --allow model."""

from typing import Any

from ...clients.target import Target
from ...engine.check import SHOULD, check
from ...engine.omissions import if_possible
from ...resources import ResourceFactory
from ...resources.bodies import BODIES
from ...safety.fields import dig
from .declare import factory_check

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


@factory_check(
    "inference.request",
    source="Nous inference API: requests",
    level=SHOULD,
    each=lambda _: ("createChatCompletion", "createCompletion"),
)
async def an_answer_is_to_its_request(factory: ResourceFactory, id: str) -> None:
    """An answer is to its own prompt, names the model that was asked for, and is streamed if that was."""
    answers: list[Any] = []
    words = ("marmalade", "porcupine")
    for model, word, other in zip(("Hermes-4-70B", "Hermes-4-405B"), words, reversed(words), strict=True):
        prompt = f"{word}: repeat the first word of this line."
        body = (
            {"prompt": prompt}
            if "prompt" in BODIES[id]
            else {"messages": [{"role": "user", "content": prompt}]}
        )
        reply = (await factory.http.call(id, json=body | {"model": model, "max_tokens": 16})).need()
        named = model.lower() in str(reply.get("model") or model).lower()
        reply.require(named, f"the model {model}", reply.show(reply.get("model")), cause="another model")
        is_own = reply.get("choices") not in answers and other not in reply.text
        reply.require(is_own, "an answer to this prompt", "that to another")
        answers.append(reply.get("choices"))
    with if_possible("a streamed answer"):  # `inference.stream` reports a refusal
        reply = (await factory.http.call(id, json=BODIES[id] | {"max_tokens": 16, "stream": True})).need()
        reply.require(reply.media_type == "text/event-stream", "events, for `stream`", reply.media_type)
