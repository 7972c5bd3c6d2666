"""One JSON-RPC call as a handler sees it. Params are read as leniently as Hermes's handlers read them."""

from typing import Any

from ...core.environment import Environment
from ..home.profile import Profile
from ..live.session import Session
from ..live.state import GatewayState
from ..messages import RpcError
from .connection import Connection

SWITCH_WORDS = {
    **dict.fromkeys(("1", "on", "true", "yes"), True),
    **dict.fromkeys(("0", "off", "false", "no"), False),
}


class MethodCall:
    """A request whose envelope is sound. `id` is None for a notification too."""

    __slots__ = ("connection", "env", "gateway", "id", "method", "params")

    def __init__(self, connection: Connection, method: str, params: dict[str, Any], id: Any = None) -> None:
        self.connection: Connection = connection
        self.gateway: GatewayState = connection.gateway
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

    def flag(self, key: str, *, default: bool = False) -> bool:
        """A boolean param, which the catalog also lets a client spell as a word."""
        value = self.params.get(key)
        return default if value is None else SWITCH_WORDS.get(str(value).strip().lower(), False)

    def number(self, key: str, default: int) -> int:
        """An integer param, or `default` if it is zero, absent or no integer."""
        value = self.params.get(key)
        return value if value and isinstance(value, int) else default

    def names(self, key: str) -> list[str]:
        """A list param as distinct, stripped, non-empty names, in order."""
        values = self.params.get(key)
        stripped = (str(value).strip() for value in values) if isinstance(values, list) else ()
        return list(dict.fromkeys(filter(None, stripped)))

    def optional_session(self) -> Session | None:
        session = self.gateway.sessions.get(str(self.params.get("session_id")))
        if session:
            session.finish_building()  # whoever knows the id has read the reply that gave it
        return session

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
