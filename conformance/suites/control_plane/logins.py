"""Device-code logins: only the user moves one on, and it moves once."""

from typing import Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Blocked, check
from ...engine.runner import keep_going
from ...resources.profile_under_test import ProfileUnderTest
from . import citations
from .declare import profile_check
from .profile_calls import CLI_ONLY, ask

START, GET, CANCEL = "startProviderLogin", "getProviderLogin", "cancelProviderLogin"


async def _start(tested: ProfileUnderTest) -> str:
    return (await ask(tested, START)).need()["id"]


def _expect(reply: HttpResponse, status: str, error_code: Any = ...) -> None:
    reply.expect_ok().require(
        reply.get("status") == status, f"the status {status}", reply.show(reply.get("status"))
    )
    code = reply.get("errorCode")
    reply.require(error_code in (..., code), f"the errorCode {error_code}", reply.show(code))


@profile_check("logins.start", source="provider-auth contract: startProviderLogin", subjects=[START])
async def login_waits_for_the_user(tested: ProfileUnderTest) -> None:
    """A login gives the runtime's code and URL, and stays pending until the user acts."""
    reply = await ask(tested, START)
    _expect(reply, "pending")
    pending = [(login.user_code, login.profile.name) for login in tested.double.dashboard.pending()]
    shown = [(reply.get("userCode"), tested.name)]
    reply.require(
        pending == shown, "the user code of the one login in this profile", f"{len(pending)} others"
    )
    reply.require(
        "login.example" in str(reply.get("verificationUrl")), "the runtime's verification URL", "another"
    )
    for _ in range(2):
        _expect(await ask(tested, GET, loginId=reply["id"]), "pending")


@profile_check("logins.start.interval", source="provider-auth contract: ProviderLogin", subjects=[START])
async def poll_interval_is_at_least_one(tested: ProfileUnderTest) -> None:
    """`pollInterval` is at least 1, even if the runtime suggests less, or nothing."""
    for suggested in ({"poll_interval": 0}, {"poll_interval": 0.25}, {}):
        tested.on_dashboard(
            "/start$",
            lambda true, more=suggested: {k: v for k, v in true.items() if k != "poll_interval"} | more,
        )
        reply = (await ask(tested, START)).expect_ok(f"the runtime answered with {suggested}")
        interval = reply.get("pollInterval")
        reply.require(isinstance(interval, int | float) and interval >= 1, "1 or more", reply.show(interval))


@check("logins.cli-only", source=citations.LOGIN_FLOWS, subjects=[START])
async def outside_login_is_501(target: Target) -> None:
    """A provider that logs in only through an outside CLI gives 501."""
    (await ask(await ProfileUnderTest.of(target), START, CLI_ONLY)).expect(501)


@profile_check("logins.outcomes", source=citations.CUSTODY, subjects=[GET])
async def login_ends_once(tested: ProfileUnderTest) -> None:
    """A login ends approved, denied, expired or failed, as the runtime says, and then stays so."""
    dashboard = tested.double.dashboard
    ends = {
        "approved": dashboard.approve,
        "denied": dashboard.deny,
        "expired": dashboard.expire,
        "failed": dashboard.fail,
    }
    for status, end in ends.items():
        login = await _start(tested)
        if not dashboard.pending():
            raise Blocked("no login was started on the runtime")
        end()
        first = await ask(tested, GET, loginId=login)
        _expect(first, status, None if status == "approved" else ...)
        dashboard.forget_logins()
        _expect(await ask(tested, GET, loginId=login), status, first.get("errorCode"))


@profile_check("logins.lost", source=citations.CUSTODY, subjects=[GET])
async def forgotten_login_has_expired(tested: ProfileUnderTest) -> None:
    """A login that the runtime no longer knows is `expired`, with the code `runtime_session_lost`."""
    login = await _start(tested)
    tested.double.dashboard.forget_logins()
    _expect(await ask(tested, GET, loginId=login), "expired", "runtime_session_lost")


@profile_check("logins.cancel", source=citations.LOGIN_STEPS, subjects=[CANCEL])
async def cancel_ends_a_pending_login(tested: ProfileUnderTest) -> None:
    """Cancelling a pending login ends it on the runtime too, and it stays `cancelled`."""
    login = await _start(tested)
    reply = await ask(tested, CANCEL, loginId=login)
    _expect(reply, "cancelled")
    reply.require(
        not tested.double.dashboard.pending(), "no login pending on the runtime", "it can still be approved"
    )
    _expect(await ask(tested, GET, loginId=login), "cancelled")


@profile_check("logins.cancel.approved", source=citations.LOGIN_STEPS, subjects=[CANCEL])
async def approved_login_cannot_be_cancelled(tested: ProfileUnderTest) -> None:
    """Cancelling a login that the user has approved gives 409, even before a poll has shown that."""
    login = await _start(tested)
    tested.double.dashboard.approve()
    (await ask(tested, CANCEL, loginId=login)).expect(409)
    _expect(await ask(tested, GET, loginId=login), "approved")


@profile_check("logins.confined", source=citations.CUSTODY, subjects=[GET, CANCEL])
async def login_id_needs_its_whole_path(tested: ProfileUnderTest) -> None:
    """A login's id under another provider, profile or instance gives 404."""
    login, neighbour, elsewhere = (
        await _start(tested),
        await tested.neighbour(),
        await ProfileUnderTest.of(tested.target),
    )
    for operation in (GET, CANCEL):
        with keep_going():
            (await ask(tested, operation, "openai-codex", loginId=login)).expect(404)
            for other in (neighbour, elsewhere):
                (await ask(other, operation, loginId=login)).expect(404)


@profile_check("logins.secrets", source=citations.CUSTODY, subjects=[START, GET])
async def device_secrets_are_withheld(tested: ProfileUnderTest) -> None:
    """No device secret, token or native error text is in a login."""
    canary = tested.target.name("canary")
    secrets = dict.fromkeys(("device_code", "access_token", "error_message"), canary)
    tested.on_dashboard("/api/providers/oauth/", lambda true: true | secrets)
    started = (await ask(tested, START)).need()
    tested.double.dashboard.fail()
    for reply in (started, await ask(tested, GET, loginId=started["id"])):
        with keep_going():
            reply.require(canary not in reply.text, "no secret of the runtime's", "one is in the reply")
