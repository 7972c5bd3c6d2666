"""Running slash commands: `slash.exec` gives text to show, and `command.dispatch` something to do."""

from collections.abc import Callable

from ....core.registry import method
from ...home.mcp_client import session_tools
from ...live.session import Session
from ...messages import Json, RpcError
from ...rpc.call import MethodCall
from .. import config, goals, sessions, transcripts
from .catalog import COMMANDS, canonical

# The `config.set` key of each command that changes a setting.
SETTINGS = {name: name for name in ("model", "personality", "reasoning", "yolo", "busy", "verbose", "skin")}
SETTINGS["approvals"] = "approvals.mode"


def _with(call: MethodCall, **params: str) -> MethodCall:
    """A call in the same session, with other params."""
    return MethodCall(call.connection, call.method, {"session_id": call.session().id, **params})


def _take_back(session: Session, count: int, code: int) -> str:
    """Drop the latest turns, and return the prompt of the earliest of them."""
    session.require_idle()
    if not (turns := session.stored.user_turns[-count:]):
        raise RpcError(code, "this session has no prompt to take back")
    prompt = session.stored.messages[turns[0]]["text"]
    del session.stored.messages[turns[0] :]
    return prompt


def _queue(_call: MethodCall, argument: str) -> Json:
    if not argument:
        raise RpcError(4004, "write the prompt after the command")
    return {"type": "send", "message": argument}


def _steer(call: MethodCall, argument: str) -> Json:
    as_prompt = _queue(call, argument)
    if (session := call.optional_session()) is None:
        return as_prompt
    session.steer(argument)
    return {"type": "exec", "output": f"The agent will be told: {argument[:80]}"}


def _retry(call: MethodCall, _argument: str) -> Json:
    return {"type": "send", "message": _take_back(call.session(), 1, 4018)}


def _undo(call: MethodCall, argument: str) -> Json:
    session = call.session()
    if argument and not (argument.isdecimal() and len(argument) < 10):
        raise RpcError(4004, "/undo takes a number of turns")
    prompt = _take_back(session, max(1, int(argument or 1)), 4018)
    return {
        "type": "prefill",
        "message": prompt,
        "notice": "Taken back. Change the prompt, or write another.",
    }


def _compress(call: MethodCall, _argument: str) -> Json:
    return {"type": "exec", "output": transcripts.compress(_with(call))["summary"]["headline"]}


DISPATCHED: dict[str, Callable[[MethodCall, str], Json]] = {
    "compress": _compress,
    "goal": goals.goal_command,
    "queue": _queue,
    "retry": _retry,
    "steer": _steer,
    "undo": _undo,
}


@method("command.dispatch")
def dispatch(call: MethodCall) -> Json:
    name = canonical(call.optional_text("name"))
    if name not in DISPATCHED:
        raise RpcError(4018, f"command.dispatch takes one of: {', '.join(DISPATCHED)}")
    return DISPATCHED[name](call, call.optional_text("arg"))


@method("slash.exec")
def execute(call: MethodCall) -> Json:
    call.session()
    typed, _, argument = call.text("command", 4004).partition(" ")
    name, argument = canonical(typed), argument.strip()
    if name in DISPATCHED:
        return DISPATCHED[name](call, argument)
    if not name:
        return {"output": f"Unknown command /{typed.lstrip('/')[:100]}. /help lists the commands."}
    try:
        return {
            "output": _setting(call, name, argument) if name in SETTINGS else _output(call, name, argument)
        }
    except RpcError as refusal:
        return {"output": refusal.message}


def _setting(call: MethodCall, name: str, value: str) -> str:
    if value or name in ("yolo", "verbose"):
        value = config.set_value(_with(call, key=SETTINGS[name], value=value))["value"]
    else:
        value = (
            call.session().model if name == "model" else config.get(_with(call, key=SETTINGS[name]))["value"]
        )
    return f"{name.capitalize()}: {value}"


def _output(call: MethodCall, name: str, argument: str) -> str:
    session = call.session()
    match name:
        case "help":
            lines = [f"/{name:<12} {command.description}" for name, command in COMMANDS.items()]
        case "history":
            lines = [
                f"{row['role']}: {row.get('text') or row.get('name')}" for row in session.stored.transcript
            ]
        case "profile":
            lines = [f"Profile: {session.profile.name}", f"Home: {session.profile.path}"]
        case "sessions":
            lines = [f"{row['id']}  {row['title']}" for row in sessions.list_stored(_with(call))["sessions"]]
        case "status":
            lines = [transcripts.status(call)["output"]]
        case "title":
            lines = [f"Title: {sessions.title(_with(call, title=argument) if argument else call)['title']}"]
        case "tools":
            lines = [
                f"{toolset}: {', '.join(tools)}" for toolset, tools in session_tools(session.profile).items()
            ]
        case "usage":
            lines = [f"{key}: {value}" for key, value in session.usage().items()]
        case "version":
            lines = [f"Hermes Agent v{call.env.personality.versions['hermes']}"]
        case _:
            lines = [f"/{name} is for the client to carry out."]
    return "\n".join(lines) or "Nothing so far."
