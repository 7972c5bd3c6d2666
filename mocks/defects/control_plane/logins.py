"""Seeded defects of model providers, their logins and their accounts."""

from typing import Any

from ...control_plane import provider_auth
from ...control_plane.call import OperationCall
from ...control_plane.operations import provider_logins
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Document
from ...core.messages import Problem
from ...core.registry import Handler, defect
from .tampering import on_dashboard


@on_dashboard("GET providers/oauth", "cli-providers-hidden", "providers.discovered")
def only_device_code(catalog: Document) -> Document:
    """Providers that log in through an outside CLI are left out."""
    return {"providers": [item for item in catalog["providers"] if item["flow"] == "device_code"]}


@defect("revocation-ignored", of=provider_auth.shown_provider, found_by="providers.status")
def never_revoked(inner: Handler, runtime: ProfileRuntime, row: Document) -> Document:
    """A revoked credential is shown as authenticated."""
    return inner(runtime, row | {"status": row["status"] | {"revoked": False}})


@defect("token-preview-shown", of=provider_auth.shown_account, found_by="providers.secrets")
def show_preview(
    inner: Handler, runtime: ProfileRuntime, provider: str, index: int, entry: Document
) -> Document:
    """An account shows part of its token."""
    return inner(runtime, provider, index, entry) | {"tokenPreview": entry.get("token_preview")}


@defect("dashboard-error-passed-on", of=provider_auth.ask, found_by="providers.errors.withheld")
async def quote_error(inner: Handler, runtime: ProfileRuntime, *args: object, **more: Any) -> Document:
    """The body of the runtime's error is quoted in the problem."""
    try:
        return await inner(runtime, *args, **more)
    except Problem as problem:
        native = await runtime.link.dashboard("GET", "/api/providers/oauth")
        problem.detail += native.content.decode() if native.status >= 400 else ""
        raise


@defect("providers-of-default-profile", of=provider_auth.ask, found_by="providers.confined")
async def ask_default_profile(
    inner: Handler, runtime: ProfileRuntime, *args: object, **more: Any
) -> Document:
    """Every profile is shown the credentials of the default one."""
    return await inner(ProfileRuntime(runtime.scope, runtime.instance, {"name": "default"}), *args, **more)


@on_dashboard("DELETE providers/oauth/*", "disconnect-always-ok", "providers.disconnect")
def always_ok(result: Document) -> Document:
    """A disconnect says `ok` although nothing was cleared."""
    return result | {"ok": True}


@defect("account-index-from-zero", of="removeProviderAccount", found_by="providers.accounts")
async def remove_the_next(inner: Handler, call: OperationCall) -> Document:
    """The index is read as counting from zero, so the account after the named one is removed."""
    call.path["accountIndex"] += 1
    return await inner(call)


@on_dashboard("GET */poll/*", "login-approves-itself", "logins.start")
def approve_unasked(polled: Document) -> Document:
    """A pending login is shown as approved."""
    return polled | {"status": "approved"} if polled["status"] == "pending" else polled


@defect("login-interval-unbounded", of="startProviderLogin", found_by="logins.start.interval")
async def interval_in_halves(inner: Handler, call: OperationCall) -> Document:
    """`pollInterval` can be below 1."""
    login = await inner(call)
    return login | {"pollInterval": login["pollInterval"] / 2}


@defect("cli-login-422", of="startProviderLogin", found_by="logins.cli-only")
async def refuse_as_invalid(inner: Handler, call: OperationCall) -> Document:
    """A provider with an outside login gives 422, not 501."""
    try:
        return await inner(call)
    except Problem as problem:
        raise Problem(422, problem.title) if problem.status == 501 else problem from None


@defect("login-outcome-not-kept", of=provider_logins.conclude, found_by="logins.outcomes")
def show_without_storing(
    inner: Handler, call: OperationCall, login: Document, status: str, code: str | None = None
) -> Document:
    """A login's outcome is shown and not stored, so it changes when the runtime forgets the login."""
    shown = inner(call, login, status, code)
    call.update("provider_login", login["id"], {"status": "pending"})
    return shown


@defect("lost-login-has-wrong-code", of=provider_logins.conclude, found_by="logins.lost")
def drop_code(
    inner: Handler, call: OperationCall, login: Document, status: str, code: str | None = None
) -> Document:
    """A login that the runtime lost looks like one that ran out of time."""
    return inner(call, login, status)


@defect("cancel-record-only", of="cancelProviderLogin", found_by=("logins.cancel", "logins.cancel.approved"))
async def cancel_without_asking(inner: Handler, call: OperationCall) -> Document:
    """A login is marked cancelled without asking or telling the runtime."""
    return provider_logins.conclude(call, provider_logins.stored_login(call), "cancelled")


@defect("login-under-any-provider", of=provider_logins.stored_login, found_by="logins.confined")
def ignore_provider(inner: Handler, call: OperationCall) -> Document:
    """A login's id works under any provider of its profile."""
    return call.get("provider_login", call.path["loginId"], **ProfileRuntime.of(call).ids)


@defect("login-error-text-shown", of="getProviderLogin", found_by="logins.secrets")
async def show_native_error(inner: Handler, call: OperationCall) -> Document:
    """A failed login shows the runtime's error text."""
    login = await inner(call)
    if login["status"] != "failed":
        return login
    path = (*provider_auth.OAUTH, login["providerId"], "poll", login["_nativeId"])
    return login | {
        "message": (await provider_auth.ask(ProfileRuntime.of(call), "GET", *path)).get("error_message")
    }
