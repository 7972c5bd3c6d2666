"""The dashboard's HTTP routes for provider logins and the credential pool.

No issuer stands behind a login: it stays pending until a test approves, denies or expires it.
"""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from ....contracts import InputError
from ...core.messages import Request, Response
from ...core.registry import rule
from ..home.profile import Profile
from ..live.state import GatewayState
from ..transports.websocket import accepts_token

LOGIN_SECONDS = 900
# Some of Hermes's providers: name, flow, documentation, and whether Hermes holds the credential.
CATALOG = {
    "nous": ("Nous Portal", "device_code", "https://portal.nousresearch.com", True),
    "openai-codex": ("OpenAI Codex", "device_code", "https://platform.openai.com/docs", True),
    "qwen-oauth": ("Qwen", "external", "https://github.com/QwenLM/qwen-code", False),
    "minimax-oauth": ("MiniMax", "device_code", "https://www.minimax.io", True),
    "anthropic": ("Anthropic", "external", "https://docs.claude.com", True),
}
# What Hermes's status of some providers says beyond the others', until there is a credential.
_LOGGED_OUT: dict[str, dict[str, Any]] = {
    "nous": {"token_preview": "", "free_tier": False, "account_tier": None},
    "openai-codex": {"token_preview": "", "last_refresh": None},
    "qwen-oauth": {"token_preview": ""},
}


@dataclass
class Credentials:
    """A profile's stored credentials, by provider."""

    pool: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    status_fields: dict[str, dict[str, Any]] = field(default_factory=dict)  # beside the usual ones


@dataclass
class Login:
    """A device-code login to a provider."""

    provider: str
    profile: Profile
    user_code: str
    expires_at: float
    status: str = "pending"
    error_message: str | None = None


def _refusal(status: int, detail: str) -> Response:
    return Response(status, {"detail": detail})


class Dashboard:
    """Answers the dashboard's requests, and lets a test play the user and the issuer of a login."""

    def __init__(self, gateway: GatewayState) -> None:
        self.gateway = gateway
        self.env = gateway.env
        self.logins: dict[str, Login] = {}

    # What the user and the issuer do. Without a user code, each acts on the newest pending login.

    def approve(self, user_code: str | None = None) -> None:
        login = self._settle(user_code, "approved")
        self.add_account(login.provider, profile=login.profile.name, source="device_code")

    def deny(self, user_code: str | None = None) -> None:
        self._settle(user_code, "denied", "The user refused the request")

    def expire(self, user_code: str | None = None) -> None:
        self._settle(user_code, "expired", "The device code has expired")

    def fail(self, user_code: str | None = None, message: str = "The token exchange failed") -> None:
        self._settle(user_code, "error", message)

    def forget_logins(self) -> None:
        """Logins live in the process, so a restart loses them."""
        self.logins.clear()

    def add_account(self, provider: str, *, profile: str = "default", **fields: Any) -> dict[str, Any]:
        """Put a credential in the pool. `fields` replace those of the entry, such as `label`."""
        credentials = self._credentials(profile)
        entries = credentials.pool.setdefault(provider, [])
        oauth = provider in CATALOG
        entry = {
            "id": self.env.ids.hex(6),
            "label": f"{provider}-{len(entries) + 1}",
            "auth_type": "oauth" if oauth else "api_key",
            "source": "manual",
            "priority": len(entries),
            "last_status": None,
            "request_count": 0,
            "token_preview": f"mock...{self.env.ids.hex(8)}",
            "has_refresh": oauth,
        } | fields
        entries.append(entry)
        credentials.status_fields.pop(provider, None)
        return entry

    def set_status(self, provider: str, *, profile: str = "default", **fields: Any) -> None:
        """Make Hermes report more of a credential: `revoked`, `expires_at` or `error`."""
        self._credentials(profile).status_fields.setdefault(provider, {}).update(fields)

    def pending(self) -> list[Login]:
        return [login for login in self.logins.values() if self._status(login) == "pending"]

    def _settle(self, user_code: str | None, status: str, message: str | None = None) -> Login:
        for login in reversed(self.pending()):
            if user_code in (None, login.user_code):
                login.status, login.error_message = status, message
                return login
        raise InputError("no login is pending" + (f" with the user code {user_code}" if user_code else ""))

    def _status(self, login: Login) -> str:
        late = login.status == "pending" and self.env.clock.now() >= login.expires_at
        return "expired" if late else login.status

    def _credentials(self, name: str) -> Credentials:
        if profile := self.gateway.home.find(name):
            return profile.part(Credentials)
        raise InputError(f"the gateway has no profile {name!r}")

    # The routes.

    def handle(self, request: Request, path: str) -> Response:
        """Answer a client from outside, which needs the gateway's token."""
        token = request.headers.get("x-hermes-session-token") or request.bearer or ""
        if not accepts_token(self.gateway, token):
            return _refusal(401, "Unauthorized")
        return self.answer(request, path)

    @rule
    def answer(self, request: Request, path: str) -> Response:
        profile = self.gateway.home.find(request.query.get("profile"))
        if profile is None:
            return _refusal(404, "The profile does not exist")
        credentials = profile.part(Credentials)
        match request.method, *map(unquote, path.split("/")[2:]):
            case "GET", "providers", "oauth":
                return Response(200, {"providers": [_describe(id, credentials) for id in CATALOG]})
            case "POST", "providers", "oauth", provider, "start":
                return self._start(profile, provider)
            case "GET", "providers", "oauth", provider, "poll", id:
                return self._poll(profile, provider, id)
            case "DELETE", "providers", "oauth", "sessions", id:
                return self._cancel(profile, id)
            case "DELETE", "providers", "oauth", provider:
                return _disconnect(credentials, provider)
            case "GET", "credentials", "pool":
                return _list_pool(credentials)
            case "DELETE", "credentials", "pool", provider, index:
                return _remove_entry(credentials, provider.lower(), index)
        return _refusal(404, "Not Found")

    def _start(self, profile: Profile, provider: str) -> Response:
        if provider not in CATALOG or CATALOG[provider][1] != "device_code":
            return _refusal(400, f"{provider} has no device-code login")
        now, ids = self.env.clock.now(), self.env.ids
        for id in list(takewhile(lambda id: self.logins[id].expires_at <= now, self.logins)):
            del self.logins[id]
        id, code = ids.hex(22), f"{ids.hex(4)}-{ids.hex(4)}".upper()
        self.logins[id] = Login(provider, profile, code, now + LOGIN_SECONDS)
        shown = {"user_code": code, "verification_url": f"https://login.example/{provider}/device"}
        timing = {"expires_in": LOGIN_SECONDS, "poll_interval": 1}
        return Response(200, {"session_id": id, "flow": "device_code"} | shown | timing)

    def _poll(self, profile: Profile, provider: str, id: str) -> Response:
        login = self.logins.get(id)
        if login is None:
            return _refusal(404, "The login is unknown or has expired")
        if (login.profile, login.provider) != (profile, provider):
            return _refusal(400, "The login belongs to another provider or profile")
        state = {"status": self._status(login), "error_message": login.error_message}
        return Response(200, {"session_id": id, "expires_at": login.expires_at} | state)

    def _cancel(self, profile: Profile, id: str) -> Response:
        if id not in self.logins:
            return Response(200, {"ok": False, "message": "session not found"})
        if self.logins[id].profile is not profile:
            return _refusal(400, "The login belongs to another profile")
        del self.logins[id]
        return Response(200, {"ok": True, "session_id": id})


def _describe(id: str, credentials: Credentials) -> dict[str, Any]:
    name, flow, docs_url, managed = CATALOG[id]
    entries = credentials.pool.get(id)
    status = {
        "logged_in": bool(entries),
        "source": id.replace("-", "_"),
        "source_label": name,
        "token_preview": entries[0]["token_preview"] if entries else None,
        "expires_at": None,
        "has_refresh_token": bool(entries and entries[0]["has_refresh"]),
    } | ({} if entries else _LOGGED_OUT.get(id, {}))
    return {
        "id": id,
        "name": name,
        "flow": flow,
        "cli_command": f"hermes auth add {id}",
        "docs_url": docs_url,
        "disconnectable": managed,
        "disconnect_hint": None if managed else "Log out with the provider's own tool.",
        "disconnect_command": None,
        "status": status | credentials.status_fields.get(id, {}),
    }


def _disconnect(credentials: Credentials, provider: str) -> Response:
    if provider not in CATALOG or not CATALOG[provider][3]:
        return _refusal(400, f"Hermes does not manage the credentials of {provider}")
    credentials.status_fields.pop(provider, None)
    return Response(200, {"ok": bool(credentials.pool.pop(provider, None)), "provider": provider})


def _list_pool(credentials: Credentials) -> Response:
    providers = [
        {"provider": provider, "entries": [{"index": at} | entry for at, entry in enumerate(entries, 1)]}
        for provider, entries in sorted(credentials.pool.items())
        if entries
    ]
    return Response(200, {"providers": providers})


def _remove_entry(credentials: Credentials, provider: str, index: str) -> Response:
    entries = credentials.pool.get(provider, [])
    if index not in map(str, range(1, len(entries) + 1)):
        return _refusal(404, "The pool has no entry at that index")
    del entries[int(index) - 1]
    return Response(200, {"ok": True, "provider": provider, "count": len(entries)})
