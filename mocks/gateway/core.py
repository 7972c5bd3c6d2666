"""One gateway: the state of one Hermes process, and what a test can do to it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...contracts import InputError, sample
from ..script import Scripts, check_event
from .call import Frame
from .connection import RESTARTING, Connection, LocalConnection
from .home import Home, Profile
from .replay import MAX_EVENTS, Replay
from .requests import Requests
from .session import Session
from .stored import StoredSession

if TYPE_CHECKING:
    from ..core.clock import Timer
    from ..core.environment import Environment
    from .dashboard import Dashboard

CLOSED_REPLAYS = 64
# Hermes watches its session store, so `sessions.changed` comes late and stands for many changes.
WATCH_SECONDS = 2


class Gateway:
    """With a `token`, only that opens its socket; without, the mock's own tokens do."""

    def __init__(self, env: Environment, token: str | None = None, *, scripts: Scripts | None = None) -> None:
        self.scripts: Scripts = scripts or env.model.scripts
        self.env: Environment = env
        self.token: str | None = token
        self.on_overflow: Callable[[str], None] = lambda live_id: None
        self.epoch: str = env.ids.hex()
        self.home: Home = Home()
        self.connections: dict[Connection, None] = {}
        self.sessions: dict[str, Session] = {}  # by live id
        self.requests: Requests = Requests()
        self.closed_replays: dict[str, Replay] = {}
        self._by_stored_id: dict[str, Session] = {}
        self._watch: Timer | None = None

    @cached_property
    def dashboard(self) -> Dashboard:
        from .dashboard import Dashboard

        return Dashboard(self)

    def connect(
        self,
        on_frame: Callable[[Frame], None] | None = None,
        on_close: Callable[[int], None] | None = None,
    ) -> LocalConnection:
        """Open a connection in this process. It needs no token."""
        connection = LocalConnection(self, on_frame, on_close)
        connection.open()
        return connection

    def new_stored(self, profile: Profile, cwd: str = "", source: str = "") -> StoredSession:
        now = self.env.clock.now()
        stored_id = f"{datetime.fromtimestamp(now, UTC):%Y%m%d_%H%M%S}_{self.env.ids.hex(6)}"
        if stored_id in self._by_stored_id or stored_id in profile.sessions:
            return self.new_stored(profile, cwd, source)
        return StoredSession(stored_id, profile, now, cwd or profile.path, source or "tui", last_active=now)

    def open_session(self, stored: StoredSession, client: Connection) -> Session:
        session = Session(self, stored)
        while session.id in self.sessions:
            session = Session(self, stored)
        self.sessions[session.id] = self._by_stored_id[stored.id] = session
        stored.profile.has_had_session = True
        session.attach(client)
        return session

    def session_of(self, stored_id: str) -> Session | None:
        """The live session that has a stored one open."""
        return self._by_stored_id.get(stored_id)

    def forget(self, session: Session) -> None:
        """Take a closed session off the books. Its events can still be replayed for a while."""
        if self.sessions.pop(session.id, None):
            del self._by_stored_id[session.stored.id]
            self.closed_replays[session.id] = session.replay
            if len(self.closed_replays) > CLOSED_REPLAYS:
                del self.closed_replays[next(iter(self.closed_replays))]

    def save(self, stored: StoredSession) -> None:
        stored.save()
        self.sessions_changed()

    def sessions_changed(self) -> None:
        def notice() -> None:
            self._watch = None
            self.broadcast("sessions.changed", {})

        self._watch = self._watch or self.env.clock.call_later(WATCH_SECONDS, notice)

    def broadcast(self, kind: str, payload: dict[str, Any]) -> None:
        """A global event: for every client, with no session and no `seq`."""
        event = {"type": kind, "session_id": "", "payload": payload}
        for connection in list(self.connections):
            connection.send({"jsonrpc": "2.0", "method": "event", "params": event})

    def emit(self, kind: str, payload: dict[str, Any] | None = None, session_id: str | None = None) -> None:
        """Send any event of the catalog, in a session or to everyone. No payload: a generated one."""
        check_event(self.env.contracts, kind, payload, "emit")
        if payload is None:
            payload = sample(self.env.contracts.notifications[kind], self.env.settings.seed)
        if session_id:
            self.live_session(session_id).emit(kind, payload)
        else:
            self.broadcast(kind, payload or {})

    def overflow_replay(self, session_id: str) -> None:
        """Lose a session's events so far: spinner events fill its replay."""
        session = self.live_session(session_id)
        self.on_overflow(session.id)
        for _ in range(MAX_EVENTS + 1):
            session.emit("thinking.delta", {"text": ""})

    def drop_connections(self, code: int = RESTARTING) -> None:
        """Close every connection. Sessions live on for their grace period."""
        for connection in list(self.connections):
            connection.close(code)

    def restart(self) -> None:
        """A new process: a new epoch, no connections and no live sessions. What was stored stays."""
        for session in list(self.sessions.values()):
            session.close()
        self.closed_replays.clear()
        self.dashboard.forget_logins()
        self.epoch = self.env.ids.hex()
        self.drop_connections()

    def live_session(self, session_id: str) -> Session:
        session = self.sessions.get(session_id) or self.session_of(session_id)
        if session is None:
            raise InputError(f"no live session has the id {session_id!r}")
        return session
