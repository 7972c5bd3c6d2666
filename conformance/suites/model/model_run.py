"""What the checks of one run share: asking the model, and which wire faults are known."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from ...clients.model_endpoint import ServerFault, Unanswered
from ...engine.check import Blocked, NotRun, Stopped, Suite
from ...engine.results import Results
from .cases import Json, Offered
from .completion import Completion, ToolCall
from .dialect import Dialect
from .endpoint import ChatResponse, Endpoint
from .repairs import repair_name

MINIMUM_CONTEXT = 64_000  # tokens; Hermes refuses to start an agent with less
MORE_CONTEXT = (
    f"The context is too small for Hermes. Serve at least {MINIMUM_CONTEXT:,} tokens: llama-server -c (which "
    "-np divides), vLLM --max-model-len, Ollama's num_ctx or OLLAMA_CONTEXT_LENGTH, LM Studio's context "
    "length on loading; or choose a model with a longer context."
)
PARSE_CALLS = (
    "The call is printed as text, so Hermes never runs it. Give the server a tool-call parser that fits the "
    "model: llama-server --jinja with the model's tool template; vLLM --tool-call-parser."
)
_PARSE_REASONING = (
    "The call is left inside the reasoning, so Hermes never runs it. Give the server reasoning and tool-call "
    "parsers that fit the model (vLLM --reasoning-parser, llama-server --reasoning-format), or turn "
    "thinking off."
)
_ECHO_REASONING = (
    "The server wants its reasoning back, which Hermes strips unless the model's name has `deepseek` or "
    "`mimo` in it. Set model.reasoning_echo in Hermes's config.yaml, and give --reasoning-echo here."
)
_ATTEMPTS = 3  # Hermes's, after a server error, a broken stream or an empty reply
_RETRY_PAUSE = 0.1
_RAISED_LIMIT = 8192  # the output limit with which Hermes asks again for a call that was cut off
_LOOK_UP_SECONDS = 10
OTHER_PARSER = "Update the server, or choose another tool-call parser."
_OVERFLOW = r"context.{0,20}(size|length|window)|max_model_len|prompt is too long|too many tokens"
_REMEDIES = {
    "does not support tools": "Its chat template has no tools. Choose a model that is listed with them.",
    "system role (is )?not supported": "Hermes sends a system prompt. Use a chat template that takes one.",
}


class ModelRun:
    """What each model check is given."""

    def __init__(self, endpoint: Endpoint, dialect: Dialect, suite: Suite, results: Results) -> None:
        self.endpoint = endpoint
        self.dialect = dialect
        self.model = dialect.model
        self.suite = suite
        self.results = results
        self.stream_faults: dict[str, ServerFault] = {}  # by the wire check that reports each
        self.seen: dict[str, ChatResponse] = {}  # what one wire check leaves for the next
        self.closed: dict[str, NotRun] = {}  # by wire check: how whatever needs it ends
        self.has_parsed_a_call = False
        self.capabilities: Json = {}
        self.components: dict[str, str] = {}

    @property
    def own_replies(self) -> list[Completion]:
        """The replies with calls that the wire checks got."""
        return [reply.said for reply in self.seen.values() if reply.said.calls]

    async def look_up(self, url: str, body: Json | None = None) -> ChatResponse:
        """Fetch, once, a page that the server need not have."""
        if url not in self.seen:
            self.seen[url] = ChatResponse(url, None, self.endpoint.redactor)
            with suppress(ServerFault, Unanswered, TimeoutError):
                async with asyncio.timeout(min(_LOOK_UP_SECONDS, self.endpoint.timeout / 2)):
                    self.seen[url] = await self.endpoint.send(url, body)
        return self.seen[url]

    async def post(
        self,
        messages: list[Json],
        tools: Mapping[str, Offered] | None = None,
        stream: bool | None = None,
        base: str = "",
    ) -> ChatResponse:
        """Send a request, and again wherever Hermes would. Return the last response, sound or not."""
        url = f"{base or self.endpoint.url}/chat/completions"
        stream = self.dialect.streams if stream is None else stream
        attempt, more = 1, {}
        while True:
            is_last = attempt == _ATTEMPTS
            try:
                reply = await self.endpoint.send(url, self.dialect.request(messages, tools, stream) | more)
            except ServerFault:
                if is_last:
                    raise
            else:
                if reply.is_refusal and self.dialect.adapt(reply):
                    continue
                if is_last or (changes := _retry_with(reply)) is None:
                    return reply
                more |= changes
            await asyncio.sleep(_RETRY_PAUSE * attempt)
            attempt += 1

    async def ask(
        self,
        messages: list[Json],
        tools: Mapping[str, Offered] | None = None,
        stream: bool | None = None,
        fix: str = "",
    ) -> ChatResponse:
        """Return a reply whose `said` is a usable completion. `fix` is the remedy if it is refused."""
        reply = self.read(await self.post(messages, tools, stream), fix)
        for call in reply.said.calls:
            call.name = repair_name(call.name, tools or ())
        return reply

    async def ask_whole(
        self,
        messages: list[Json],
        tools: Mapping[str, Offered] | None,
        is_sound: Callable[[Completion], object],
    ) -> ChatResponse | None:
        """Return the unstreamed reply to a request whose stream fell short, if that reply is sound."""
        if self.dialect.streams and "stream" not in self.dialect.dropped:
            with suppress(ServerFault, Unanswered):
                reply = await self.ask(messages, tools, stream=False)
                return reply if is_sound(reply.said) else None
        return None

    def stop_streaming(self, check: str, fault: ServerFault) -> None:
        """Keep a fault of streams for its check, and go on with whole replies so as to judge the model."""
        self.stream_faults[check] = fault
        self.dialect.streams = False

    def read(self, reply: ChatResponse, fix: str = "") -> ChatResponse:
        if reply.status in (401, 402):
            raise Stopped(f"the server no longer takes the key ({reply.summary})")
        if reply.is_refusal:
            if reply.says(_OVERFLOW):
                raise too_small(reply, reply.summary)
            raise reply.failure("a chat completion", cause=f"status {reply.status}", fix=_remedy(reply, fix))
        if fault := _unreadable(reply):
            raise fault
        if reply.said.finish_reason == "content_filter":
            fix = "Hermes ends the turn on a filtered reply. Look at the server's content filter."
            raise reply.failure("a whole reply", "finish_reason is content_filter", fix=fix)
        self._judge_invariants(reply)
        return reply

    def _judge_invariants(self, reply: ChatResponse) -> None:
        said, checks = reply.said, self.suite.checks
        self.results.passed(checks["wire.replies"])
        if said.is_cut_off and not said.repeats_itself:
            raise reply.failure(
                "a whole reply",
                "finish_reason is length, with no whole call or answer",
                check="wire.output-limit",
                fix="Raise the server's output limit (llama-server -n, Ollama num_predict) or its context.",
            )
        self.results.passed(checks["wire.output-limit"])
        self.has_parsed_a_call |= bool(said.calls)
        if not all(call.id for call in said.calls):
            fix = (
                f"Hermes drops the result of such a call, so the model calls again and again. {OTHER_PARSER}"
            )
            fault = reply.failure("an id for each call", "a call without an id", cause="no id", fix=fix)
            self.results.failed(checks["wire.call-format"], fault)
        elif said.calls:
            self.results.passed(checks["wire.call-format"])

    def require(self, needs: Iterable[str]) -> None:
        for need in needs:
            if ending := self.closed.get(need):
                raise type(ending)(ending.reason, ending.unlock)

    @contextmanager
    def blaming(self, default: str) -> Iterator[None]:
        """Report a wire fault under its own check, or else under `default`, and block the one that met it."""
        try:
            yield
        except ServerFault as fault:
            check = self.suite.checks[fault.check or default]
            self.results.failed(check, fault)
            raise Blocked(f"{check.id} failed") from None


def _unreadable(reply: ChatResponse) -> ServerFault | None:
    """Read a response that is no refusal. Return its fault, if Hermes could not use it."""
    problem = ""
    try:
        reply.read()
    except ValueError as error:
        problem = str(error)
    if (reply.chunks is not None) != ("stream" in (reply.request or {})):
        wanted = "an event stream" if reply.chunks is None else "one JSON body"
        fix = "Hermes streams every turn. Make the server, and any proxy before it, honour `stream`."
        return reply.failure(wanted, reply.quote(reply.media_type), fix=fix)
    if problem:
        if reply.has_lost_event:
            problem += ", since Hermes loses the event after a byte order mark"
        fix = "Serve OpenAI's chat completions format at this URL."
        return reply.failure("a chat completion", problem, fix=fix)
    said = reply.said
    if reply.chunks == []:
        fix = "Hermes gets nothing from it. Each event needs `data:`, and an empty line after it."
        return reply.failure("a stream with a finish_reason", "it ended without a whole event", fix=fix)
    if reply.chunks and said.finish_reason in ("error", "error_finish") and said.content.strip():
        fix = "Hermes takes the text of such a stream for an error. Look at the server's log."
        return reply.failure("a whole reply", f"finish_reason is {said.finish_reason}", fix=fix)
    has_whole_calls = said.calls and all(call.parsed() for call in said.calls)
    if reply.chunks is not None and not (said.finish_reason or said.has_usage or has_whole_calls):
        fix = "Hermes takes such a stream for a dropped one. Look at the server's log and proxy."
        return reply.failure("a stream with a finish_reason", "it ended without one", fix=fix)
    return None


def _retry_with(reply: ChatResponse) -> Json | None:
    """Return what Hermes would add to the request to send it again, or None if it would not."""
    if reply.is_refusal:
        is_final = 300 <= reply.status < 500 and reply.status != 408
        return (
            None if is_final or (reply.status >= 500 and "invalid_request_error" in reply.complaint) else {}
        )
    if _unreadable(reply):
        return {}
    said = reply.said
    if not said.is_cut_off:
        return {} if said.has_lost_call or not (said.calls or said.text) else None
    if said.repeats_itself:
        return None
    if said.calls:
        return {"max_tokens": _RAISED_LIMIT}
    return (
        {"reasoning_effort": "none"} if said.reasoning and "reasoning_effort" in (reply.request or {}) else {}
    )


def _remedy(refusal: ChatResponse, otherwise: str) -> str:
    request = refusal.request or {}
    earlier = [message for message in request.get("messages", ()) if message["role"] == "assistant"]
    if earlier and "reasoning_content" not in earlier[0] and refusal.says("reasoning_content"):
        return _ECHO_REASONING
    for name in ("stream_options", "reasoning_effort"):
        if name in request and refusal.says(name):
            return f"Hermes sends {name}, and does not recover from this refusal. Make the server ignore it."
    for words, remedy in _REMEDIES.items():
        if refusal.says(words):
            return remedy
    return otherwise or "Look for this request in the server's log."


def too_small(reply: ChatResponse, observed: str, check: str = "wire.context") -> ServerFault:
    """Return the fault of a context that is too small for Hermes."""
    expected = f"a context of at least {MINIMUM_CONTEXT:,} tokens"
    return reply.failure(expected, observed, check=check, cause="context", fix=MORE_CONTEXT)


def merged_calls(reply: ChatResponse, call: ToolCall) -> ServerFault:
    """Return the fault of two calls that arrived as one."""
    return reply.failure(
        "calls that stay apart",
        f"one call with {reply.quote(call.arguments)}",
        check="wire.parallel-calls",
        fix=f"The server merges parallel calls; in a stream, each needs its own index or id. {OTHER_PARSER}",
    )


def spoilt_call(reply: ChatResponse, call: ToolCall) -> ServerFault:
    """Return the fault of a call that the server's parser took out of the text only in part."""
    return reply.failure(
        "a tool's name, and arguments that are a JSON object",
        f"{reply.quote(call.name)} with {reply.quote(call.arguments)!r}",
        check="wire.tool-calls",
        cause="call spoilt",
        fix=f"The server leaves markup around a call or encodes it twice, so it cannot run. {OTHER_PARSER}",
    )


def unparsed_call(reply: ChatResponse, tools: Mapping[str, Offered]) -> ServerFault | None:
    """Return the fault of a call that the model made and the server did not deliver, if there is one."""
    said = reply.said
    if spoilt := next((call for call in said.calls if call.holds_markup(tools)), None):
        return spoilt_call(reply, spoilt)
    if said.prints_call(tools):
        observed, cause, fix = f"the text {reply.quote(said.spoken)!r}", "call as text", PARSE_CALLS
    elif said.thinks_call(tools):
        observed, cause, fix = (
            f"the reasoning {reply.quote(said.thoughts)!r}",
            "call in reasoning",
            _PARSE_REASONING,
        )
    elif said.has_lost_call:
        observed, cause, fix = "a finish_reason that announces calls, and none", "call lost", OTHER_PARSER
    else:
        return None
    return reply.failure("a call in tool_calls", observed, check="wire.tool-calls", cause=cause, fix=fix)
