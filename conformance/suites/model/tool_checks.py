"""Wire checks with tools: whether definitions, calls and results get through the server."""

from ...engine.check import SHOULD, Unsupported
from ...engine.omissions import leave_out
from ...engine.runner import evidence
from .cases import Earlier, EarlierCall, Json, standard_tools
from .endpoint import ChatResponse
from .messages import conversation
from .model_run import OTHER_PARSER, ModelRun, merged_calls, printed_call
from .probes import HERMES, OPENAI, Unproven, probe

ONE_CALL = "Use the read_file tool on /etc/timezone."
TWO_CALLS = "Use the read_file tool on /etc/hosts and on /etc/shells. Make both calls in this one reply."
_READ = "What is the first word in /srv/app/words.txt?"
_RESULT_WORDS = 200
_TOOL_TOKENS = 100  # the standard tools take several times this in any template

_TEMPLATE = "llama-server --jinja --chat-template-file FILE; vLLM --chat-template; Ollama's TEMPLATE"


def _history(*calls: EarlierCall) -> list[Json]:
    return conversation(history=[Earlier(user=_READ), Earlier(calls=list(calls))])


def _read(result: str, arguments: Json | str | None = None) -> EarlierCall:
    return EarlierCall(
        "read_file", result, {"path": "/srv/app/words.txt"} if arguments is None else arguments
    )


async def _counts_tokens(run: ModelRun) -> bool:
    """Whether `prompt_tokens` grows with the prompt: some servers give none, or a constant."""
    short = run.seen["chat"].said.prompt_tokens
    return bool(short) and (await run.ask(conversation(TWO_CALLS))).said.prompt_tokens > short


@probe("wire.tools", OPENAI, ["wire.chat"])
async def tools(run: ModelRun) -> None:
    """The server accepts tool definitions, and its chat template passes them to the model."""
    fix = (
        "Turn tool calling on: llama-server --jinja; vLLM --enable-auto-tool-choice --tool-call-parser NAME."
    )
    reply = run.seen["call"] = await run.ask(conversation(ONE_CALL), standard_tools(), fix=fix)
    said = reply.said
    if said.calls:
        return
    added = said.prompt_tokens - run.seen["chat"].said.prompt_tokens
    if added >= _TOOL_TOKENS:
        return evidence(f"The tools added about {added} tokens to the prompt.")
    if not said.prompt_tokens or not await _counts_tokens(run):
        raise Unproven("the model made no call, and the server does not count tokens")
    raise reply.failure(
        f"a prompt that grows by the {len(standard_tools())} tool definitions",
        f"{said.prompt_tokens} prompt tokens with them; a request without had {said.prompt_tokens - added}",
        cause="tools dropped",
        fix=f"The chat template drops tools, so the model never sees them. Use another: {_TEMPLATE}.",
    )


@probe("wire.tool-calls", OPENAI, ["wire.tools"])
async def tool_calls(run: ModelRun) -> None:
    """A call comes back in `tool_calls`, not printed as text."""
    reply = run.seen["call"]
    if reply.said.prints_call(standard_tools()):
        raise printed_call(reply)
    if not reply.said.calls:
        raise Unproven("the model made no call when told to")


def _is_whole(reply: ChatResponse) -> bool:
    return bool(reply.said.calls) and all(call.parsed() for call in reply.said.calls)


@probe("wire.streamed-calls", f"{HERMES}: joining deltas", ["wire.stream", "wire.tool-calls"])
async def streamed_calls(run: ModelRun) -> None:
    """A call that is sound in a whole reply reassembles from a stream too."""
    fix = f"Hermes streams every turn, and this server mishandles calls in a stream. {OTHER_PARSER}"
    reply = await run.ask(conversation(ONE_CALL), standard_tools(), stream=True, fix=fix)
    if _is_whole(reply):
        return
    if not _is_whole(run.seen["call"]):
        raise Unproven("the model made no sound call when told to")
    said = reply.said
    joined = " ".join(call.arguments for call in said.calls)
    observed = (
        f"the arguments {reply.quote(joined)!r}" if said.calls else f"no call, and {reply.quote(said.text)!r}"
    )
    raise reply.failure("the call that the same request gave unstreamed", observed, fix=fix)


@probe("wire.parallel-calls", OPENAI, ["wire.tool-calls"])
async def parallel_calls(run: ModelRun) -> None:
    """Two calls in one reply stay apart, whole and streamed."""
    counts = []
    for stream in (False,) if "wire.streamed-calls" in run.closed else (False, True):
        reply = await run.ask(conversation(TWO_CALLS), standard_tools(), stream)
        counts.append(len(reply.said.calls))
        if merged := next((call for call in reply.said.calls if call.is_merged), None):
            raise merged_calls(reply, merged)
    if max(counts) < 2:
        raise Unproven("the model did not make two calls in one reply")
    if len(counts) < 2:
        leave_out("the streamed reply", Unproven("wire.streamed-calls did not pass"))
    elif min(counts) < 2:
        form = "whole" if counts[0] < 2 else "streamed"
        leave_out(f"the {form} reply", Unproven("the model did not make two calls in it"))


@probe("wire.tool-results", OPENAI, ["wire.tools"])
async def tool_results(run: ModelRun) -> None:
    """The server accepts a history with a call and its result, and passes the result to the model."""
    fix = f"The chat template must render tool calls and messages of the role `tool`: {_TEMPLATE}."
    reply = await run.ask(_history(_read("maple" + " birch" * _RESULT_WORDS)), standard_tools(), fix=fix)
    before, after = run.seen["call"].said.prompt_tokens, reply.said.prompt_tokens
    if "maple" in reply.said.text.lower() or after - before >= _RESULT_WORDS:
        return
    if not after or not await _counts_tokens(run):
        raise Unproven("the server took the history, but does not count tokens")
    observed = f"{after} prompt tokens with it; a request without had {before}"
    raise reply.failure(f"a prompt that grows by a result of {_RESULT_WORDS} words", observed, fix=fix)


@probe("wire.parallel-results", OPENAI, ["wire.tool-results"])
async def parallel_results(run: ModelRun) -> None:
    """The server accepts a history with two calls in one message."""
    calls = _read("maple"), _read("birch", {"path": "/srv/app/more.txt"})
    fix = f"The chat template allows one call to a message. Use one that takes several: {_TEMPLATE}."
    await run.ask(_history(*calls), standard_tools(), fix=fix)


@probe("wire.sanitised-history", f"{HERMES}: repair of arguments", ["wire.tool-results"])
async def sanitised_history(run: ModelRun) -> None:
    """The server accepts an earlier call whose broken arguments were replaced by `{}`, as Hermes sends it."""
    fix = "Hermes sends this after any broken call, so the session would be stuck. Update the server."
    await run.ask(_history(_read('{"error": "path is required"}', "{}")), standard_tools(), fix=fix)


@probe(
    "wire.invalid-history", "RFC 9110 §15.5: a client's error is a 4xx", ["wire.sanitised-history"], SHOULD
)
async def invalid_history(run: ModelRun) -> None:
    """An earlier call whose arguments are not JSON causes no server error."""
    messages = _history(_read('{"error": "the arguments are not JSON"}', '{"path": "/srv/app/wor'))
    reply = await run.post(run.request(messages, standard_tools()))
    if reply.status in (400, 422):
        raise Unsupported("the server refuses arguments that are not JSON, as it may")
    run.read(
        reply,
        "One call with invalid arguments makes every later request fail. Replace them with {} before the "
        "history is sent again. Hermes 0.21.4 does; another client or a proxy may not.",
    )
