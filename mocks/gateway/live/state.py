"""The state of one Hermes process: its home, its clients and its live sessions."""

from datetime import UTC, datetime
from typing import Any

from ...core.clock import Timer
from ...core.environment import Environment
from ...script import Scripts
from ..home.profile import Home, Profile
from ..home.stored import StoredSession
from ..messages import event_frame
from .client import Client
from .password_login import PasswordLogin
from .replay import Replay
from .requests import Requests
from .session import Session

CLOSED_REPLAYS = 64
# Hermes watches its session store, so `sessions.changed` comes late and stands for many changes.
CHANGE_DELAY_SECONDS = 2


class GatewayState:
    """What method handlers read and change. A `token` opens its socket in place of the mock's tokens."""

    def __init__(self, env: Environment, scripts: Scripts, token: str | None) -> None:
        self.env: Environment = env
        self.scripts: Scripts = scripts
        self.token: str | None = token
        self.epoch: str = env.ids.hex()
        self.login: PasswordLogin | None = self.new_login()
        self.home: Home = Home()
        self.connections: dict[Client, None] = {}
        self.sessions: dict[str, Session] = {}  # by live id
        self.requests: Requests = Requests()
        self.closed_replays: dict[str, Replay] = {}
        self._by_stored_id: dict[str, Session] = {}
        self._change_timer: Timer | None = None

    def new_login(self) -> PasswordLogin | None:
        """A login that nobody has used, if the mock has one. A gateway with its own token has none."""
        credentials = None if self.token else self.env.settings.login
        return credentials and PasswordLogin(self.env, *credentials)

    def new_stored(self, profile: Profile, cwd: str = "", source: str = "") -> StoredSession:
        now = self.env.clock.now()
        stored_id = f"{datetime.fromtimestamp(now, UTC):%Y%m%d_%H%M%S}_{self.env.ids.hex(6)}"
        if stored_id in self._by_stored_id or stored_id in profile.sessions:
            return self.new_stored(profile, cwd, source)
        return StoredSession(stored_id, profile, now, cwd or profile.path, source or "tui", last_active=now)

    def open_session(self, stored: StoredSession, client: Client) -> Session:
        """Make a stored session live, with one client attached."""
        session = Session(self.env, self.home, self.requests, stored, self._forget)
        if session.id in self.sessions:
            return self.open_session(stored, client)
        self.sessions[session.id] = self._by_stored_id[stored.id] = session
        stored.profile.has_had_session = True
        session.attach(client)
        return session

    def session_of(self, stored_id: str) -> Session | None:
        """The live session that has a stored one open."""
        return self._by_stored_id.get(stored_id)

    def _forget(self, session: Session, reclaimed: bool) -> None:
        """Drop a closed session. Its events can still be replayed for a while."""
        if self.sessions.pop(session.id, None):
            del self._by_stored_id[session.stored.id]
            self.closed_replays[session.id] = session.replay
            if len(self.closed_replays) > CLOSED_REPLAYS:
                del self.closed_replays[next(iter(self.closed_replays))]
        if reclaimed:
            ids = {"session_id": session.id, "stored_session_id": session.stored.id}
            self.broadcast("session.reclaimed", ids | {"reason": "ws_orphan_reap"})

    def save(self, stored: StoredSession) -> None:
        stored.save()
        self.sessions_changed()

    def sessions_changed(self) -> None:
        def announce() -> None:
            self._change_timer = None
            self.broadcast("sessions.changed", {})

        self._change_timer = self._change_timer or self.env.clock.call_later(CHANGE_DELAY_SECONDS, announce)

    def broadcast(self, kind: str, payload: dict[str, Any]) -> None:
        """Send an event to every client, with no session and no `seq`."""
        event = {"type": kind, "session_id": "", "payload": payload}
        for connection in list(self.connections):
            connection.send(event_frame(event))
