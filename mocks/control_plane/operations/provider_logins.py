"""A profile's model providers: their state, device-code logins and pooled accounts."""

from contextlib import suppress

from ...core.registry import operation, rule
from ..call import OperationCall
from ..link import invalid_reply
from ..problems import Problem
from ..profile_runtime import ProfileRuntime
from ..provider_auth import OAUTH, POOL, ask, rows, shown_account, shown_provider, text, whole
from ..stores import Document

_ERROR_CODES = {
    "approved": None,
    "denied": "authorization_denied",
    "expired": "authorization_expired",
    "failed": "authorization_failed",
    "cancelled": "cancelled",
}


async def _providers(runtime: ProfileRuntime) -> list[Document]:
    return [shown_provider(runtime, row) for row in rows(await ask(runtime, "GET", *OAUTH), "providers")]


@operation("listAuthProviders")
async def list_providers(call: OperationCall) -> Document:
    return {"items": await _providers(ProfileRuntime.of(call).ready())}


@operation("getAuthProvider")
async def get_provider(call: OperationCall) -> Document:
    for provider in await _providers(ProfileRuntime.of(call).ready()):
        if provider["id"] == call.path["providerId"]:
            return provider
    raise Problem(404, "Provider not found", "The runtime has no such OAuth provider")


@operation("disconnectAuthProvider")
async def disconnect(call: OperationCall) -> Document:
    provider = await get_provider(call)
    if not provider["disconnectSupported"]:
        raise Problem(501, "Disconnect unsupported", "Hermes does not manage this provider's credentials")
    result = await ask(ProfileRuntime.of(call), "DELETE", *OAUTH, provider["id"])
    return {"ok": bool(result.get("ok")), "providerId": provider["id"]}


@operation("startProviderLogin")
async def start_login(call: OperationCall) -> Document:
    provider, runtime = await get_provider(call), ProfileRuntime.of(call)
    if not provider["loginSupported"]:
        raise Problem(501, "Login unsupported", "This provider logs in through its own CLI; see cliCommand")
    started = await ask(runtime, "POST", *OAUTH, provider["id"], "start")
    if not text(started.get("session_id")):
        raise invalid_reply("The runtime's dashboard gave no login session")
    login = {
        "id": call.new_id("login"),
        **runtime.ids,
        "providerId": provider["id"],
        "flow": provider["flow"],
        "status": "pending",
        "verificationUrl": text(started.get("verification_url")) or None,
        "userCode": text(started.get("user_code")),
        "expiresAt": call.now(max(_number(started.get("expires_in"), 900), 0)),
        "pollInterval": min(max(_number(started.get("poll_interval"), 5), 1), 60),
        "errorCode": None,
        "_nativeId": started["session_id"],
    }
    return runtime.add("provider_login", login)


def _number(value: object, default: int) -> float:
    return value if isinstance(value, int | float) else default


@rule
def stored_login(call: OperationCall) -> Document:
    """Return the login that the path names."""
    ids = ProfileRuntime.of(call).ids
    return call.get("provider_login", call.path["loginId"], **ids, providerId=call.path["providerId"])


@operation("getProviderLogin")
async def get_login(call: OperationCall) -> Document:
    login = stored_login(call)
    if login["status"] != "pending":
        return login
    runtime, lost = ProfileRuntime.of(call).ready(), Problem(404, "Login lost")
    late = login["expiresAt"] <= call.now()
    try:
        polled = await ask(
            runtime, "GET", *OAUTH, login["providerId"], "poll", login["_nativeId"], missing=lost
        )
    except Problem as problem:
        if problem is not lost:
            raise
        return conclude(call, login, "expired", None if late else "runtime_session_lost")
    status = "failed" if polled.get("status") == "error" else polled.get("status")
    if text(status) in _ERROR_CODES:
        return conclude(call, login, str(status))
    if status != "pending":
        raise invalid_reply("The runtime's dashboard gave an unknown login status")
    if late:
        with suppress(Problem):
            await ask(runtime, "DELETE", *OAUTH, "sessions", login["_nativeId"])
        return conclude(call, login, "expired")
    return stored_login(call)


@rule
def conclude(call: OperationCall, login: Document, status: str, code: str | None = None) -> Document:
    """Store a login's outcome, unless it has one: whoever comes second reads the first one's."""
    outcome = {"status": status, "errorCode": code or _ERROR_CODES[status]}
    return call.update(
        "provider_login", login["id"], lambda now: outcome if now["status"] == "pending" else {}
    )


@operation("cancelProviderLogin")
async def cancel_login(call: OperationCall) -> Document:
    login = await get_login(call)
    if login["status"] == "pending":
        result = await ask(ProfileRuntime.of(call), "DELETE", *OAUTH, "sessions", login["_nativeId"])
        outcome = ("cancelled", None) if result.get("ok") else ("expired", "runtime_session_lost")
        login = conclude(call, login, *outcome)
    if login["status"] == "approved":
        raise Problem(409, "Login approved", "Disconnect the provider to undo an approved login")
    return login


@operation("listProviderAccounts")
async def list_accounts(call: OperationCall) -> Document:
    runtime, id = ProfileRuntime.of(call).ready(), call.path["providerId"]
    pools = [
        pool for pool in rows(await ask(runtime, "GET", *POOL), "providers") if pool.get("provider") == id
    ]
    entries = rows(pools[0], "entries") if pools else []
    return {"items": [shown_account(runtime, id, index, entry) for index, entry in enumerate(entries, 1)]}


@operation("removeProviderAccount")
async def remove_account(call: OperationCall) -> Document:
    id, missing = call.path["providerId"], Problem(404, "Account not found", "No account has that index")
    result = await ask(
        ProfileRuntime.of(call).ready(), "DELETE", *POOL, id, call.path["accountIndex"], missing=missing
    )
    count = whole(result.get("count"))
    return {"ok": bool(result.get("ok")), "providerId": id} | ({} if count is None else {"count": count})
