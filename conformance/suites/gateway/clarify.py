"""The `clarify` server request, by which the model asks the user a question."""

from ...clients.rpc_response import Frame
from ...clients.target import Target
from ...engine.check import Blocked
from ...safety.fields import dig
from .scripted import playing, script
from .under_test import PROTOCOL, gateway_check


def answer_to(request: Frame, word: str) -> Frame:
    """Return the result that answers a request's first question, in the form that it was asked in."""
    questions = dig(request, "params", "questions")
    if not isinstance(questions, list | None):
        raise Blocked("the request does not fit its schema")
    return {"answers": {str(dig(questions[0], "qid")): word}} if questions else {"answer": word}


@gateway_check("native.clarify", source=f"{PROTOCOL}: server requests")
async def clarify_answer_reaches_the_model(target: Target) -> None:
    """The answer to a `clarify` request becomes the tool's result."""
    word = target.name("answer")
    async with playing(target, script({"clarify": "Which one?"}, "Done."), opt_in=True) as turn:
        request = await turn.needed_request("clarify")
        await turn.client.respond(request, result=answer_to(request, word))
        await turn.end()
        turn.require(word in str(turn.payloads("tool.complete")), "the answer in tool.complete", "it is lost")
