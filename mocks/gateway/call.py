"""One JSON-RPC call as a handler sees it, and the error that refuses it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core.environment import Environment
    from .connection import Connection
    from .core import Gateway
    from .home import Profile
    from .session import Session

Frame = dict[str, Any]


class RpcError(Exception):
    """A JSON-RPC error. Hermes reuses its positive codes, so each is read per method."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code: int = code
        self.message: str = message
        self.data: Any = data

    def frame(self, request_id: Any) -> Frame:
        error = {"code": self.code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


class MethodCall:
    """A request whose envelope is sound. `id` is None for a notification too."""

    __slots__ = ("connection", "env", "gateway", "id", "method", "params")

    def __init__(self, connection: Connection, method: str, params: dict[str, Any], id: Any = None) -> None:
        self.connection: Connection = connection
        self.gateway: Gateway = connection.gateway
        self.env: Environment = connection.env
        self.method: str = method
        self.params: dict[str, Any] = params
        self.id: Any = id

    def optional_text(self, key: str) -> str:
        """A param as a stripped string; empty if it is absent or null."""
        return str(self.params.get(key) or "").strip()

    def text(self, key: str, code: int = 4002) -> str:
        """A param that must not be blank, as a stripped string."""
        if not (value := self.optional_text(key)):
            raise RpcError(code, f"{key} required")
        return value

    def optional_session(self) -> Session | None:
        return self.gateway.sessions.get(str(self.params.get("session_id")))

    def session(self) -> Session:
        """The live session that `session_id` names. A stored id does not name one."""
        session = self.optional_session()
        if session is None:
            raise RpcError(4001, "session not found")
        return session

    def profile(self) -> Profile:
        """The profile that `profile` names, else that of the session, else the default."""
        name = self.optional_text("profile")
        if not name and (session := self.optional_session()):
            return session.profile
        profile = self.gateway.home.find(name)
        if profile is None:
            raise RpcError(4064, f"Profile '{name[:100]}' does not exist.")
        return profile
