"""The tool calls of a turn: approvals, questions to the user, MCP tools, and scripted results."""

from dataclasses import replace
from typing import Any

from ....contracts import sample
from ...core.registry import rule
from ...script import ScriptedReply, Step, full_tool_name
from ..home import mcp_client
from ..live.requests import ServerRequest
from ..live.session import Session
from ..live.turn import Cut, Turn
from .client_tools import ask_desktop, request_for

CONSENTS = ("once", "session", "always")
TOOL_SEARCH = ("tool_search", "tool_describe", "tool_call")
RECOMMENDED = " (Recommended)"


@rule
def approves(session: Session, choice: Any) -> bool:
    """Only a known word of consent lets a command run."""
    return choice in CONSENTS


async def with_full_names(session: Session, turn: Turn, reply: ScriptedReply) -> ScriptedReply:
    """The reply, with the MCP tools that it calls named as Hermes names them."""
    if not (reply.calls and session.profile.mcp_servers):
        return reply
    await turn.wait(mcp_client.discover(session.env, session.profile))
    known = _tool_names(session)
    calls = [
        replace(step, value=full_tool_name(step.value, known)) if step.kind == "tool" else step
        for step in reply.calls
    ]
    return replace(reply, calls=calls)


def _tool_names(session: Session) -> list[str]:
    return [name for names in mcp_client.session_tools(session.profile).values() for name in names]


def _is_missing(session: Session, step: Step) -> bool:
    """Whether the session lacks a step's tool. A step with a `result` stands in for its tool."""
    if step.kind != "tool" or "result" in step.options or request_for(session, step):
        return False
    return step.value not in _tool_names(session)


def is_invalid(session: Session, step: Step) -> bool:
    """Whether Hermes refuses the call before it starts, since the model was offered no such tool."""
    return _is_missing(session, step) and name_for_model(session, step) not in TOOL_SEARCH


def refuse(session: Session, step: Step) -> None:
    """Answer an invalid call. Only the history shows it: there is no `tool.start` or `tool.complete`."""
    name, arguments = step.tool_call
    call_id, result = f"call_{session.env.ids.hex(24)}", f"There is no tool named {name}"
    session.stored.add_tool(session.env.clock.now(), call_id, result, name=name, context="", args=arguments)


def name_for_model(session: Session, step: Step) -> str:
    """Unless tool search is off, the model reaches every MCP tool through one named `tool_call`."""
    name = step.tool_call[0]
    direct = session.profile.config.get("tools.tool_search.enabled") in ("off", False)
    return "tool_call" if name.startswith("mcp__") and not direct else name


def ask_ahead(session: Session, calls: list[Step]) -> list[ServerRequest | None]:
    """In a desktop session, a reply of several commands and nothing else is asked about at once."""
    is_batch = session.source == "desktop" and len(calls) > 1
    is_batch = is_batch and all(step.tool_call[0] == "terminal" for step in calls)
    return [_ask_approval(session, step) if is_batch else None for step in calls]


async def run(session: Session, turn: Turn, step: Step, asked: ServerRequest | None) -> None:
    """Call one tool, between its `tool.start` and `tool.complete`. Its approval may have been `asked`."""
    clock = session.env.clock
    name, arguments = step.tool_call
    context = str(arguments.get("command", ""))[:80]
    call = as_sent = {"name": name, "args": arguments}
    if (outer := name_for_model(session, step)) != name:
        as_sent = {"name": outer, "args": {"name": name, "arguments": arguments}}
    # Hermes unwraps a `tool_call` only if it finds the tool.
    call = {"tool_id": f"call_{session.env.ids.hex(24)}"} | (as_sent if _is_missing(session, step) else call)
    started = clock.now()
    session.emit("tool.start", call | {"context": context})
    try:
        result = await _result(session, turn, step, asked)
    except Cut:
        result = {"error": "The tool call was interrupted."}
    session.emit("tool.complete", call | {"duration_s": clock.now() - started, "result": result})
    session.stored.add_tool(clock.now(), call["tool_id"], result, context=context, **as_sent)


async def scripted_request(session: Session, step: Step) -> None:
    """Send any server request and wait for its end. Params that the step lacks come from the contract."""
    env = session.env
    params = step.options.get("params")
    if params is None:
        params = sample(env.contracts.server_requests[step.value].params, env.settings.seed, optional=False)
    await session.requests.ask(session, step.value, params).outcome


async def _result(session: Session, turn: Turn, step: Step, asked: ServerRequest | None) -> Any:
    name, arguments = step.tool_call
    if step.kind == "clarify":
        return await _clarify(session, arguments["questions"])
    asked = asked or _ask_approval(session, step)
    if asked and (refusal := await _refusal(session, asked)):
        blocked = {"output": "", "exit_code": -1, "error": f"BLOCKED: {refusal}", "status": "blocked"}
        return blocked | {"user_summary": f"The command did not run: {refusal}"}
    await turn.checkpoint()
    if duration := step.options.get("duration"):
        await turn.wait(session.env.clock.sleep(duration))
    if "result" in step.options:
        return step.options["result"]
    if method := request_for(session, step):
        return await ask_desktop(session, method, arguments)
    if name.startswith("mcp__"):
        return await turn.wait(mcp_client.call_tool(session.env, session.profile, name, arguments))
    if name != "terminal":
        return {"success": True}
    return {"output": "", "exit_code": 0, "error": None} | (
        {"approval": "The user allowed it."} if asked else {}
    )


def _danger(step: Step) -> str:
    """What an approval is remembered by."""
    return step.options.get("description") or ("recursive delete" if "rm -r" in step.value else step.value)


def _allowlist(session: Session) -> list[str]:
    allowed = session.profile.config.get("command_allowlist")
    return allowed if isinstance(allowed, list) else []


def _is_allowed(session: Session, danger: str) -> bool:
    return session.yolo or danger in session.approved or danger in _allowlist(session)


def _ask_approval(session: Session, step: Step) -> ServerRequest | None:
    """Ask the user, if the step needs that."""
    if step.kind != "approval" or _is_allowed(session, danger := _danger(step)):
        return None
    params = {
        "request_id": session.env.ids.hex(32),
        "command": step.value,
        "description": danger,
        "pattern_key": danger,
        "pattern_keys": [danger],
        "allow_session": True,
        "allow_permanent": True,
        "choices": [*CONSENTS, "deny"],
    }
    return session.requests.ask(session, "approval", params)


async def _refusal(session: Session, request: ServerRequest) -> str | None:
    """Wait for the user, and return why the command may not run, if it may not."""
    answer, danger = await request.outcome, request.params["pattern_key"]
    if answer is None:
        return "the approval timed out." if request.timed_out else "the approval was withdrawn."
    choice = answer.get("choice")
    if not approves(session, choice):
        return "the user denied the command."
    if choice == "session":
        session.approved.add(danger)
    elif choice == "always":
        session.profile.config.set("command_allowlist", [*_allowlist(session), danger])
    return None


async def _clarify(session: Session, questions: list[dict[str, Any]]) -> dict[str, Any]:
    asked = {f"q{index}": question for index, question in enumerate(questions)}
    shown = [_shown(qid, question) for qid, question in asked.items()]
    request = session.requests.ask(session, "clarify", {"questions": shown})
    given = (await request.outcome or {}).get("answers")
    return clarify_result(
        session, request, asked, request.locked | (given if isinstance(given, dict) else {})
    )


@rule
def clarify_result(
    session: Session, request: ServerRequest, asked: dict[str, dict[str, Any]], answers: dict[str, Any]
) -> dict[str, Any]:
    """What the model is told once a `clarify` request has ended. Both mappings are by question id."""
    responses = [
        {
            "question": question["question"],
            "choices_offered": question.get("choices") or None,
            "user_response": _response(answers.get(qid), question),
        }
        for qid, question in asked.items()
    ]
    return {"responses": responses} | ({"timed_out": True} if request.timed_out else {})


def _shown(qid: str, question: dict[str, Any]) -> dict[str, Any]:
    choices = list(question.get("choices", ()))
    if len(choices) > 1:
        choices[0] += RECOMMENDED
    multiple = bool(choices and question.get("multi_select"))
    return {
        "qid": qid,
        "question": question["question"],
        "choices": choices or None,
        "multi_select": multiple,
    }


def _response(answer: Any, question: dict[str, Any]) -> str | list[str]:
    if not answer:
        return ""
    if not (question.get("choices") and question.get("multi_select")):
        return str(answer).strip().removesuffix(RECOMMENDED)
    picked = answer if isinstance(answer, list) else str(answer).split(",")
    return [choice for item in picked if (choice := str(item).strip().removesuffix(RECOMMENDED))]
