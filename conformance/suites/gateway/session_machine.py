"""A model of a gateway's sessions, for Hypothesis. Importing this module imports Hypothesis."""

from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from ...clients.gateway import GatewayClient
from ...clients.rpc_response import RpcResponse
from ...generation.worker import Machine, blocking, step

MAX_SESSIONS = 3
WHICH = st.integers(0, MAX_SESSIONS - 1)
WORDS = st.text(st.characters(categories=("L", "N")), min_size=1, max_size=8)
TURNS = st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=3)


@dataclass
class ExpectedSession:
    """What one session should be."""

    stored_id: str
    live_id: str  # the latest that it has had
    title: str
    messages: list[tuple[str, str]]  # role and text
    is_live: bool = True
    is_deleted: bool = False


def _messages(answer: RpcResponse) -> list[tuple[object, object]]:
    return [(row.get("role"), row.get("text")) for row in answer.rows("messages")]


class SessionMachine(Machine):
    """Acts on any session at each step, so it also shows what is refused in the wrong state."""

    def __init__(self, gateway: GatewayClient) -> None:
        super().__init__()
        self.gateway = gateway
        self.sessions: list[ExpectedSession] = []

    def pick(self, which: int) -> ExpectedSession:
        return self.sessions[which % len(self.sessions)]

    async def on_live(self, session: ExpectedSession, method: str, **params: object) -> RpcResponse | None:
        """Call with the live id. The result, if the session is live; otherwise it must be refused."""
        answer = await self.gateway.call(method, {"session_id": session.live_id} | params)
        if session.is_live:
            return answer.expect_ok()
        answer.expect_refusal("a closed session")
        return None

    @initialize(turns=TURNS)
    @step
    async def create(self, turns: list[tuple[str, str]]) -> None:
        messages = [pair for asked, said in turns for pair in (("user", asked), ("assistant", said))]
        seed = [{"role": role, "content": text} for role, text in messages]
        made = await self.gateway.create_session(messages=seed)
        self.sessions.append(ExpectedSession(made.stored_id, made.id, made.title, messages))

    @rule(which=WHICH, word=WORDS)
    @step
    async def rename(self, which: int, word: str) -> None:
        session, title = self.pick(which), f"{self.gateway.target.name('title')} {word}"
        if await self.on_live(session, "session.title", title=title):
            session.title = title

    @rule(which=WHICH)
    @step
    async def undo(self, which: int) -> None:
        session = self.pick(which)
        if answer := await self.on_live(session, "session.undo"):
            removed = min(len(session.messages), 2)
            answer.require(answer["removed"] == removed, f"{removed} messages removed", "another number")
            del session.messages[-2:]

    @precondition(lambda self: len(self.sessions) < MAX_SESSIONS)
    @rule(which=WHICH)
    @step
    async def branch(self, which: int) -> None:
        parent, title = self.pick(which), self.gateway.target.name("branch")
        if parent.messages and (answer := await self.on_live(parent, "session.branch", name=title)):
            child = ExpectedSession(
                answer["stored_session_id"], answer["session_id"], title, [*parent.messages]
            )
            is_new = child.stored_id != parent.stored_id and child.live_id != parent.live_id
            answer.require(is_new, "new ids for a branch", "its parent's")
            self.sessions.append(child)

    @rule(which=WHICH)
    @step
    async def close_session(self, which: int) -> None:
        session = self.pick(which)
        answer = (await self.gateway.call("session.close", {"session_id": session.live_id})).expect_ok()
        was_live, session.is_live = session.is_live, False
        answer.require(answer["closed"] is was_live, f"closed: {was_live}".lower(), "the opposite")

    @rule(which=WHICH)
    @step
    async def resume(self, which: int) -> None:
        session = self.pick(which)
        answer = await self.gateway.call("session.resume", {"session_id": session.stored_id})
        if session.is_deleted:
            answer.expect_refusal("a deleted session")
        else:
            session.live_id, session.is_live = answer.expect_ok()["session_id"], True

    @rule(which=WHICH)
    @step
    async def delete(self, which: int) -> None:
        session = self.pick(which)
        await self.gateway.call("session.close", {"session_id": session.live_id})
        answer = await self.gateway.call("session.delete", {"session_id": session.stored_id})
        if session.is_deleted:
            answer.expect_refusal("a session that is already deleted")
        else:
            answer.expect_ok()
        session.is_live, session.is_deleted = False, True

    @invariant()
    @blocking
    async def sessions_are_as_expected(self) -> None:
        active = (await self.gateway.call("session.active_list")).need()
        live_ids = [row.get("id") for row in active.rows("sessions")]
        for session in self.sessions:
            is_listed = session.live_id in live_ids
            active.require(is_listed == session.is_live, "exactly the live sessions", "another set")
            stored = (await self.gateway.call("session.list", {"title": session.title})).need()
            is_stored = session.stored_id in [row.get("id") for row in stored.rows("sessions")]
            expected = "no deleted session" if session.is_deleted else "a session under its latest title"
            stored.require(is_stored != session.is_deleted, expected, "listed" if is_stored else "not listed")
            if history := await self.on_live(session, "session.history"):
                observed = f"{len(_messages(history))} messages that differ"
                history.require(_messages(history) == session.messages, "the messages so far", observed)

    async def close(self) -> None:
        for session in reversed(self.sessions):
            await self.gateway.discard(session.stored_id)
