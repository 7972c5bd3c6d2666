"""What the checks of one run share: asking the model, and which wire faults are known."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ...clients.model_endpoint import ServerFault
from ...engine.check import Blocked, NotRun, Stopped, Suite
from ...engine.results import Results
from ...safety.fields import dig
from .cases import Json, Offered
from .completion import ToolCall
from .endpoint import ChatResponse, Endpoint

MINIMUM_CONTEXT = 64_000  # tokens; Hermes refuses to start an agent with less
MORE_CONTEXT = (
    f"The context is too small for Hermes. Serve at least {MINIMUM_CONTEXT:,} tokens: llama-server -c (which "
    "-np divides), vLLM --max-model-len, OLLAMA_CONTEXT_LENGTH; or choose a model with a longer context."
)
PARSE_CALLS = (
    "The call is printed as text, so Hermes never runs it. Give the server a tool-call parser that fits the "
    "model: llama-server --jinja with the model's tool template; vLLM --tool-call-parser."
)
OTHER_PARSER = "Update the server, or choose another tool-call parser."
_OVERFLOW = r"context.{0,20}(size|length|window)|max_model_len|prompt is too long|too many tokens"


class ModelRun:
    """What each model check is given."""

    def __init__(self, endpoint: Endpoint, model: str, suite: Suite, results: Results) -> None:
        self.endpoint = endpoint
        self.model = model
        self.suite = suite
        self.results = results
        self.sampling: Json = {"temperature": 0}
        self.seen: dict[str, ChatResponse] = {}  # what one wire check leaves for the next
        self.closed: dict[str, NotRun] = {}  # by wire check: how whatever needs it ends
        self.has_parsed_a_call = False
        self.capabilities: Json = {}
        self.components: dict[str, str] = {}
        self.notes: list[str] = []

    def request(
        self, messages: list[Json], tools: Mapping[str, Offered] | None = None, stream: bool = False
    ) -> Json:
        """Return a request's body. Like Hermes's, it sets neither `tool_choice` nor an output limit."""
        request = {"model": self.model, "messages": list(messages), **self.sampling}
        request |= {"tools": [tool.definition for tool in tools.values()]} if tools else {}
        return request | ({"stream": True, "stream_options": {"include_usage": True}} if stream else {})

    async def post(self, request: Json, base: str = "") -> ChatResponse:
        return await self.endpoint.send(f"{base or self.endpoint.url}/chat/completions", request)

    async def ask(
        self,
        messages: list[Json],
        tools: Mapping[str, Offered] | None = None,
        stream: bool = False,
        fix: str = "",
    ) -> ChatResponse:
        """A reply whose `said` is a usable completion. `fix` is the remedy if the request is refused."""
        return self.read(await self.post(self.request(messages, tools, stream)), fix)

    def read(self, reply: ChatResponse, fix: str = "") -> ChatResponse:
        if reply.status in (401, 402):
            raise Stopped(f"the server no longer takes the key ({reply.summary})")
        if not reply.ok or dig(reply.json, "error"):
            if reply.says(_OVERFLOW):
                raise too_small(reply, reply.summary)
            fix = fix or "Look for this request in the server's log."
            raise reply.failure("a chat completion", cause=f"status {reply.status}", fix=fix)
        if (reply.chunks is not None) != ("stream" in (reply.request or {})):
            wanted = "an event stream" if reply.chunks is None else "one JSON body"
            fix = "Hermes streams every turn. Make the server, and any proxy before it, honour `stream`."
            raise reply.failure(wanted, reply.quote(reply.media_type), fix=fix)
        try:
            reply.read()
        except ValueError as error:
            fix = "Serve OpenAI's chat completions format at this URL."
            raise reply.failure("a chat completion", str(error), fix=fix) from None
        if reply.chunks is not None and not (reply.said.finish_reason or reply.said.prompt_tokens):
            fix = "Hermes takes such a stream for a dropped one. Look at the server's log and proxy."
            raise reply.failure("a stream with a finish_reason", "it ended without one", fix=fix)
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
        if said.flaw:
            expected = "calls with distinct ids, and arguments in a string"
            fault = reply.failure(expected, said.flaw, cause=said.flaw, fix=OTHER_PARSER)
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


def printed_call(reply: ChatResponse, check: str = "") -> ServerFault:
    """Return the fault of a call that arrived as text."""
    observed = f"the text {reply.quote(reply.said.text)!r}"
    return reply.failure("a call in tool_calls", observed, check=check, cause="call as text", fix=PARSE_CALLS)
