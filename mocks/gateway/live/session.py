"""A live session: its clients, its events, and the turn that it runs."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from ...core.clock import Timer
from ...core.environment import Environment
from ...core.registry import rule
from ...script import tokens
from ..home.mcp_client import server_states, session_tools
from ..home.profile import Home, Profile
from ..home.stored import StoredSession
from ..messages import Frame, RpcError, event_frame
from .client import Client
from .replay import Replay
from .requests import Requests
from .turn import Turn

CONTEXT_LENGTH = 131_072
SYSTEM_TOKENS = 1600  # what the system prompt and the tools take of it
SECONDS_PER_CALL = 1.0  # the latency that usage reports, whatever a script takes
NO_PROVIDER = "agent init failed: no inference provider is configured"
BUILD_SECONDS = 0.1  # of real time, whatever the clock of the mock does
SAMPLING_COUNTS = ("requests", "errors", "tokens_used", "tool_use_count")  # of model calls by an MCP server
ORPHAN_GRACE = 20
# How long a turn may go without an event before it stops keeping an orphan alive.
ORPHAN_STALE = 600


def context_fields(used: int, *, estimated: bool) -> dict[str, Any]:
    """The fields from which a client draws its context meter."""
    return {
        "context_used": used,
        "context_max": CONTEXT_LENGTH,
        "context_percent": min(100, round(100 * used / CONTEXT_LENGTH)),
        "context_source": "local_estimate" if estimated else "provider_usage",
        "context_estimated": estimated,
    }


@rule
def emit_event(session: Session, kind: str, payload: dict[str, Any] | None) -> None:
    """Number an event, keep it for replay, and send it to the attached clients."""
    event: dict[str, Any] = {"type": kind, "session_id": session.id}
    if payload is not None:
        event["payload"] = payload
    session.replay.record(event)
    session.send(event_frame(event))


@rule
def attach_client(session: Session, client: Client) -> None:
    """Give the client the session's events, beside those attached before it."""
    session.clients[client] = None
    client.close_listeners[session.detach] = None


@rule
def orphan_grace(session: Session) -> float:
    """Seconds that a session outlives its last client; 0 is for ever."""
    return session.home.default.seconds("dashboard.ws_orphan_reap_grace_s", ORPHAN_GRACE)


class Session:
    """An open conversation. `id` is the live id, which dies with this object; `stored.id` lasts."""

    def __init__(
        self,
        env: Environment,
        home: Home,
        requests: Requests,
        stored: StoredSession,
        on_close: Callable[[Session, bool], None],
    ) -> None:
        self.env: Environment = env
        self.home: Home = home
        self.requests: Requests = requests  # of the whole gateway
        self.id: str = self.env.ids.hex(8)
        self.stored: StoredSession = stored
        self.profile: Profile = stored.profile
        self.started_at: float = self.env.clock.now()
        self.last_active: float = self.started_at
        # Overrides of the profile: model, provider, reasoning_effort, fast, yolo, personality.
        self.settings: dict[str, Any] = {}
        self.source: str = stored.source  # of the client that opened it
        self.has_agent: bool = True  # not if it was resumed with `lazy`, until a call needs one
        self.close_on_disconnect: bool = False
        self.clients: dict[Client, None] = {}
        self.replay: Replay = Replay()
        self.turn: Turn | None = None
        self.failed_turn: Turn | None = None
        self.queued: str | None = None
        self.steers: list[str] = []
        self.approved: set[str] = set()
        self.spent: dict[str, int] = {"input": 0, "output": 0, "calls": 0, "compressions": 0}
        self.context_used: int = 0  # by the latest model call
        self.images: list[str] = []  # attached to the next prompt
        self.closed: bool = False
        self._on_close = on_close
        self._reaper: Timer | None = None
        self._building: asyncio.Handle | None = None

    @property
    def running(self) -> bool:
        return self.turn is not None

    @property
    def model(self) -> str:
        return str(self.settings.get("model") or self.profile.model)

    @property
    def provider(self) -> str:
        return str(self.settings.get("provider") or self.profile.provider)

    @property
    def fast(self) -> bool:
        return bool(self.settings.get("fast", self.profile.is_fast))

    @property
    def yolo(self) -> bool:
        """Whether commands run without approval."""
        return bool(self.settings.get("yolo") or self.home.yolo) or self.profile.approval_mode == "off"

    @property
    def status(self) -> str:
        if self.turn is None:
            return "idle"
        return "waiting" if self.requests.of(self) else "working"

    def require_idle(self) -> None:
        if self.running:
            raise RpcError(4009, "session busy: interrupt its turn first")

    def emit(self, kind: str, payload: dict[str, Any] | None = None) -> None:
        self.finish_building()
        if not self.closed:
            self.last_active = self.env.clock.now()
            emit_event(self, kind, payload)

    def send(self, frame: Frame) -> None:
        for client in list(self.clients):
            client.send(frame)

    def announce(self) -> None:
        self.emit("session.info", self.info())

    def build_agent(self, *, remote: bool) -> None:
        """Hermes builds a new session's agent after it has replied, and then says so.

        A `remote` client gets a moment to read the reply, or it could take the lazy info for the later one.
        """
        loop = asyncio.get_running_loop()
        self._building = (
            loop.call_later(BUILD_SECONDS, self.finish_building)
            if remote
            else loop.call_soon(self.finish_building)
        )

    def finish_building(self) -> None:
        """Announce the agent at once, if that is still to come."""
        if self._building:
            self._building.cancel()
            self._building = None
            if self.model:
                self.announce()
            else:
                self.emit("error", {"message": NO_PROVIDER})

    def reset_agent(self) -> None:
        """A new agent has spent nothing."""
        self.has_agent, self.spent, self.context_used = True, dict.fromkeys(self.spent, 0), 0

    def queue(self, text: str) -> None:
        """Keep a prompt for the next turn. Queued prompts merge."""
        self.queued = "\n\n".join(filter(None, [self.queued, text]))

    def steer(self, text: str) -> None:
        """Add a message after the tool that runs, or else as the next turn."""
        if self.turn:
            self.turn.note_correction(text)
        self.steers.append(text)

    def redirect(self, text: str) -> None:
        """Drop the model call in progress and make it again. A running tool is left to finish."""
        if self.turn is None or self.turn.interrupted:
            self.queue(text)
        elif self.turn.in_tools:
            self.steer(text)
        else:
            self.turn.redirect(text)

    def interrupt(self) -> None:
        """Stop the running turn, and drop whatever was to follow it."""
        self.queued = None
        self.steers.clear()
        self.requests.cancel_all(self, "interrupted")
        if self.turn:
            self.turn.interrupt()

    def attach(self, client: Client) -> None:
        if client.close_code is None:
            attach_client(self, client)
        self._schedule_reaping()

    def detach(self, client: Client) -> None:
        self.clients.pop(client, None)
        client.close_listeners.pop(self.detach, None)
        self._schedule_reaping()

    def close(self, *, reclaimed: bool = False) -> None:
        """End the live session; `reclaimed` if that is for lack of clients. What was stored stays."""
        self.closed = True
        self.interrupt()
        for client in list(self.clients):
            self.detach(client)
        self._schedule_reaping()
        self._on_close(self, reclaimed)

    def _schedule_reaping(self) -> None:
        if self._reaper:
            self._reaper.cancel()
            self._reaper = None
        if self.clients or self.closed:
            return
        if self.close_on_disconnect:
            self.close()
        elif (grace := orphan_grace(self)) > 0:
            self._reaper = self.env.clock.call_later(grace, self._reap)

    def _reap(self) -> None:
        if self.running and self.env.clock.now() - self.last_active < ORPHAN_STALE:
            self._schedule_reaping()
        else:
            self.close(reclaimed=True)

    def usage(self) -> dict[str, Any]:
        read, written = self.spent["input"], self.spent["output"]
        totals = {"prompt": read, "completion": written, "reasoning": 0, "total": read + written}
        usage = {"model": self.model, **self.spent, **totals, "active_subagents": 0}
        if calls := self.spent["calls"]:
            usage |= context_fields(self.context_used, estimated=False) | {"avg_latency_s": SECONDS_PER_CALL}
            usage["avg_tps"] = round(written / calls / SECONDS_PER_CALL, 1)
        return usage

    def count_call(self, said: str) -> None:
        """Add a model call to the usage."""
        self.context_used = SYSTEM_TOKENS + self.stored.tokens
        self.spent["calls"] += 1
        for kind, count in (("input", self.context_used), ("output", tokens(said))):
            self.spent[kind] += count
            self.stored.spent[kind] += count

    def lazy_info(self) -> dict[str, Any]:
        """What Hermes can say of a session before its agent is built."""
        return {
            "model": self.model,
            **({"provider": self.provider} if self.settings.keys() >= {"model", "provider"} else {}),
            "tools": {},
            "skills": {},
            "cwd": self.stored.cwd,
            "branch": "",
            "project": None,
            "lazy": True,
            "desktop_contract": int(self.env.personality.versions["desktop_contract"]),
            "profile_name": self.profile.name,
        }

    def info(self) -> dict[str, Any]:
        if not self.has_agent:
            return self.lazy_info()
        settings, config = self.settings, self.profile.config
        effort = str(settings.get("reasoning_effort") or config.get("agent.reasoning_effort", ""))
        info = self.lazy_info() | {
            "provider": self.provider,
            "reasoning_effort": effort,
            "reasoning_effort_wire": "" if effort == "none" else effort,
            "service_tier": "priority" if self.fast else "",
            "fast": self.fast,
            "yolo": self.yolo,
            "approval_mode": self.profile.approval_mode,
            "tools": session_tools(self.profile),
            "terminal_backend": "local",
            "personality": str(settings.get("personality", config.get("display.personality", "")) or ""),
            "running": self.running,
            "turn_started_at": turn.started_at if (turn := self.turn or self.failed_turn) else None,
            "title": self.stored.title,
            "stored_session_id": self.stored.id,
            "version": self.env.personality.versions["hermes"],
            "release_date": self.env.personality.versions["release_date"],
            "update_behind": None,
            "update_command": "hermes update",
            "usage": self.usage(),
            "mcp_servers": [
                row | ({"sampling": dict.fromkeys(SAMPLING_COUNTS, 0)} if row["connected"] else {})
                for row in server_states(self.profile)
            ],
            "system_prompt": self.profile.soul,
        }
        del info["lazy"]
        return info
