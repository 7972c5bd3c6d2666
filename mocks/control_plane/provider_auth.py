"""The runtime's dashboard API, read field by field so that no token or native error text gets out."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from ..core.registry import rule
from .link import invalid_reply
from .problems import Problem, unavailable
from .profile_runtime import ProfileRuntime
from .stores import Document

OAUTH, POOL = ("providers", "oauth"), ("credentials", "pool")


@rule
async def ask(
    runtime: ProfileRuntime, method: str, *segments: object, missing: Problem | None = None
) -> Document:
    """One dashboard call. A 404 raises `missing`, or else means that the runtime lacks the route."""
    path = "/".join(quote(str(segment), safe="") for segment in segments)
    query = urlencode({"profile": runtime.profile["name"].lower()})
    reply = await runtime.link.dashboard(method, f"/api/{path}?{query}")
    status, detail = reply.status, f"The runtime's dashboard answered HTTP {reply.status}"
    if status in (404, 405):
        raise missing or Problem(501, "Provider auth unsupported", detail)
    if status in (401, 403) or status >= 500:
        raise unavailable(detail, retryable=status >= 500)
    if status >= 400:
        raise Problem(422, "Provider request refused", detail)
    with suppress(ValueError):
        if isinstance(body := reply.json(), dict):
            return body
    raise invalid_reply("The runtime's dashboard did not answer with a JSON object")


def rows(body: Document, key: str) -> list[Document]:
    """Return the objects that a dashboard reply lists under a key, or raise a 502."""
    found = body.get(key)
    if not isinstance(found, list) or not all(isinstance(row, dict) for row in found):
        raise invalid_reply(f"The runtime's dashboard did not list its {key}")
    return found


def text(value: object) -> str | None:
    """Return the value if it is a string."""
    return value if isinstance(value, str) else None


def whole(value: object) -> int | None:
    """Return the value if it is an integer."""
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def _moment(value: Any) -> datetime | None:
    """Hermes gives an expiry as ISO text, or as Unix seconds or milliseconds."""
    with suppress(TypeError, ValueError, OverflowError, OSError):
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
    return None


@rule
def shown_provider(runtime: ProfileRuntime, row: Document) -> Document:
    """Return a dashboard's provider as the contract shows it."""
    if not text(row.get("id")):
        raise invalid_reply("The runtime's dashboard listed a provider without an id")
    native = row["status"] if isinstance(row.get("status"), dict) else {}
    expiry = _moment(native.get("expires_at"))
    expired = expiry is not None and expiry.timestamp() <= runtime.env.clock.now()
    validity = "revoked" if native.get("revoked") else "expired" if expired else "unknown"
    state = validity
    if validity == "unknown" and not native.get("error"):
        state = "authenticated" if native.get("logged_in") else "unauthenticated"
    return {
        "id": row["id"],
        "name": text(row.get("name")) or row["id"],
        "flow": text(row.get("flow")) or "external",
        "loginSupported": row.get("flow") == "device_code",
        "disconnectSupported": bool(row.get("disconnectable")),
        "cliCommand": text(row.get("cli_command")),
        "docsUrl": text(row.get("docs_url")),
        "status": {
            "state": state,
            "loggedIn": bool(native.get("logged_in")),
            "validity": validity,
            "expiresAt": expiry and expiry.isoformat(),
            "hasRefreshToken": bool(native.get("has_refresh_token")),
            "source": text(native.get("source")),
        },
    }


@rule
def shown_account(runtime: ProfileRuntime, provider_id: str, index: int, entry: Document) -> Document:
    """Return a credential pool's entry as the contract shows it."""
    last = entry.get("last_status")
    return {
        "id": str(entry.get("id", index)),
        "index": index,
        "providerId": provider_id,
        "label": text(entry.get("label")) or "",
        "authType": text(entry.get("auth_type")) or "",
        "source": text(entry.get("source")) or "",
        "priority": whole(entry.get("priority")) or 0,
        "requestCount": whole(entry.get("request_count")) or 0,
        "hasRefreshToken": bool(entry.get("has_refresh")),
        "lastStatus": whole(last),
        "validity": last if last in ("expired", "revoked") else "unknown",
    }
