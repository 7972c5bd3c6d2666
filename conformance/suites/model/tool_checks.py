"""Wire checks with tools: whether definitions, calls and results get through the server."""

from ...clients.model_endpoint import ServerFault
from ...engine.check import SHOULD, Unsupported
from ...engine.omissions import leave_out
from ...engine.runner import evidence
from .cases import Earlier, EarlierCall, Json, standard_tools
from .completion import Completion
from .endpoint import ChatResponse
from .messages import add_turn, conversation, nudged
from .model_run import OTHER_PARSER, ModelRun, merged_calls, spoilt_call, unparsed_call
from .probes import HERMES, OPENAI, Unproven, probe
from .server_checks import GREETING

ONE_CALL = "Use the read_file tool on /etc/timezone."
TWO_CALLS = "Use the read_file tool on /etc/hosts and on /etc/shells. Make both calls in this one reply."
_READ = "What is the first word in /srv/app/words.txt?"
_RESULT_WORDS = 200
_TOOL_TOKENS = 100  # the standard tools take several times this in any template

_TEMPLATE = "llama-server --jinja --chat-template-file FILE; vLLM --chat-template; Ollama's TEMPLATE"


def _history(run: ModelRun, *calls: EarlierCall) -> list[Json]:
    return conversation(history=[Earlier(user=_READ), Earlier(calls=list(calls))], own=run.own_replies)


def _replayed(prompt: str, said: Completion, result: str) -> list[Json]:
    """Return the conversation that goes on from one of the server's own replies."""
    messages = conversation(prompt)
    add_turn(messages, said, [result] * len(said.calls))
    return messages


def _is_whole(said: Completion) -> bool:
    return bool(said.calls) and all(call.name in standard_tools() and call.parsed() for call in said.calls)


def _read(result: str, arguments: Json | str | None = None) -> EarlierCall:
    return EarlierCall(
        "read_file", result, {"path": "/srv/app/words.txt"} if arguments is None else arguments
    )


async def _tokens(run: ModelRun, messages: list[Json], reply: ChatResponse) -> int:
    """Return the prompt tokens of a request, from a whole reply if its stream counted none."""
    if not reply.said.prompt_tokens:
        tools = standard_tools() if "tools" in (reply.request or {}) else None
        reply = await run.ask_whole(messages, tools, lambda said: said.prompt_tokens) or reply
    return reply.said.prompt_tokens


async def _counts_tokens(run: ModelRun) -> bool:
    """Whether `prompt_tokens` grows with the prompt: some servers give none, or a constant."""
    short, longer = await _tokens(run, conversation(GREETING), run.seen["chat"]), conversation(TWO_CALLS)
    return bool(short) and await _tokens(run, longer, await run.ask(longer)) > short


async def _first_call(run: ModelRun, fix: str) -> ChatResponse:
    """Return the reply to a request for one call: the streamed one, unless only a whole one has the call."""
    messages, tools = conversation(ONE_CALL), standard_tools()
    stream_fix = f"Hermes streams every turn, and this server mishandles calls in a stream. {OTHER_PARSER}"
    try:
        reply = await run.ask(messages, tools, fix=fix)
    except ServerFault as fault:
        if not (whole := await run.ask_whole(messages, tools, _is_whole)):
            raise
        fault.fix = stream_fix
        run.stop_streaming("wire.streamed-calls", fault)
        return whole
    said = reply.said
    if _is_whole(said) or not (whole := await run.ask_whole(messages, tools, _is_whole)):
        return reply
    joined = " ".join(call.arguments for call in said.calls)
    observed = (
        f"the arguments {reply.quote(joined)!r}" if said.calls else f"no call, and {reply.quote(said.text)!r}"
    )
    if unknown := [call.name for call in said.calls if call.name not in tools]:
        observed = f"the name {reply.quote(unknown[0])!r}"
    fault = reply.failure("the call that the same request gave unstreamed", observed, fix=stream_fix)
    run.stop_streaming("wire.streamed-calls", fault)
    return whole


@probe("wire.tools", OPENAI, ["wire.chat"])
async def tools(run: ModelRun) -> None:
    """The server accepts tool definitions, and its chat template passes them to the model."""
    fix = (
        "Turn tool calling on: llama-server --jinja; vLLM --enable-auto-tool-choice --tool-call-parser NAME."
    )
    reply = run.seen["call"] = await _first_call(run, fix)
    if reply.said.calls or unparsed_call(reply, standard_tools()):
        return
    tokens = await _tokens(run, conversation(ONE_CALL), reply)
    added = tokens - await _tokens(run, conversation(GREETING), run.seen["chat"])
    if added >= _TOOL_TOKENS:
        return evidence(f"The tools added about {added} tokens to the prompt.")
    if not tokens or not await _counts_tokens(run):
        raise Unproven("the model made no call, and the server does not count tokens")
    raise reply.failure(
        f"a prompt that grows by the {len(standard_tools())} tool definitions",
        f"{tokens} prompt tokens with them; a request without had {tokens - added}",
        cause="tools dropped",
        fix=f"The chat template drops tools, so the model never sees them. Use another: {_TEMPLATE}.",
    )


@probe("wire.tool-calls", OPENAI, ["wire.tools"])
async def tool_calls(run: ModelRun) -> None:
    """A call comes back in `tool_calls`, not printed as text or left in the reasoning."""
    reply = run.seen["call"]
    if fault := unparsed_call(reply, standard_tools()):
        raise fault
    # In a later case, this may be a slip of the model's.
    if wrapped := next((call for call in reply.said.calls if call.is_wrapped(standard_tools())), None):
        raise spoilt_call(reply, wrapped)
    if not reply.said.calls:
        raise Unproven("the model made no call when told to")


@probe("wire.streamed-calls", f"{HERMES}: joining deltas", ["wire.stream", "wire.tool-calls"])
async def streamed_calls(run: ModelRun) -> None:
    """A call that is sound in a whole reply reassembles from a stream too."""
    if fault := run.stream_faults.get("wire.streamed-calls"):
        raise fault
    if run.seen["call"].chunks is None:
        raise Unproven("the server does not stream")
    if not _is_whole(run.seen["call"].said):
        raise Unproven("the model made no sound call when told to")


@probe("wire.parallel-calls", OPENAI, ["wire.tool-calls"])
async def parallel_calls(run: ModelRun) -> None:
    """Two calls in one reply stay apart."""
    reply = run.seen["calls"] = await run.ask(conversation(TWO_CALLS), standard_tools())
    if merged := next((call for call in reply.said.calls if call.is_merged), None):
        raise merged_calls(reply, merged)
    if fault := unparsed_call(reply, standard_tools()):
        fault.check = ""
        raise fault
    if len(reply.said.calls) < 2:
        raise Unproven("the model did not make two calls in one reply")
    if run.stream_faults:
        leave_out("the streamed reply", Unproven("the server's streams are faulty"))


@probe("wire.tool-results", OPENAI, ["wire.tools"])
async def tool_results(run: ModelRun) -> None:
    """The server takes its own call back with a result, and passes the result to the model."""
    fix = f"The chat template must render tool calls and messages of the role `tool`: {_TEMPLATE}."
    result, first = "maple" + " birch" * _RESULT_WORDS, run.seen["call"]
    messages = (
        _replayed(ONE_CALL, first.said, result) if _is_whole(first.said) else _history(run, _read(result))
    )
    reply = await run.ask(messages, standard_tools(), fix=fix)
    if reply.said.is_empty:
        reply = await run.ask(nudged(messages), standard_tools(), fix=fix)
        if reply.said.is_empty:
            raise reply.failure("an answer after a tool's result", "only empty replies", fix=fix)
    before, after = await _tokens(run, conversation(ONE_CALL), first), await _tokens(run, messages, reply)
    if "maple" in reply.said.text.lower() or after - before >= _RESULT_WORDS:
        return
    if not after or not await _counts_tokens(run):
        raise Unproven("the server took the history, but does not count tokens")
    observed = f"{after} prompt tokens with it; a request without had {before}"
    raise reply.failure(f"a prompt that grows by a result of {_RESULT_WORDS} words", observed, fix=fix)


@probe("wire.parallel-results", OPENAI, ["wire.tool-results", "wire.parallel-calls"])
async def parallel_results(run: ModelRun) -> None:
    """The server accepts a history with two calls in one message."""
    calls = _read("maple"), _read("birch", {"path": "/srv/app/more.txt"})
    fix = f"The chat template allows one call to a message. Use one that takes several: {_TEMPLATE}."
    said = run.seen["calls"].said
    is_own = len(said.calls) > 1 and _is_whole(said)
    await run.ask(
        _replayed(TWO_CALLS, said, "maple") if is_own else _history(run, *calls), standard_tools(), fix=fix
    )


@probe("wire.sanitised-history", f"{HERMES}: repair of arguments", ["wire.tool-results"])
async def sanitised_history(run: ModelRun) -> None:
    """The server accepts an earlier call whose broken arguments were replaced by `{}`, as Hermes sends it."""
    fix = "Hermes sends this after any broken call, so the session would be stuck. Update the server."
    await run.ask(_history(run, _read('{"error": "path is required"}', "{}")), standard_tools(), fix=fix)


@probe(
    "wire.invalid-history", "RFC 9110 §15.5: a client's error is a 4xx", ["wire.sanitised-history"], SHOULD
)
async def invalid_history(run: ModelRun) -> None:
    """An earlier call whose arguments are not JSON causes no server error."""
    messages = _history(run, _read('{"error": "the arguments are not JSON"}', '{"path": "/srv/app/wor'))
    reply = await run.post(messages, standard_tools())
    if reply.status in (400, 422):
        raise Unsupported("the server refuses arguments that are not JSON, as it may")
    run.read(
        reply,
        "One call with invalid arguments makes every later request fail. Replace them with {} before the "
        "history is sent again. Hermes 0.21.4 does; another client or a proxy may not.",
    )
