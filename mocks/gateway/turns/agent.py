"""Plays a turn: a script's replies become the events that Hermes would send for them."""

from collections import deque
from typing import Any

from ....contracts import sample
from ...script import ATTEMPTS, ScriptedReply, Step, is_retried, title_for
from ..home.stored import by_title
from ..live.session import NO_PROVIDER, Session
from ..live.state import GatewayState
from ..live.turn import Cut, Turn
from . import tools
from .pace import Pace

# Hermes ends a turn at this many replies in a row that call only tools which do not exist.
MAX_INVALID_REPLIES = 3
_ERROR_CODES = {400: "format_error", 401: "auth", 403: "auth", 404: "model_not_found", 429: "rate_limit"}


def submit(
    gateway: GatewayState, session: Session, prompt: str, *, hidden: bool = False, note: str = ""
) -> None:
    """Start a turn in an idle session."""
    session.turn, session.failed_turn = Turn(gateway.env, prompt, note), None
    session.images, session.has_agent = [], True
    session.stored.add(
        "user", prompt, gateway.env.clock.now(), **({"display_kind": "hidden"} if hidden else {})
    )
    gateway.save(session.stored)
    gateway.env.spawn(Agent(gateway, session, session.turn).run())


class Agent:
    """The loop of model calls and tool calls of one turn. At its end it sets `session.turn` back to None."""

    def __init__(self, gateway: GatewayState, session: Session, turn: Turn) -> None:
        self.gateway: GatewayState = gateway
        self.session: Session = session
        self.turn: Turn = turn
        self._pace = Pace(gateway.scripts, session, turn)
        self._text: list[str] = []  # of the model call in progress
        self._reasoning: list[str] = []
        self._separator = ""
        self._own_title = None if session.stored.title else ""

    async def run(self) -> None:
        session = self.session
        if session.model:
            session.emit("message.start")
            if not by_title(session.profile, opening := self.turn.prompt.strip().partition("\n")[0][:48]):
                self._set_title(opening)
            ending = await self._converse()
            if not self.turn.failure:
                self._set_title(title_for(self.turn.prompt))
        else:
            session.emit("error", {"message": NO_PROVIDER})
            ending = self._fail(
                NO_PROVIDER, {"layer": "runtime", "code": "agent_init_failed", "retryable": True}
            )
        session.emit("message.complete", ending | {"usage": session.usage()})
        session.turn = None
        session.announce()
        self.gateway.sessions_changed()
        following = [*session.steers, *([] if session.queued is None else [session.queued])]
        session.steers, session.queued = [], None
        if following and not session.closed:
            submit(self.gateway, session, "\n\n".join(following))

    async def _converse(self) -> dict[str, Any]:
        """Call the model until it answers without tools. Gives the payload of `message.complete`."""
        scripts = self.gateway.scripts
        prompt, replies, failures, invalid = self.turn.note + self.turn.prompt, deque[ScriptedReply](), 0, 0
        while True:
            if not replies and (missed := scripts.missed_by(prompt)):
                self.session.env.explain(f"a prompt got the default reply, as it contains none of: {missed}")
            replies = replies or scripts.replies_to(prompt)
            reply = replies.popleft()
            self._text, self._reasoning = [], []
            try:
                reply = await tools.with_full_names(self.session, self.turn, reply)
                await self._call_model(reply)
                if reply.calls:
                    invalid = 0 if self._calls_a_tool(reply) else invalid + 1
                    if invalid == MAX_INVALID_REPLIES:
                        error = f"Model generated invalid tool call: {reply.calls[0].value[:80]}"
                        return self._fail_at_model(error, "provider", "truncated", retryable=True)
                    await self._call_tools(reply.calls)
            except Cut:
                if self.turn.interrupted:
                    return self._stop()
                prompt, replies = self._take_redirects(), deque()
                continue
            failures = failures + 1 if reply.error else 0
            if reply.error and not (is_retried(reply.error.value) and failures < ATTEMPTS):
                return self._model_failed(reply.error.value, reply.failure, failures)
            if not (reply.error or reply.calls):
                row = self._keep_reply()
                thought = {"reasoning": row["reasoning"]} if "reasoning" in row else {}
                return {"text": row["text"], "status": "complete", **thought}

    async def _call_model(self, reply: ScriptedReply) -> None:
        session = self.session
        streaming = session.profile.config.get("model.streaming") is not False
        session.emit("thinking.delta", {"text": "thinking..."})
        for step in reply.stream:
            await self.turn.checkpoint()
            await self._pace.let_readers_catch_up()
            await self._play(step, streaming)
        if reply.calls or reply.error:
            await self.turn.checkpoint()
        for step in reply.calls if streaming else ():
            await self._pace.let_readers_catch_up()
            session.emit("tool.generating", {"name": tools.name_for_model(session, step)})
        session.emit("thinking.delta", {"text": ""})
        if reply.error:
            return
        text = "".join(self._text).strip()
        session.count_call(text)
        if text:
            session.emit("reasoning.available", {"text": text[:500]})
        if text and self._calls_a_tool(reply):
            session.emit("message.interim", {"text": text, "already_streamed": streaming})

    async def _play(self, step: Step, streaming: bool) -> None:
        session, env = self.session, self.session.env
        if step.kind in ("text", "reasoning"):
            for delta in step.deltas:
                await self._pace.before_delta()
                self._stream(step.kind, delta, streaming)
        elif step.kind == "wait":
            await self.turn.wait(env.clock.sleep(step.value))
        elif step.kind == "hold":
            await self.turn.wait(self.gateway.scripts.gate(step.value).wait())
        elif step.kind == "request":
            await self.turn.wait(tools.scripted_request(session, step))
        else:
            payload = step.options.get("payload")
            schema = env.contracts.notifications[step.value]
            session.emit(step.value, sample(schema, env.settings.seed) if payload is None else payload)

    def _stream(self, kind: str, delta: str, streaming: bool) -> None:
        if kind == "reasoning":
            self._reasoning.append(delta)
            self.session.emit("reasoning.delta", {"text": delta})
            return
        self._text.append(delta)
        if streaming:
            delta, self._separator = self._separator + delta, ""
            self.turn.deltas.append(delta)
            self.session.emit("message.delta", {"text": delta})

    def _calls_a_tool(self, reply: ScriptedReply) -> bool:
        return any(not tools.is_invalid(self.session, step) for step in reply.calls)

    async def _call_tools(self, calls: list[Step]) -> None:
        self._keep_reply()
        valid: list[Step] = []
        for step in calls:
            if tools.is_invalid(self.session, step):
                tools.refuse(self.session, step)
            else:
                valid.append(step)
        if not valid:
            return
        self.turn.in_tools = True
        for step, asked in zip(valid, tools.ask_ahead(self.session, valid), strict=True):
            await self._pace.let_readers_catch_up()
            await tools.run(self.session, self.turn, step, asked)
            if self.turn.interrupted:
                raise Cut
        self.turn.in_tools = False
        self._separator = "\n\n"
        if steers := self.session.steers:
            self._add("user", "\n".join(steers), display_kind="steer")
            steers.clear()

    def _take_redirects(self) -> str:
        if self._text:
            self._keep_reply()
            self._separator = "\n\n"
        prompt = self.turn.take_redirects()
        self._add("user", prompt)
        return prompt

    def _stop(self) -> dict[str, Any]:
        if self.turn.in_tools:
            self._add("assistant", "Operation interrupted.")
            return {"text": None, "status": "interrupted"}
        return {"text": self._keep_reply()["text"] if self._text else "", "status": "interrupted"}

    def _model_failed(self, status: int, message: str, attempts: int) -> dict[str, Any]:
        session = self.session
        error = f"HTTP {status}: {message}"
        notes = [f"Retrying (attempt {attempt}/{ATTEMPTS})" for attempt in range(1, attempts)]
        for note in [*notes, f"The model call failed: {error}"]:
            session.emit("status.update", {"kind": "lifecycle", "text": note})
        code = _ERROR_CODES.get(status, "server_error" if status >= 500 else "format_error")
        return self._fail_at_model(error, "auth" if code == "auth" else "provider", code, is_retried(status))

    def _fail_at_model(self, error: str, layer: str, code: str, retryable: bool) -> dict[str, Any]:
        model = {"provider": self.session.provider, "model": self.session.model}
        if layer == "auth":
            model |= {"auth_kind": "api_key", "provider_label": self.session.provider}
        return self._fail(error, {"layer": layer, "code": code, "retryable": retryable} | model)

    def _fail(self, error: str, surface: dict[str, Any]) -> dict[str, Any]:
        self.turn.failure = {"status": "error", "error": error, "recoverable": True, "error_surface": surface}
        self.session.failed_turn = self.turn
        self._add("assistant", "The model did not answer this message.")
        return {"text": f"The model did not answer. {error}", **self.turn.failure}

    def _set_title(self, title: str) -> None:
        """Title a session that had no title when the turn began, unless its user has since."""
        session, stored = self.session, self.session.stored
        enabled = session.profile.config.get("auxiliary.title_generation.enabled") is not False
        if enabled and title and stored.title == self._own_title and not session.closed:
            stored.rename(stored.free_title(title))
            self._own_title = stored.title
            session.emit("session.title", {"session_id": stored.id, "title": stored.title})

    def _keep_reply(self) -> dict[str, Any]:
        thought = {"reasoning": "".join(self._reasoning)} if self._reasoning else {}
        self._add("assistant", "".join(self._text).strip(), **thought)
        return self.session.stored.messages[-1]

    def _add(self, role: str, text: str, **fields: Any) -> None:
        self.session.stored.add(role, text, self.session.env.clock.now(), **fields)
