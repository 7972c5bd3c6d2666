"""One whole gateway, and what a test can do to it."""

from collections.abc import Callable
from typing import Any

from ...contracts import InputError, sample
from ..core.environment import Environment
from ..script import Scripts, check_event
from .dashboard.providers import Dashboard
from .live.client import RESTARTING
from .live.replay import MAX_EVENTS
from .live.session import Session
from .live.state import GatewayState
from .messages import Frame
from .transports.local import LocalConnection


class Gateway(GatewayState):
    """A gateway's state, with its dashboard and the means to connect to it and to disturb it."""

    def __init__(self, env: Environment, token: str | None = None, *, scripts: Scripts) -> None:
        super().__init__(env, scripts, token)
        self.dashboard: Dashboard = Dashboard(self)
        self.on_overflow: Callable[[str], None] = lambda live_id: None  # for whoever else keeps its events

    def connect(
        self,
        on_frame: Callable[[Frame], None] | None = None,
        on_close: Callable[[int], None] | None = None,
    ) -> LocalConnection:
        """Open a connection in this process. It needs no token."""
        connection = LocalConnection(self, on_frame, on_close)
        connection.open()
        return connection

    def emit(self, kind: str, payload: dict[str, Any] | None = None, session_id: str | None = None) -> None:
        """Send any event of the catalog, in a session or to everyone. No payload: a generated one."""
        check_event(self.env.contracts, kind, payload, "emit")
        if payload is None:
            payload = sample(self.env.contracts.notifications[kind], self.env.settings.seed)
        if session_id:
            self._live_session(session_id).emit(kind, payload)
        else:
            self.broadcast(kind, payload or {})

    def overflow_replay(self, session_id: str) -> None:
        """Lose a session's events so far: spinner events fill its replay."""
        session = self._live_session(session_id)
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
        self.login = self.new_login()
        self.epoch = self.env.ids.hex()
        self.drop_connections()

    def _live_session(self, session_id: str) -> Session:
        session = self.sessions.get(session_id) or self.session_of(session_id)
        if session is None:
            raise InputError(f"no live session has the id {session_id!r}")
        return session
