"""What prompts, corrections, rewinds and side questions leave in a session's transcript and usage."""

from collections.abc import Iterator
from typing import Any

from ....clients.gateway import RunSession
from ..scripted import script, scripted_gateway
from ..turns import STALL
from .family import REFUSED, TEXT, Family, Read, StateModel, StateStep
from .patterns import All, Is, Json, mentioning, of_length


def _adds_up(breakdown: Json) -> bool:
    return sum(part.get("tokens") or 0 for part in breakdown.get("categories") or ()) == breakdown.get(
        "estimated_total"
    )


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

    async def _end(self, key: str, ending: Json) -> None:
        session = self.sessions[key]
        await self.expect_event("message.complete", session.id, ending)
        await self.target.poll(
            lambda: self.call("session.activate", session.ids | {"omit_messages": True}),
            lambda now: now.get("running") is False,
            "the session to be idle after its turn",
        )

    async def say(self, key: str, answer: str, shows: Json | None = None, **params: Any) -> None:
        text = script(answer)
        given = self.sessions[key].ids | {"text": text} | params
        await self.write("prompt.submit", given, {"status": "streaming"} | (shows or {}))
        await self._end(key, {"text": answer, "status": "complete"})
        asked = [] if params.get("display_kind") == "hidden" else [{"role": "user", "text": text}]
        self.messages[key] += [*asked, {"role": "assistant", "text": answer}]
        self.calls[key] += 1

    async def rewind(self, key: str, turn: int) -> None:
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
        del self.messages[key][2 * turn :]
        cut |= {"confirm_truncate": True, "confirm_empty_truncate": not turn}
        await self.say(key, "Again.", {"survivor_user_row_ids": of_length(turn)} if turn else None, **cut)

    async def ask_aside(self, key: str, method: str, event: str, answer: str) -> None:
        session = self.sessions[key]
        asked = await self.write(method, session.ids | {"text": script(answer)})
        await self.expect_event(event, session.id, {"task_id": asked["task_id"], "text": mentioning(answer)})

    async def ask_once(self, answer: str) -> None:
        params = {"instructions": "Answer briefly.", "input": script(answer)}
        await self.write("llm.oneshot", params, {"text": answer})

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
        for read, ids in (("session.activate", session.ids), ("session.resume", session.stored_ids)):
            self.expect(await self.call(read, ids), {"running": True, "inflight": inflight})
        other = session.ids | {"expected_hosted_task_id": self.name}
        await self.write("session.interrupt", other, {"status": "not_interrupted", "interrupted": False})
        await self.write("session.interrupt", session.ids, {"status": "interrupted"})
        await self._end(key, {"status": "interrupted"})
        self.messages[key] = Is("any", lambda _: True)

    async def compress(self, key: str) -> None:
        session, before = self.sessions[key], len(self.messages[key])
        await self.refuse_unknown("session.compress", session.ids, "session_id")
        done = await self.write("session.compress", session.ids, {"before_messages": before})
        after = done["after_messages"]
        shows = {"removed": before - after, "summary": {"noop": before == after, "aborted": False}}
        self.expect(done, shows)
        await self.expect_same_info(done, session, "info")
        self.messages[key] = [
            {key: row.get(key) for key in ("role", "text")} for row in done.rows("messages")
        ]


FAMILY = Family(
    "conversations",
    "Prompts, rewinds, corrections and side questions reach their own session, and leave what they say.",
    Conversations,
    methods="""prompt.submit prompt.btw prompt.background session.steer session.redirect session.interrupt
        llm.oneshot session.compress session.history session.usage session.context_breakdown""",
    needs=("prompt.submit",),
    opening=[
        StateStep(Conversations.start_session, "a"),
        StateStep(Conversations.start_session, "b"),
        StateStep(Conversations.say, "a", f"One {TEXT}"),
    ],
    steps=[
        StateStep(Conversations.say, "b", "Other."),
        StateStep(Conversations.say, "a", "Two."),
        StateStep(Conversations.rewind, "a", 1),
        StateStep(Conversations.rewind, "b", 0),
        StateStep(Conversations.say, "a", "Three."),
        StateStep(Conversations.compress, "a"),
        StateStep(Conversations.say, "b", "Unasked.", display_kind="hidden"),
        StateStep(Conversations.ask_aside, "a", "prompt.btw", "btw.complete", "By the way."),
        StateStep(Conversations.ask_aside, "b", "prompt.btw", "btw.complete", "Besides."),
        StateStep(Conversations.ask_aside, "a", "prompt.background", "background.complete", "Behind."),
        StateStep(Conversations.ask_aside, "b", "prompt.background", "background.complete", "Meanwhile."),
        StateStep(Conversations.ask_once, "Once."),
        StateStep(Conversations.correct, "a", "session.redirect", "redirected"),
        StateStep(Conversations.correct, "b", "session.redirect", "redirected"),
        # Last, since Hermes plays a steer that an interrupted turn has not taken as a turn of its own.
        StateStep(Conversations.correct, "a", "session.steer", "queued"),
        StateStep(Conversations.correct, "b", "session.steer", "queued"),
    ],
    in_own_profile=False,
)
