"""Sessions: their titles, transcripts and visibility, in every list and lookup."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ....clients.gateway import RunSession
from ....engine.check import Unsupported
from ....safety.fields import dig
from ..under_test import require_websocket
from .family import REFUSED, TEXT, Family, Read, StateModel, StateStep, existing
from .imports import import_conversation
from .patterns import All, Is, Json, Rows, Whole, mentioning, of_length

_BEFORE_REAPING = 15  # seconds; after 20, Hermes closes any session that has no client


@dataclass
class SessionState:
    """What one session should be."""

    id: str
    live_id: str | None
    title: str
    messages: list[Json]
    source: str
    hidden: bool = False
    live_source: str = ""
    info: Json = field(default_factory=dict)
    seen: Json = field(default_factory=dict)
    reactions: dict[int, dict[str, str]] = field(default_factory=dict)  # by message, each author's emoji

    @property
    def ids(self) -> Json:
        return {"session_id": self.live_id}

    @property
    def row(self) -> Whole:
        fields = {"id": self.id, "title": self.title, "source": self.source}
        return Whole(
            fields | {"message_count": len(self.messages)}, self.seen, ("preview", "live_message_count")
        )

    def opened(self, *, omit: bool = False) -> Json:
        """What `session.resume` and `session.activate` show."""
        shown = {"message_count": len(self.messages), "messages": [] if omit else self.messages}
        return shown | {"session_key": self.id, "running": False, "messages_omitted": omit}


class Sessions(StateModel):
    """The sessions of one profile."""

    async def open(self) -> None:
        self.sessions: dict[str, SessionState] = {}  # the oldest first
        self.freed_titles: list[str] = []
        self.is_ordered = True  # a branch and an undo leave the time of the last activity open

    def reads(self) -> Iterator[Read]:
        everything = [*reversed(self.sessions.values())]
        visible = [session for session in everything if not session.hidden]
        live = [session for session in everything if session.live_id]
        yield Read("session.list", {}, {"sessions": self._listed(visible)})
        yield Read("session.list", {"include_hidden": False}, {"sessions": self._listed(visible)})
        yield Read("session.list", {"include_hidden": True}, {"sessions": self._listed(everything)})
        for limit in range(1, len(everything)):
            first = Is("the newest", lambda rows, n=limit: self._is_start_of(rows, everything[:n]))
            shows = {"sessions": All(of_length(limit), first)}
            yield Read("session.list", {"limit": limit, "include_hidden": True}, shows)
        for session in everything:
            yield Read("session.list", {"title": session.title}, {"sessions": [session.row]})
        for title in self.freed_titles[-1:]:
            yield Read("session.list", {"title": title}, {"sessions": []})
        latest = Is("the newest that is not hidden", lambda result: self._is_latest(result, visible))
        yield Read("session.most_recent", {}, latest)
        current = {"current_session_id": live[0].live_id} if live else {}
        yield Read("session.active_list", current, {"sessions": self._active(live)})
        for session in live:
            history = {"count": len(session.messages), "messages": session.messages}
            yield Read("session.history", session.ids, history)
            yield Read("session.title", session.ids, {"title": session.title, "session_key": session.id})
            yield Read("session.status", session.ids, {"output": mentioning(session.id, session.title)})
        counts = {"sessions": len(everything), "messages": sum(len(each.messages) for each in everything)}
        if self.profile and everything == visible:
            yield Read("insights.get", {"days": 2}, {"days": 2} | counts)

    def _listed(self, sessions: list[SessionState]) -> Rows:
        return self.rows("id", {session.id: session.row for session in sessions}, ordered=self.is_ordered)

    def _active(self, live: list[SessionState]) -> Rows:
        """Live sessions are listed whatever their profile, so the neighbour's may be among them."""
        rows = {
            session.live_id: {
                "session_key": session.id,
                "title": session.title,
                "message_count": len(session.messages),
                "current": session is live[0],
            }
            for session in live
        }
        return Rows("id", rows, [self.name])

    def _is_start_of(self, rows: Any, newest: list[SessionState]) -> bool:
        """Whether the run's sessions among the rows are its newest. A user's may be newer still."""
        ours = [row.get("id") for row in rows or () if self.stem in str(row)]
        return not self.is_ordered or ours == [session.id for session in newest[: len(ours)]]

    def _is_latest(self, result: Any, visible: list[SessionState]) -> bool:
        if self.stem not in str(result):
            return not visible or (self.profile is None and bool(result.get("session_id")))
        found = result.get("session_id"), result.get("title")
        return found in [(each.id, each.title) for each in (visible[:1] if self.is_ordered else visible)]

    async def create(self, key: str, turns: int, **params: Any) -> None:
        said = [(role, f"{role} {turn} {TEXT}") for turn in range(turns) for role in ("user", "assistant")]
        messages = [{"role": role, "text": text} for role, text in said]
        seed = [{"role": role, "content": text} for role, text in said]
        source = f"{self.name}-{key}"
        session, made = await self.new_session(messages=seed, source=source, **params)
        self.expect(made, {"message_count": len(messages), "messages": messages, "info": {"lazy": True}})
        hidden = params.get("hidden", False)
        self.sessions[key] = SessionState(
            session.stored_id, session.id, session.title, messages, source, hidden
        )

    async def rename(self, key: str) -> None:
        session = existing(self.sessions, key)
        title = f"{self.name}-{key}-{len(self.freed_titles)} {TEXT}"
        await self.write("session.title", session.ids | {"title": title}, {"title": title, "pending": False})
        self.freed_titles.append(session.title)
        session.title = title

    async def rename_and_hear(self, key: str) -> None:
        session = existing(self.sessions, key)
        await self.wait_for_agent(RunSession(str(session.live_id), session.id, session.title))
        await self.rename(key)
        await self.expect_event("session.info", str(session.live_id), {"title": session.title})
        if self.profile is None and self.target.state.gateway_url:
            await self.expect_event("sessions.changed", "", {})

    async def take_title(self, key: str, holder: str) -> None:
        title = existing(self.sessions, holder).title
        await self.write("session.title", existing(self.sessions, key).ids | {"title": title}, REFUSED)

    async def hide(self, key: str, *, hidden: bool) -> None:
        session = existing(self.sessions, key)
        ids = {"session_id": session.live_id or session.id}
        await self.write(
            "session.set_hidden", ids | {"hidden": hidden}, {"hidden": hidden, "session_key": session.id}
        )
        session.hidden = hidden

    async def react(self, key: str, role: str, emoji: str | None, author: str = "user") -> None:
        session = existing(self.sessions, key)
        index = max(index for index, message in enumerate(session.messages) if message["role"] == role)
        reactions = session.reactions.setdefault(index, {})
        if reactions.pop(author, None) != emoji and emoji:  # the same one again takes it away
            reactions[author] = emoji
        rows = Rows("author", {who: {"emoji": which} for who, which in reactions.items()}, ["emoji"])
        params = session.ids | {"newest_role": role, "emoji": emoji, "author": author}
        row_id = (await self.write("message.react", params, {"reactions": rows}))["row_id"]
        shown = (
            {"reactions": rows}
            if reactions
            else Is("without reactions", lambda kept: not dig(kept, "reactions"))
        )
        messages = [{}] * len(session.messages)
        messages[index] = {"row_id": row_id, "display_metadata": shown}
        self.expect(await self.call("session.history", session.ids), {"messages": messages})
        by_id = session.ids | {"row_id": row_id, "emoji": None, "author": "agent"}
        if "agent" not in reactions:  # so this changes nothing
            await self.write("message.react", by_id, {"row_id": row_id, "reactions": rows})

    async def disconnect(self, key: str | None = None) -> None:
        """Resume a closed session, or create one, on a connection that then ends."""
        require_websocket(self.target)
        if self.client is None:
            raise Unsupported("the relay does not open")
        method, params = "session.create", {"title": self.target.name("passing")}
        if key:
            method, params = "session.resume", {"session_id": existing(self.sessions, key).id}
        async with self.gateway.connect() as other:
            opened = (await other.call(method, params | {"close_on_disconnect": True})).need()
        if made := opened.created:
            self.undo.push_async_callback(self.remove, *made)
        await self.target.poll(
            lambda: self.call("session.active_list", {}),
            lambda listed: all(row.get("id") != opened["session_id"] for row in listed.rows("sessions")),
            f"close_on_disconnect of {method} to close the session with its connection",
            seconds=min(self.target.timeout, _BEFORE_REAPING),
        )

    async def activate(self, key: str, **params: bool) -> None:
        session = existing(self.sessions, key)
        shows = session.ids | session.opened(omit=params.get("omit_messages", False))
        await self.write("session.activate", session.ids | params, shows)

    async def branch(self, key: str, parent_key: str, count: int) -> None:
        parent, title = existing(self.sessions, parent_key), f"{self.name}-{key}"
        messages = parent.messages[:count]
        shows = {"title": title, "parent": parent.id, "message_count": count, "messages": messages}
        made = await self.write("session.branch", parent.ids | {"name": title, "count": count}, shows)
        source = parent.live_source or parent.source
        child = SessionState(made["stored_session_id"], made["session_id"], title, messages, source)
        opened = RunSession(made["session_id"], child.id, title)
        self.remove_with_model(opened)
        await self.expect_same_info(made, opened, "info")
        self.sessions[key], self.is_ordered = child, False

    async def undo_turn(self, key: str) -> None:
        session = existing(self.sessions, key)
        await self.write("session.undo", session.ids, {"removed": len(session.messages[-2:])})
        session.messages, self.is_ordered = session.messages[:-2], False

    async def close(self, key: str) -> None:
        session = existing(self.sessions, key)
        await self.write("session.close", session.ids, {"closed": True})
        await self.write("session.close", session.ids, {"closed": False})
        session.live_id = None

    async def move(self, key: str, folder: str) -> None:
        session = existing(self.sessions, key)
        await self.write(
            "session.workspace.move", {"session_key": session.id, "cwd": folder}, {"cwd": folder}
        )
        session.info = {"cwd": folder}

    async def resume_elsewhere(self, key: str) -> None:
        """A session takes the source of the client that resumes it, and hands it on to its branches."""
        session = existing(self.sessions, key)
        session.live_source = f"{session.source}-again"
        await self.resume(key, source=session.live_source)

    async def resume(self, key: str, **params: Any) -> None:
        session = existing(self.sessions, key)
        shows = session.opened(omit=params.get("omit_messages", False)) | {"resumed": session.id}
        shows |= (session.ids if session.live_id else {}) | {"info": session.info}
        answer = await self.write("session.resume", {"session_id": session.id} | params, shows)
        if session.live_id:
            await self.expect_same_info(
                answer, RunSession(session.live_id, session.id, session.title), "info"
            )
        session.live_id = answer["session_id"]
        self.remove_with_model(RunSession(answer["session_id"], session.id, session.title))

    async def delete(self, key: str) -> None:
        session = existing(self.sessions, key)
        await self.write("session.delete", {"session_id": session.id}, {"deleted": session.id})
        await self.write("session.delete", {"session_id": session.id}, REFUSED)
        self.freed_titles.append(self.sessions.pop(key).title)


IN_DEFAULT_PROFILE = Family(
    "sessions",
    "A session's title, transcript and visibility read back in every list, within its filter and limit.",
    Sessions,
    methods="""session.create session.title session.set_hidden session.activate session.branch session.undo
        session.close session.resume session.delete session.list session.most_recent session.active_list
        session.history session.status message.react""",
    needs=("session.create",),
    opening=[StateStep(Sessions.create, "a", 3), StateStep(Sessions.create, "b", 1, hidden=True)],
    steps=[
        StateStep(Sessions.hide, "b", hidden=False),
        StateStep(Sessions.hide, "a", hidden=True),
        StateStep(Sessions.hide, "a", hidden=False),
        StateStep(Sessions.rename_and_hear, "a"),
        StateStep(Sessions.take_title, "b", "a"),
        StateStep(Sessions.activate, "a"),
        StateStep(Sessions.activate, "b", omit_messages=True),
        StateStep(Sessions.resume, "a", omit_messages=True),
        StateStep(Sessions.branch, "c", "a", 4),
        StateStep(Sessions.undo_turn, "a"),
        StateStep(Sessions.react, "b", "user", "👍"),
        StateStep(Sessions.react, "b", "user", "🎉", "agent"),
        StateStep(Sessions.react, "c", "assistant", "👀"),
        StateStep(Sessions.react, "c", "assistant", None),
        StateStep(Sessions.close, "c"),
        StateStep(Sessions.hide, "c", hidden=True),
        StateStep(Sessions.resume, "c"),
        StateStep(Sessions.close, "b"),
        StateStep(Sessions.disconnect, "b"),
        StateStep(Sessions.disconnect),
        StateStep(Sessions.delete, "b"),
    ],
    in_own_profile=False,
)
IN_OWN_PROFILE = replace(
    IN_DEFAULT_PROFILE,
    name="profile-sessions",
    title="A profile's sessions are found, changed and deleted in that profile, and show in no other.",
    opening=[StateStep(Sessions.create, "a", 1)],
    steps=[
        StateStep(Sessions.rename, "a"),
        StateStep(Sessions.close, "a"),
        StateStep(Sessions.hide, "a", hidden=True),
        StateStep(Sessions.hide, "a", hidden=False),
        StateStep(Sessions.move, "a", "/usr/lib"),
        StateStep(Sessions.resume_elsewhere, "a"),
        StateStep(Sessions.branch, "b", "a", 2),
        StateStep(Sessions.close, "b"),
        StateStep(Sessions.delete, "b"),
        StateStep(Sessions.close, "a"),
        StateStep(Sessions.delete, "a"),
        StateStep(import_conversation),
    ],
    methods="""session.create session.set_hidden session.resume session.delete session.list
        session.most_recent insights.get""",
    in_own_profile=True,
    relayed="never",
)
