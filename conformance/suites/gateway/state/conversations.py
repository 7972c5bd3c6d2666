"""What prompts, corrections, rewinds and side questions leave in a session's transcript and usage."""

from collections.abc import Iterator
from typing import Any

from ....clients.gateway import RunSession
from ..scripted import script, scripted_gateway
from ..turns import STALL
from .family import REFUSED, TEXT, Family, Read, StateModel, StateStep
from .patterns import PRESENT, All, Is, Json, mentioning, of_length

_ANY = Is("any", lambda _: True)


def _adds_up(breakdown: Json) -> bool:
    return sum(part.get("tokens") or 0 for part in breakdown.get("categories") or ()) == breakdown.get(
        "estimated_total"
    )


def _size_of_talk(breakdown: Any) -> int:
    parts = breakdown.get("categories") or ()
    return sum(part.get("tokens") or 0 for part in parts if part.get("id") == "conversation")


class Conversations(StateModel):
    """Two sessions on the scripted model."""

    async def open(self) -> None:
        await scripted_gateway(self.target)
        self.sessions: dict[str, RunSession] = {}
        self.messages: dict[str, Any] = {}
        self.calls: dict[str, int] = {}  # the model calls that each has made at least

    def reads(self) -> Iterator[Read]:
        for key, session in self.sessions.items():
            yield Read("session.history", session.ids, {"messages": self.messages[key]})
            calls = Is(f"at least {self.calls[key]}", lambda count, key=key: (count or 0) >= self.calls[key])
            yield Read("session.usage", session.ids, {"calls": calls if self.calls[key] else 0})
            talk = Is("with the conversation", lambda parts: "conversation" in str(parts))
            shows = All(
                Is("categories that add up", _adds_up), {"categories": talk} if self.calls[key] else {}
            )
            yield Read("session.context_breakdown", session.ids, shows)

    async def start_session(self, key: str) -> None:
        self.sessions[key], self.messages[key], self.calls[key] = (await self.new_session())[0], [], 0
        await self.wait_for_agent(self.sessions[key])

    async def _expect_on_return(self, key: str, shows: Json) -> None:
        session = self.sessions[key]
        for read, ids in (("session.activate", session.ids), ("session.resume", session.stored_ids)):
            self.expect(await self.call(read, ids), shows)

    async def say(self, key: str, answer: str, shows: Json | None = None, **params: Any) -> None:
        text = script(answer)
        given = self.sessions[key].ids | {"text": text} | params
        await self.write("prompt.submit", given, {"status": "streaming"} | (shows or {}))
        await self.expect_end(self.sessions[key], {"text": answer, "status": "complete"})
        asked = [] if params.get("display_kind") == "hidden" else [{"role": "user", "text": text}]
        self.messages[key] += [*asked, {"role": "assistant", "text": answer}]
        self.calls[key] += 1

    async def say_and_measure(self, key: str, answer: str) -> None:
        ids = self.sessions[key].ids
        before = _size_of_talk((await self.call("session.context_breakdown", ids)).need().result)
        await self.say(key, answer)
        grown = Is("a longer conversation than before", lambda result: _size_of_talk(result) > before)
        self.expect(await self.call("session.context_breakdown", ids), grown)

    async def talk_over(self, key: str, *, interrupted: bool) -> None:
        """The model, which echoes a prompt without a script, is told if the user has cut its speech short."""
        session, text = self.sessions[key], "Conformance check."
        await self.write("prompt.submit", session.ids | {"text": text, "interrupted": interrupted})
        echo = Is("an echo", lambda said: str(said).startswith(f"You said: {text}") != interrupted)
        await self.expect_end(session, {"text": echo})
        self.messages[key] += [{"role": "user", "text": text}, {"role": "assistant"}]

    async def fail(self, key: str) -> None:
        """A client that comes back finds a failed turn, until the next one starts."""
        session, prompt = self.sessions[key], script({"error": 400})
        await self.write("prompt.submit", session.ids | {"text": prompt})
        failure = {"status": "error", "error": PRESENT, "recoverable": True}
        await self.expect_end(session, failure)
        await self._expect_on_return(key, {"inflight": failure | {"user": prompt, "streaming": False}})
        await self.write("prompt.submit", session.ids | {"text": script("Recovered.")})
        await self.expect_end(session, {"status": "complete"})
        await self._expect_on_return(key, {"inflight": None})
        self.messages[key] = _ANY

    async def rewind(self, key: str, turn: int, *, rebind: bool = False) -> None:
        ids = self.sessions[key].ids
        history = (await self.call("session.history", ids)).need().rows("messages")
        rows = [row.get("row_id") for row in history if row.get("role") == "user"]
        cut: Json = {"truncate_before_row_id": rows[turn]}
        wrong = [
            {},
            {"confirm_truncate": False},
            {"confirm_truncate": True, "truncate_before_user_ordinal": turn + 1},
        ]
        wrong += [] if turn else [{"confirm_truncate": True, "confirm_empty_truncate": False}]
        for params in wrong:
            await self.write("prompt.submit", ids | cut | {"text": script("Never.")} | params, REFUSED)
        by_id = {"text": script("Never."), "truncate_before_message_id": self.target.unknown_id()}
        for params in ({}, {"confirm_truncate": True}):
            await self.write("prompt.submit", ids | by_id | params, REFUSED)
        del self.messages[key][2 * turn :]
        cut |= {"confirm_truncate": True, "confirm_empty_truncate": not turn}
        shows: Json = {"survivor_user_row_ids": of_length(turn)} if turn else {}
        if rebind:  # a row that is kept may get a new id, and one that is cut gets none
            cut["rebind_survivor_row_ids"] = rows
            kept = {str(row): PRESENT if index < turn else None for index, row in enumerate(rows)}
            named = Is("an entry for each row", lambda given: sorted(given or ()) == sorted(kept))
            shows = {"survivor_row_id_map": All(named, kept)}
        await self.say(key, "Again.", shows, **cut)

    async def ask_aside(self, key: str, method: str, event: str, answer: str) -> None:
        session = self.sessions[key]
        asked = await self.write(method, session.ids | {"text": script(answer)})
        await self.expect_event(event, session.id, {"task_id": asked["task_id"], "text": mentioning(answer)})

    async def restart_preview(self, key: str, answer: str) -> None:
        """The address reaches the model, which finds its script there."""
        session = self.sessions[key]
        asked = await self.write("preview.restart", session.ids | {"url": script(answer)})
        shows = {"task_id": asked["task_id"], "text": answer}
        await self.expect_event("preview.restart.complete", session.id, shows)

    async def ask_once(self, answer: str) -> None:
        params = {"instructions": "Answer briefly.", "input": script(answer)}
        await self.write("llm.oneshot", params, {"text": answer})
        await self.refuse_unknown_profile("llm.oneshot", params)
        await self.write("llm.oneshot", {"instructions": params["instructions"]})
        for wrong in ({}, params | {"template": self.name}):
            await self.write("llm.oneshot", wrong, REFUSED)
        filled = {"template": "commit_message", "variables": {"diff": script(TEXT)}}
        await self.write("llm.oneshot", params | filled, {"text": TEXT})

    async def correct(self, key: str, method: str, status: str) -> None:
        """Correct a turn that hangs, see the correction where a returning client would, and interrupt."""
        session, prompt = self.sessions[key], script(*STALL)
        text = f"{prompt if method == 'session.redirect' else script('Steered.')} {key}"
        await self.write("prompt.submit", session.ids | {"text": prompt})
        await self.expect_event("message.delta", session.id, {})
        await self.write(method, session.ids | {"text": text}, {"status": status, "text": text})
        inflight = {
            "user": prompt,
            "streaming": True,
            "corrections": [text],
            "correction_offsets": of_length(1),
        }
        await self._expect_on_return(key, {"running": True, "info": {"running": True}, "inflight": inflight})
        other = session.ids | {"expected_hosted_task_id": self.name}
        await self.write("session.interrupt", other, {"status": "not_interrupted", "interrupted": False})
        await self.write("session.interrupt", session.ids, {"status": "interrupted"})
        await self.expect_end(session, {"status": "interrupted"})
        self.messages[key] = _ANY

    async def compress(self, key: str) -> None:
        session, before = self.sessions[key], len(self.messages[key])
        await self.refuse_unknown("session.compress", session.ids, "session_id")
        await self.refuse_unknown_profile("session.compress", session.ids)
        done = await self.write("session.compress", session.ids, {"before_messages": before})
        after = done["after_messages"]
        summary = {"noop": before == after, "aborted": False, "fallback_used": False}
        if after < before or not done.get("summary", "note"):  # a refusal keeps all, and says why
            summary["refused_would_grow"] = False
        self.expect(done, {"removed": before - after, "summary": summary})
        await self.expect_same_info(done, session, "info")
        self.messages[key] = [
            {key: row.get(key) for key in ("role", "text")} for row in done.rows("messages")
        ]


FAMILY = Family(
    "conversations",
    "Prompts, rewinds, corrections and side questions reach their own session, and leave what they say.",
    Conversations,
    methods="""prompt.submit prompt.btw prompt.background session.steer session.redirect session.interrupt
        preview.restart llm.oneshot session.compress session.history session.usage
        session.context_breakdown""",
    needs=("prompt.submit",),
    opening=[
        StateStep(Conversations.start_session, "a"),
        StateStep(Conversations.start_session, "b"),
        StateStep(Conversations.say, "a", f"One {TEXT}"),
    ],
    steps=[
        StateStep(Conversations.say, "b", "Other."),
        StateStep(Conversations.say_and_measure, "a", "Two."),
        StateStep(Conversations.rewind, "a", 1),
        StateStep(Conversations.rewind, "a", 1, rebind=True),
        StateStep(Conversations.rewind, "b", 0),
        StateStep(Conversations.say, "a", "Three."),
        StateStep(Conversations.compress, "a"),
        StateStep(Conversations.say, "b", "Unasked.", display_kind="hidden"),
        StateStep(Conversations.ask_aside, "a", "prompt.btw", "btw.complete", "By the way."),
        StateStep(Conversations.ask_aside, "b", "prompt.btw", "btw.complete", "Besides."),
        StateStep(Conversations.ask_aside, "a", "prompt.background", "background.complete", "Behind."),
        StateStep(Conversations.ask_aside, "b", "prompt.background", "background.complete", "Meanwhile."),
        StateStep(Conversations.restart_preview, "a", "Restarted."),
        StateStep(Conversations.restart_preview, "b", "Up again."),
        StateStep(Conversations.ask_once, "Once."),
        StateStep(Conversations.talk_over, "b", interrupted=True),
        StateStep(Conversations.talk_over, "b", interrupted=False),
        StateStep(Conversations.fail, "b"),
        StateStep(Conversations.correct, "a", "session.redirect", "redirected"),
        StateStep(Conversations.correct, "b", "session.redirect", "redirected"),
        # Last, since Hermes plays a steer that an interrupted turn has not taken as a turn of its own.
        StateStep(Conversations.correct, "a", "session.steer", "queued"),
        StateStep(Conversations.correct, "b", "session.steer", "queued"),
    ],
    in_own_profile=False,
)
