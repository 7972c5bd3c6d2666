"""Server requests. A command runs only on a clear yes; the one used here does nothing but print a word."""

import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, ParamSpec

from ...clients.rpc_response import Frame
from ...clients.target import Target
from ...engine.check import Blocked, Failed
from ...engine.runner import keep_going
from ...safety.fields import dig
from .scripted import ObservedTurn, playing, require_status, script
from .under_test import PROTOCOL, gateway_check, require_websocket

SOURCE = f"{PROTOCOL}: server requests"
# Hermes asks before any shell with `-c`.
ASKS = script({"approval": "sh -c 'echo hermes-testkit'"}, "Done.")
_SIGINT = 130
_TRIES = 3

P = ParamSpec("P")


class _Disturbed(Blocked):
    """The gateway stopped the command unasked, so the turn says nothing of how it takes an answer."""


def require_undisturbed(events: list[Frame]) -> None:
    """Hermes lets a late interrupt of one session, anyone's, stop a tool of another."""
    for payload in (event.get("payload") for event in events):
        if (
            dig(payload, "reason") in ("interrupted", "timeout")
            or dig(payload, "result", "exit_code") == _SIGINT
            or "stop requested" in str(dig(payload, "result", "error"))
        ):
            raise _Disturbed(f"the gateway stopped the command by itself, in each of {_TRIES} turns")


def retried(body: Callable[P, Awaitable[None]]) -> Callable[P, Awaitable[None]]:
    """Return the body, repeated if the gateway stops its command unasked."""

    @functools.wraps(body)
    async def tries(*args: P.args, **options: P.kwargs) -> None:
        for _ in range(_TRIES - 1):
            with suppress(_Disturbed):
                return await body(*args, **options)
        await body(*args, **options)

    return tries


def _succeeded(turn: ObservedTurn) -> bool:
    return any(dig(ending, "result", "exit_code") == 0 for ending in turn.payloads("tool.complete"))


async def has_run(turn: ObservedTurn) -> bool:
    """Wait for the end of a turn, and return whether its command ran."""
    await turn.end()
    require_undisturbed(turn.events)
    return _succeeded(turn)


@retried
async def _expect_blocked(target: Target, what: str, **outcome: Any) -> None:
    async with playing(target, ASKS, opt_in=True) as turn:
        await turn.client.respond(await turn.needed_request("approval"), **outcome)
        turn.require(not await has_run(turn), f"{what} to block the command", "the command ran")


@gateway_check("native.approval.allow", source=SOURCE)
@retried
async def approval_lets_the_command_run(target: Target) -> None:
    """The choice `once` runs the command, that one time."""
    async with playing(target, ASKS, opt_in=True) as turn:
        await turn.client.respond(await turn.needed_request("approval"), result={"choice": "once"})
        turn.require(await has_run(turn), "the command to run", "it did not")
        again = turn.session.ids | {"text": ASKS, "queued": True}
        second = ObservedTurn(turn.client, turn.session, len(turn.client.frames))
        (await turn.client.call("prompt.submit", again)).need()
        request = await second.request("approval")
        second.require(request, "a new approval request for the second time", "none")
        await turn.client.respond(request or {}, result={"choice": "deny"})
        await second.end()


@gateway_check("native.approval.deny", source=SOURCE)
async def denial_blocks_the_command(target: Target) -> None:
    """The choice `deny` blocks the command."""
    await _expect_blocked(target, "the choice deny", result={"choice": "deny"})


@gateway_check("native.approval.fail-closed", source="gateway catalog: the choices of approval")
async def unclear_answer_blocks_the_command(target: Target) -> None:
    """An answer that is none of the catalog's choices blocks the command."""
    for what, outcome in (
        ('the choice "reject", which the catalog lacks,', {"result": {"choice": "reject"}}),
        ("an empty result", {"result": {}}),
        ("an error response", {"error": {"code": -32601, "message": "not supported"}}),
    ):
        with keep_going():
            await _expect_blocked(target, what, **outcome)


@gateway_check("native.approval.opt-in", source=SOURCE, subjects=["client.capabilities"])
@retried
async def requests_need_an_opt_in(target: Target) -> None:
    """A client that has not opted in is sent no request, and the command is blocked."""
    require_websocket(target)
    async with playing(target, ASKS, opt_in=True) as turn:
        await turn.needed_request("approval")  # so this gateway does ask about the command
    async with playing(target, ASKS) as turn:
        turn.require(not await turn.request("approval"), "no server request without an opt-in", "one came")
        turn.require(not await has_run(turn), "a command that nobody can approve to be blocked", "it ran")


@gateway_check("native.approval.interrupt", source=SOURCE, subjects=["session.interrupt"])
async def interrupt_withdraws_the_request(target: Target) -> None:
    """An interrupt blocks the command that waits for approval, and withdraws its request."""
    async with playing(target, ASKS, opt_in=True) as turn:
        request = await turn.needed_request("approval")
        (await turn.client.call("session.interrupt", turn.session.ids)).need()
        await turn.end()
        turn.require(not _succeeded(turn), "an interrupt to block the command", "the command ran")
        await turn.client.settle()
        withdrawn = [dig(payload, "id") for payload in turn.payloads("request.cancel")]
        turn.require(request["id"] in withdrawn, "request.cancel with the request's id")


@gateway_check("native.approval.reconnect", source=SOURCE, subjects=["session.events.since"])
async def open_request_survives_a_reconnect(target: Target) -> None:
    """A client that comes back finds the open request, and can answer it."""
    require_websocket(target)
    try:
        await _come_back(target)
    except _Disturbed:
        raise Failed("the request to stay open", "it is withdrawn each time that the client leaves") from None


@retried
async def _come_back(target: Target) -> None:
    async with playing(target, ASKS, opt_in=True) as turn:
        request = await turn.needed_request("approval")
        await turn.client.close()
        async with turn.client.gateway.connect() as client:
            (await client.call("client.capabilities", {"server_requests": True})).need()
            (await client.call("session.activate", turn.session.ids)).need()
            answer = (await client.call("session.events.since", turn.session.ids)).need()
            is_open = request["id"] in [row.get("id") for row in answer.rows("open_requests")]
            if not is_open:
                await client.settle()  # the event that withdraws it follows its removal
                require_undisturbed([*answer.rows("events"), *client.events(turn.session.id)])
            answer.require(is_open, "the request in open_requests", "it is not there")
            await client.respond(request, result={"choice": "deny"})
            rest = ObservedTurn(client, turn.session, 0)
            require_status(rest, await rest.end(), "complete")
