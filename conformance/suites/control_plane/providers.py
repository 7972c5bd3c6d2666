"""Model providers and their accounts: read from the runtime, confined to a profile, free of secrets."""

from typing import Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...doubles import Response
from ...engine.check import check
from ...engine.runner import keep_going
from ...resources import ResourceFactory
from ...resources.profile_under_test import ProfileUnderTest
from . import citations
from .declare import factory_check, profile_check
from .profile_calls import API_KEY, CLI_ONLY, DEVICE, ask

CONTRACT = "provider-auth contract"
# Providers of the double: one with a device-code login, one that needs an outside CLI, one with API keys.
CATALOG, POOL = "GET /api/providers/oauth$", "GET /api/credentials/pool$"


def _with_status(tested: ProfileUnderTest, **fields: Any) -> None:
    def change(catalog: Any) -> Any:
        return {"providers": [item | {"status": item["status"] | fields} for item in catalog["providers"]]}

    tested.on_dashboard(CATALOG, change)


@profile_check(
    "providers.discovered", source=f"{CONTRACT}: listAuthProviders", subjects=["listAuthProviders"]
)
async def catalog_comes_from_the_runtime(tested: ProfileUnderTest) -> None:
    """The providers are those that the runtime has now, new ones and CLI-only ones included."""
    (await ask(tested, "listAuthProviders")).need()
    tested.on_dashboard(
        CATALOG,
        lambda true: {"providers": [*true["providers"][1:], true["providers"][0] | {"id": "new.one"}]},
    )
    reply = (await ask(tested, "listAuthProviders")).expect_ok()
    logins = {item.get("id"): item.get("loginSupported") for item in reply.items}
    seen = [logins.get(id) for id in ("new.one", CLI_ONLY, DEVICE)]
    reply.require(
        seen == [True, False, None], f"new.one with a login, {CLI_ONLY} without, no {DEVICE}", str(logins)
    )
    (await ask(tested, "getAuthProvider", CLI_ONLY)).expect_ok("a provider with an outside login can be read")


@profile_check("providers.status", source=f"{CONTRACT}: CredentialStatus", subjects=["getAuthProvider"])
async def status_says_what_the_runtime_knows(tested: ProfileUnderTest) -> None:
    """A stored credential is `authenticated`, of validity `unknown` until the runtime knows worse."""
    for native, expected in [
        ({"logged_in": False}, ["unauthenticated", "unknown"]),
        ({"logged_in": True, "expires_at": "2999-01-01T00:00:00+00:00"}, ["authenticated", "unknown"]),
        ({"logged_in": True, "expires_at": "2001-01-01T00:00:00+00:00"}, ["expired", "expired"]),
        ({"logged_in": True, "revoked": True}, ["revoked", "revoked"]),
    ]:
        _with_status(tested, **native)
        reply = (await ask(tested, "getAuthProvider")).expect_ok()
        seen = [reply.get("status", "state"), reply.get("status", "validity")]
        reply.require(seen == expected, f"state and validity {expected} for {native}", str(seen))


@profile_check(
    "providers.native-forms",
    source=f"{CONTRACT}: its schemas",
    subjects=["getAuthProvider", "listProviderAccounts"],
)
async def native_values_are_translated(tested: ProfileUnderTest) -> None:
    """Values in Hermes's own forms, such as epoch times and status words, give a reply in the contract's."""

    def require_valid(reply: HttpResponse, what: str) -> None:
        declared = reply.call and reply.call.operation.response(200)
        problems = declared.schema.problems(reply.json) if declared and declared.schema else []
        reply.expect_ok(what).require(
            not problems, f"a valid reply for {what}", str(problems[:1] and problems[0])
        )

    for expiry in (4_102_444_800, 4_102_444_800_000, "2100-01-01T00:00:00Z"):
        _with_status(tested, logged_in=True, expires_at=expiry)
        with keep_going():
            require_valid(await ask(tested, "getAuthProvider"), f"the expiry {expiry!r}")
    for status in ("ok", "exhausted", "dead"):
        tested.double.dashboard.add_account(DEVICE, profile=tested.name, last_status=status)
    require_valid(await ask(tested, "listProviderAccounts"), "accounts whose last status is a word")


_READS = ["listAuthProviders", "getAuthProvider", "listProviderAccounts"]


@profile_check("providers.secrets", source=citations.CUSTODY, subjects=_READS)
async def tokens_are_withheld(tested: ProfileUnderTest) -> None:
    """No token, part of one or native error text is in a provider or an account."""
    canary = tested.target.name("canary")
    secrets = dict.fromkeys(("token_preview", "access_token", "refresh_token", "error"), canary)
    tested.double.dashboard.add_account(DEVICE, profile=tested.name, **secrets)
    _with_status(tested, **secrets)
    for operation in _READS:
        with keep_going():
            reply = (await ask(tested, operation)).need()
            reply.require(canary not in reply.text, "no secret of the runtime's", "one is in the reply")


_ALL = [*_READS, "startProviderLogin", "disconnectAuthProvider", "removeProviderAccount"]


@profile_check("providers.errors.withheld", source="provider-auth contract: Error", subjects=_ALL)
async def native_errors_are_not_passed_on(tested: ProfileUnderTest) -> None:
    """When the runtime's dashboard fails, so does the request, with none of the runtime's response body."""
    canary = tested.target.name("canary")
    for operation in _ALL:
        with keep_going():
            for status in (400, 401, 500):
                tested.double.answer_http(lambda _, status=status: Response(status, {"detail": canary}))
                reply = await ask(tested, operation, accountIndex=1)
                reply.require(not reply.ok, f"an error, as the runtime answered {status}")
                reply.require(
                    canary not in reply.text, "none of the runtime's error text", "it is in the reply"
                )


@check("providers.confined", source=citations.CUSTODY, subjects=["getAuthProvider"])
async def credentials_belong_to_one_profile(target: Target) -> None:
    """A profile shows its own credentials, even if its name has capitals, and its neighbour shows none."""
    tested = await ProfileUnderTest.of(target, name=target.name("Capital"))
    other = await tested.neighbour()
    tested.double.dashboard.add_account(DEVICE, profile=tested.name)
    for each, expected in ((tested, True), (other, False)):
        reply = (await ask(each, "getAuthProvider")).expect_ok()
        reply.require(reply.get("status", "loggedIn") is expected, f"loggedIn {expected}", "the opposite")


@profile_check(
    "providers.disconnect", source=f"{CONTRACT}: disconnectAuthProvider", subjects=["disconnectAuthProvider"]
)
async def disconnect_says_what_it_cleared(tested: ProfileUnderTest) -> None:
    """Disconnecting clears that provider in that profile, and `ok` says whether it cleared anything."""
    other = await tested.neighbour()
    for each in (tested, other):
        tested.double.dashboard.add_account(DEVICE, profile=each.name)
    for expected in (True, False):
        reply = (await ask(tested, "disconnectAuthProvider")).expect_ok()
        reply.require(
            reply.get("ok") is expected, f"ok {expected}, as the runtime said", reply.show(reply.get("ok"))
        )
    left = [(await ask(each, "getAuthProvider")).need().get("status", "loggedIn") for each in (tested, other)]
    reply.require(left == [False, True], "only this profile logged out", f"it and its neighbour: {left}")


@profile_check(
    "providers.accounts",
    source=f"{CONTRACT}: ProviderAccount",
    subjects=["listProviderAccounts", "removeProviderAccount"],
)
async def accounts_count_from_one(tested: ProfileUnderTest) -> None:
    """Accounts, of API-key providers too, are numbered from 1; removing one shifts those after it."""
    for provider, label in ((DEVICE, "other"), (API_KEY, "a"), (API_KEY, "b"), (API_KEY, "c")):
        tested.double.dashboard.add_account(provider, profile=tested.name, label=label)

    async def accounts() -> tuple[HttpResponse, list[Any]]:
        reply = (await ask(tested, "listProviderAccounts", API_KEY)).expect_ok()
        return reply, [(item.get("index"), item.get("label")) for item in reply.items]

    reply, listed = await accounts()
    reply.require(listed == [(1, "a"), (2, "b"), (3, "c")], "a, b and c at 1, 2 and 3", str(listed))
    reply = (await ask(tested, "removeProviderAccount", API_KEY, accountIndex=2)).expect_ok()
    _, listed = await accounts()
    reply.require(listed == [(1, "a"), (2, "c")], "a and c at 1 and 2", str(listed))
    beyond = await ask(tested, "removeProviderAccount", API_KEY, accountIndex=3)
    beyond.require(beyond.refused or beyond.get("ok") is False, "a refusal: there is no third account")


@factory_check(
    "providers.listed",
    source="provider-auth contract: AuthProvider and ProviderAccount",
    subjects=["listAuthProviders", "listProviderAccounts", "removeProviderAccount", "getProviderLogin"],
)
async def providers_follow_the_runtime(factory: ResourceFactory) -> None:
    """A provider is the same in a read and in the list, and accounts and logins show each change at once."""
    tested = await ProfileUnderTest.of(factory.target)
    for provider, refreshes in ((DEVICE, True), (API_KEY, True), (API_KEY, False)):
        tested.double.dashboard.add_account(provider, profile=tested.name, has_refresh=refreshes)
    read, reply = (
        (await ask(tested, "getAuthProvider")).need(),
        (await ask(tested, "listAuthProviders")).need(),
    )
    with keep_going():
        reply.require(read.json in reply.items, f"{DEVICE} as getAuthProvider shows it", "it differs")
    with keep_going():
        reply = (await ask(tested, "listProviderAccounts", API_KEY)).need()
        shown = [item.get("hasRefreshToken") for item in reply.items]
        reply.require(shown == [True, False], "hasRefreshToken of only the first account", str(shown))
        for left in (1, 0):
            reply = (await ask(tested, "removeProviderAccount", API_KEY, accountIndex=1)).need()
            is_right = reply.get("ok") is True and reply.get("count") in (None, left)
            reply.require(is_right, f"ok, and a count of {left}", reply.show(reply.json))
    login = {"loginId": (await ask(tested, "startProviderLogin")).need()["id"]}
    await ask(tested, "getProviderLogin", **login)
    ended = (await ask(tested, "cancelProviderLogin", **login)).need().get("status")
    reply = (await ask(tested, "getProviderLogin", **login)).need()
    reply.require(reply.get("status") == ended, f"the status {ended}", reply.show(reply.get("status")))
