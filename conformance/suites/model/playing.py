"""Playing one case: every call is validated and given a canned result. None is ever executed."""

import re

from ...clients.model_endpoint import ServerFault
from ...engine.check import Failed, Unsupported
from .cases import Json, ModelCase, Pattern, Spec, as_text
from .completion import ToolCall
from .endpoint import ChatResponse
from .messages import add_turn, conversation, nudged
from .model_run import PARSE_CALLS, ModelRun, merged_calls, spoilt_call, unparsed_call
from .printed_calls import has_markup
from .repairs import coerce

SPARE_TURNS = 8  # beyond one for each wanted call
MAX_CALLS = 32  # in one reply
DEFAULT_RESULT = {"ok": True}

_OWN_MARKS = re.compile("reasoning|signature|call.id", re.IGNORECASE)
_STRONGER = "Choose a model that is trained for tool calling, or a larger or less quantised one."


def needs_of(spec: Spec) -> list[str]:
    """The wire checks without which this case would say nothing about the model."""
    earlier = [call for item in spec.history for call in item.calls]
    written = [ToolCall("", "", call.arguments) for call in earlier if isinstance(call.arguments, str)]
    calls = bool(spec.calls)
    conditions = {
        "wire.tools": True,
        "wire.tool-calls": calls,
        "wire.stream": spec.stream,
        "wire.streamed-calls": spec.stream and calls,
        "wire.parallel-calls": spec.together,
        "wire.tool-results": earlier
        or (calls and spec.answer)
        or (len(spec.calls) > 1 and not spec.together),
        "wire.parallel-results": any(len(item.calls) > 1 for item in spec.history),
        "wire.sanitised-history": written,
        "wire.invalid-history": any(call.parsed() is None for call in written),
    }
    return [need for need, applies in conditions.items() if applies]


async def play(case: ModelCase, run: ModelRun) -> None:
    """Play a case, once the wire checks that it needs have passed."""
    run.require(needs_of(case.spec))
    with run.blaming("wire.replies"):
        await _Play(case, run).play()


class _Play:
    reply: ChatResponse

    def __init__(self, case: ModelCase, run: ModelRun) -> None:
        self.spec, self.tools, self.run = case.spec, case.tools, run
        self.wanted = list(case.spec.calls)
        self.made: list[Pattern] = []  # the latest first

    async def play(self) -> None:
        spec = self.spec
        messages = conversation(spec.prompt, spec.history, spec.system, self.run.own_replies)
        turns, was_nudged = len(spec.calls) + SPARE_TURNS, False
        for turn in range(turns):
            self.reply = await self._ask(messages, is_first=not turn)
            said = self.reply.said
            if said.is_empty and not was_nudged and messages[-1]["role"] == "tool":
                messages, was_nudged = nudged(messages), True
                continue
            if not said.calls:
                return self._judge_text()
            results = self._judge_calls(said.calls)
            if spec.calls and not self.wanted and not spec.answer:
                return None
            self.run.require(["wire.tool-results", *["wire.parallel-results"] * (len(said.calls) > 1)])
            add_turn(messages, said, results)
        raise self._failed(self._awaited(), f"it was still calling tools after {turns} turns", "no end")

    async def _ask(self, messages: list[Json], is_first: bool) -> ChatResponse:
        try:
            return await self.run.ask(messages, self.tools)
        except ServerFault as fault:
            is_made_up = is_first and any(item.assistant or item.calls for item in self.spec.history)
            wants_its_own = fault.cause in ("status 400", "status 422") and _OWN_MARKS.search(fault.observed)
            if is_made_up and wants_its_own and self.run.own_replies:
                raise Unsupported("the server takes back only replies that it wrote itself") from None
            raise

    def _awaited(self) -> str:
        if self.wanted:
            return f"a call of {self.wanted[0]}"
        return f"an answer that {self.spec.answer}" if self.spec.answer else "an answer in words"

    def _failed(self, expected: str, observed: str, cause: str, fix: str = _STRONGER) -> Failed:
        return Failed(expected, observed, exchange=self.reply.exchange, cause=cause, fix=fix)

    def _judge_text(self) -> None:
        said = self.reply.said
        cut = ", cut off at the output limit" if said.finish_reason == "length" else ""
        observed = f"the text {self.reply.quote(said.text)!r}{cut}"
        fault = unparsed_call(self.reply, self.tools)
        # A model may weigh a call in its reasoning, and then rightly answer in words.
        if fault and (self.wanted or not said.spoken or said.prints_call(self.tools)):
            if fault.cause != "call as text" or has_markup(said.spoken) or not self.run.has_parsed_a_call:
                raise fault
            fix = f"The server parsed other calls, so the model strays from its format. {PARSE_CALLS}"
            raise self._failed(self._awaited(), observed, "call as text", fix)
        if not said.text:
            raise self._failed(self._awaited(), "an empty reply", "empty reply")
        if self.wanted:
            is_seen = self.run.has_parsed_a_call or self.run.seen["call"].said.prompt_tokens
            fix = _STRONGER if is_seen else f"The chat template may drop tools: check it. {_STRONGER}"
            raise self._failed(self._awaited(), f"no call, but {observed}", "no call", fix)
        if self.spec.answer and not self.spec.answer.accepts(said.text):
            raise self._failed(self._awaited(), observed, "wrong answer")

    def _judge_calls(self, calls: list[ToolCall]) -> list[str]:
        if len(calls) > MAX_CALLS:
            raise self._failed(self._awaited(), f"{len(calls):,} calls in one reply", "no end")
        checked = [(call, self._arguments(call)) for call in calls]
        results = [self._result(call, arguments) for call, arguments in checked]
        fitting = {call.name for call, result in zip(calls, results, strict=True) if result is not None}
        is_over = self.spec.calls and not self.wanted and not self.spec.answer
        for call, result in zip(calls, results, strict=True):
            # One more command beside the right one is thorough. Trying every tool at once is not.
            if result is None and not (is_over and call.name in fitting):
                observed = f"{call.name} with {self.reply.quote(call.arguments)}"
                if self.wanted:
                    raise self._failed(self._awaited(), observed, "wrong call")
                raise self._failed("no other call" if is_over else self._awaited(), observed, "needless call")
        if self.spec.together and self.made and self.wanted:
            raise self._failed(
                f"{len(self.spec.calls)} calls in one reply",
                f"only {len(self.made)} of them",
                "one at a time",
                "Hermes works with one call at a time, only more slowly. See whether the server or its chat "
                "template turns parallel calls off.",
            )
        return [result or "" for result in results]

    def _arguments(self, call: ToolCall) -> Json:
        quote = self.reply.quote
        if call.holds_markup(self.tools):
            raise spoilt_call(self.reply, call)
        if call.name not in self.tools:
            raise self._failed(
                f"one of {', '.join(self.tools)}", f"a call of {quote(call.name)}", "invented tool"
            )
        observed = f"{call.name} with {quote(call.arguments)}"
        if (arguments := call.parsed()) is None:
            if call.is_merged:
                raise merged_calls(self.reply, call)
            fix = f"Have the server constrain calls with a grammar. {_STRONGER}"
            raise self._failed("arguments that are a JSON object", observed, "arguments not JSON", fix)
        schema = self.tools[call.name].schema
        if not schema.is_valid(arguments):  # some models write null for what they leave out
            given = {name: value for name, value in arguments.items() if value is not None}
            arguments = {name: coerce(value, schema.properties.get(name)) for name, value in given.items()}
        if problems := schema.problems(arguments):
            observed = f"{quote(str(problems[0]))}: {observed}"
            raise self._failed("arguments that fit the tool's schema", observed, "arguments off schema")
        return arguments

    def _result(self, call: ToolCall, arguments: Json) -> str | None:
        """Return the canned result of a call, or None if the case has no place for it."""
        due = self.wanted[:1] if self.spec.in_order else self.wanted
        # A call that comes before its turn is tolerated only through `allow`.
        allowed = [pattern for pattern in self.spec.allow if pattern.after <= len(self.made)]
        for pattern in (*due, *self.made, *allowed):
            if found := pattern.find(call.name, arguments):
                if any(pattern is other for other in due):
                    self.wanted = [other for other in self.wanted if other is not pattern]
                    self.made.insert(0, pattern)
                return as_text(DEFAULT_RESULT if found.result is None else found.result)
        return None
