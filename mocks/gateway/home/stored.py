"""Stored sessions: the conversations that a profile keeps when no client has them open."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ...script import tokens
from ..messages import RpcError
from .profile import Profile

Row = dict[str, Any]
MAX_TITLE = 100
BOT_CHAT = "Bot Chat"  # the title of the one chat in which a profile hears from other agents
ROLES = ("user", "assistant", "system")  # of the messages that a session can start with


class ToolRow(dict[str, Any]):
    """A tool's message. Only the dashboard shows its attributes."""

    row_id: int = 0
    timestamp: float = 0.0
    call_id: str = ""
    result: Any = ""


@dataclass
class Index:
    """What a profile's stored sessions share."""

    rows: int = 0
    titles: dict[str, StoredSession] = field(default_factory=dict)
    namesakes: Counter[str] = field(default_factory=Counter)


@dataclass(eq=False)
class StoredSession:
    """One conversation. It is listed only once it is saved, at its first prompt or title."""

    id: str
    profile: Profile
    started_at: float
    cwd: str
    source: str = "tui"
    title: str = ""
    hidden: bool = False
    archived: bool = False
    last_active: float = 0.0
    parent_id: str | None = None  # of the session that it branched from
    spent: Counter[str] = field(default_factory=Counter)  # "input" and "output" tokens
    goal: dict[str, Any] | None = None
    messages: list[Row] = field(default_factory=list)

    @property
    def saved(self) -> bool:
        return self.id in self.profile.sessions

    @property
    def transcript(self) -> list[Row]:
        """The messages that a client sees: not hidden ones, nor tool calls that came without text."""
        return [
            row
            for row in self.messages
            if row.get("display_kind") != "hidden"
            and (row["role"] == "tool" or row["text"].strip() or "reasoning" in row)
        ]

    @property
    def tokens(self) -> int:
        """Roughly how much of the model's context the conversation fills."""
        return sum(tokens(row.get("text", "")) for row in self.messages)

    @property
    def user_turns(self) -> list[int]:
        """Where each turn starts in `messages`."""
        return [
            index
            for index, row in enumerate(self.messages)
            if row["role"] == "user" and row.get("display_kind") != "steer"
        ]

    def add(self, role: str, text: str, now: float, **fields: Any) -> None:
        index = self.profile.part(Index)
        index.rows += 1
        self.last_active = now
        row = fields if role == "tool" else {"text": text, "timestamp": now, "row_id": index.rows, **fields}
        self.messages.append({"role": role, **row})

    def seed(self, messages: Any) -> None:
        """Add the messages that a session starts with, skipping what Hermes skips."""
        for message in messages if isinstance(messages, list) else ():
            if isinstance(message, dict) and message.get("role") in ROLES:
                text = message.get("content") or message.get("text")
                hidden = {"display_kind": "hidden"} if message.get("display_kind") == "hidden" else {}
                if isinstance(text, str) and text.strip():
                    self.add(message["role"], text, self.started_at, **hidden)

    def add_tool(self, now: float, call_id: str, result: Any, **fields: Any) -> None:
        self.add("tool", "", now, **fields)
        row = self.messages[-1] = ToolRow(self.messages[-1])
        row.row_id, row.timestamp, row.call_id, row.result = (
            self.profile.part(Index).rows,
            now,
            call_id,
            result,
        )

    def save(self) -> None:
        self.profile.sessions[self.id] = self
        if self.title:
            self.rename(self.free_title(self.title))

    def delete(self) -> None:
        del self.profile.sessions[self.id]
        self._release_title()

    def rename(self, title: str) -> None:
        """Titles are unique within a profile."""
        titles = self.profile.part(Index).titles
        if (holder := titles.get(title, self)) is not self:
            raise RpcError(4022, f"Title '{title}' is already in use by session {holder.id}")
        self._release_title()
        self.title = title
        titles[title] = self

    def free_title(self, wanted: str) -> str:
        """`wanted`, or `wanted #2` and so on if another session has it."""
        index = self.profile.part(Index)
        title = wanted
        stem, _, number = wanted.rpartition(" #")
        stem = stem if stem and number.isdigit() else wanted
        while index.titles.get(title, self) is not self:
            index.namesakes[stem] += 1
            title = f"{stem} #{index.namesakes[stem] + 1}"
        return title

    def summary(self) -> dict[str, Any]:
        """A row of `session.list`."""
        preview = ""
        for row in self.messages:
            if row["role"] == "user":
                preview = row["text"][:60]
                break
        return {
            "id": self.id,
            "title": self.title,
            "preview": preview,
            "started_at": self.started_at,
            "message_count": len(self.messages),
            "source": self.source,
        }

    def activity(self) -> dict[str, Any]:
        """How profiles and projects list it."""
        times = {"started_at": self.started_at, "last_active": self.last_active}
        last = next((row["text"] for row in reversed(self.messages) if row.get("text")), "")
        named = {"id": self.id, "title": self.title, "preview": " ".join(last[:1000].split())[:160]}
        return {**named, **times, "message_count": len(self.messages)}

    def _release_title(self) -> None:
        titles = self.profile.part(Index).titles
        if titles.get(self.title) is self:
            del titles[self.title]


def by_title(profile: Profile, title: str) -> StoredSession | None:
    """Find the profile's stored session that has this title."""
    return profile.part(Index).titles.get(title)
