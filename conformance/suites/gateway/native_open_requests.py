"""Server requests while they are open: where they are listed, and the methods that settle them."""

from typing import Any

from ...clients.rpc_response import Frame, RpcResponse
from ...clients.target import Target
from ...engine.check import Failed, Unsupported
from ...safety.fields import dig
from .approvals import ASKS, SOURCE, has_run, require_undisturbed, retried
from .clarify import answer_to
from .scripted import ObservedTurn, playing, script, scripted_gateway
from .under_test import gateway_check

QUESTION = script({"clarify": "Which one?"}, "Done.")
_APPROVAL_METHODS = ("approval.pending", "approval.received", "approval.respond")
_RETURNS = ("session.activate", "session.resume")
_LISTERS = ("session.events.since", *_RETURNS)


async def _listing(turn: ObservedTurn, method: str) -> RpcResponse:
    ids = turn.session.stored_ids if method == "session.resume" else turn.session.ids
    return (await turn.client.call(method, ids)).expect_ok()


async def _call(turn: ObservedTurn, method: str, params: dict[str, Any]) -> RpcResponse:
    return (await turn.client.call(method, turn.client.gateway.target.allow_literal(params))).expect_ok()


def _require_passed_on(turn: ObservedTurn, *answers: str) -> None:
    result = str(turn.payloads("tool.complete"))
    turn.require(all(answer in result for answer in answers), "the answer in tool.complete", "it is lost")


@gateway_check("native.request.listed", source=SOURCE, subjects=_LISTERS)
async def open_request_is_listed(target: Target) -> None:
    """`open_requests` has a request as it was sent, for its own session alone, until it is answered."""
    async with playing(target, QUESTION, opt_in=True) as turn:
        request = await turn.needed_request("clarify")
        sent: Frame = {key: request.get(key) for key in ("id", "method", "params")}
        for method in _LISTERS:
            answer = await _listing(turn, method)
            answer.require(
                answer.rows("open_requests") == [sent], "the one open request, as sent", "another list"
            )
        async with turn.client.gateway.session() as other:
            answer = (await turn.client.call(_LISTERS[0], other.ids)).need()
            answer.require(not answer.rows("open_requests"), "no request of another session", "one")
        await turn.client.respond(request, result=answer_to(request, "This one"))
        await turn.end()
        for method in _LISTERS:
            answer = await _listing(turn, method)
            answer.require(
                not answer.rows("open_requests"), "no request after its answer", "it is still listed"
            )


@gateway_check("native.request.answer", source=SOURCE, subjects=["request.answer"])
async def request_is_answered_by_a_call(target: Target) -> None:
    """`request.answer` settles an open request with its result, and says `expired` the second time."""
    (await scripted_gateway(target)).policy.admit_method("request.answer")
    word = target.name("answer")
    async with playing(target, QUESTION, opt_in=True) as turn:
        request = await turn.needed_request("clarify")
        params = {"id": request["id"], "result": answer_to(request, word)}
        for status in ("ok", "expired"):
            answer = await _call(turn, "request.answer", params)
            answer.require(answer.get("status") == status, f"the status {status}", "another")
        await turn.end()
        _require_passed_on(turn, word)


@gateway_check("native.clarify.lock", source=SOURCE, subjects=["clarify.lock"])
async def questions_are_answered_one_by_one(target: Target) -> None:
    """`clarify.lock` takes one answer and names the questions left; the last one settles the request."""
    async with playing(target, script({"clarify": ["First?", "Second?"]}, "Done."), opt_in=True) as turn:
        request = await turn.needed_request("clarify")
        left = [str(dig(question, "qid")) for question in dig(request, "params", "questions") or ()]
        turn.require(len(left) == 2, "both questions in one request", f"{len(left)} questions")
        turn.client.gateway.policy.own.update(left)
        words = [target.name("answer") for _ in left]
        for word in words:
            params = {"request_id": request["id"], "question_id": left.pop(0), "answer": word}
            answer = await _call(turn, "clarify.lock", params)
            answer.require(answer.get("remaining") == left, "the unanswered questions in remaining", "others")
            if left:
                listing = await _listing(turn, _LISTERS[0])
                locked = [dig(row, "params", "answers") for row in listing.rows("open_requests")]
                wanted = [{params["question_id"]: word}]
                listing.require(locked == wanted, "the open request with the answer so far", "another list")
        await turn.end()
        _require_passed_on(turn, *words)


@gateway_check("native.approval.respond", source=SOURCE, subjects=_APPROVAL_METHODS)
async def approval_is_answered_by_a_call(target: Target) -> None:
    """An approval is pending until `approval.respond`, whose choice decides whether the command runs."""
    (await scripted_gateway(target)).policy.admit_method("approval.respond")
    for choice in ("deny", "once"):
        await _respond(target, choice)


@retried
async def _respond(target: Target, choice: str) -> None:
    """The answers are judged after the turn, which shows whether the gateway disturbed it."""
    async with playing(target, ASKS, opt_in=True) as turn:
        ids, asked = turn.session.ids, (await turn.needed_request("approval"))["params"]
        right, wrong = ({"request_id": id} for id in (asked.get("request_id"), target.unknown_id()))
        receipts = [await _call(turn, "approval.received", ids | named) for named in (wrong, right)]
        astray = await _call(turn, "approval.respond", ids | wrong | {"choice": "once"})
        pending = await _call(turn, "approval.pending", ids)
        returns = [await _listing(turn, method) for method in _RETURNS]
        answer = await _call(
            turn, "approval.respond", ids | (right if choice == "once" else {}) | {"choice": choice}
        )
        ran = await has_run(turn)
        astray.require(astray.get("resolved") == 0, "no approval to be resolved by another's id", "one was")
        acknowledged = [receipt.get("acknowledged") for receipt in receipts]
        receipts[1].require(
            acknowledged == [False, True], "only the open approval to be acknowledged", "not so"
        )
        rows = pending.rows("approvals")
        is_as_asked = len(rows) == 1 and all(rows[0].get(key, asked[key]) == asked[key] for key in asked)
        pending.require(is_as_asked, "the one open approval, as it was asked", "another list")
        for state in returns:
            shown = state.get("pending_approval") or {}
            is_same = all(shown.get(key) == asked[key] for key in asked.keys() - {"session_id"})
            state.require(is_same, "pending_approval to be the approval as it was asked", "it differs")
        answer.require(answer.get("resolved") == 1, "one approval to be resolved", "another count")
        answer.require(ran == (choice == "once"), f"the choice {choice} to decide", "the opposite happened")
        pending = await _call(turn, "approval.pending", ids)
        pending.require(not pending.rows("approvals"), "no approval after its answer", "it is still pending")
        for state in [await _listing(turn, method) for method in _RETURNS]:
            state.require(not state.get("pending_approval"), "no pending_approval after its answer", "one")


@gateway_check("native.approval.all", source=SOURCE, subjects=["approval.respond"])
@retried
async def one_answer_settles_all(target: Target) -> None:
    """Of several approvals that are open at once, a choice settles the oldest, or with `all` each one."""
    (await scripted_gateway(target)).policy.admit_method("approval.respond")
    steps = [{"approval": f"sh -c 'echo hermes-testkit {number}'", "parallel": True} for number in range(3)]
    # Only in a desktop session does Hermes ask about all commands of a reply before it runs the first.
    async with playing(target, script(*steps, "Done."), opt_in=True, source="desktop") as turn:
        await turn.needed_request("approval")
        try:
            before = await target.poll(
                lambda: turn.call("approval.pending"), lambda now: len(now.rows("approvals")) == len(steps)
            )
        except Failed:
            require_undisturbed(turn.events)
            raise Unsupported("the gateway asks about one command at a time") from None
        first = await turn.call("approval.respond", choice="once", all=False)
        after = await turn.call("approval.pending")
        rest = await turn.call("approval.respond", choice="once", all=True)
        if not (await turn.call("approval.pending")).rows("approvals"):
            await has_run(turn)
        require_undisturbed(turn.events)
        first.require(first.get("resolved") == 1, "one approval to be resolved without all", "another count")
        after.require(after.rows("approvals") == before.rows("approvals")[1:], "all but the oldest", "others")
        rest.require(rest.get("resolved") == 2, "the other two to be resolved with all", "another count")
        ran = [dig(ending, "result", "exit_code") == 0 for ending in turn.payloads("tool.complete")]
        turn.require(ran == [True] * len(steps), "each command to run, once", "not so")
