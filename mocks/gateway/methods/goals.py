"""A session's standing goal: set with the `goal` command, then read and changed by `session.control`.

The mock keeps the goal but does not evaluate it, so a goal starts no turns. It has no loops or heartbeats.
"""

from hashlib import sha256

import orjson

from ...core.registry import method
from ..live.session import Session
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

ACTIONS = {
    "goal": ("pause", "resume", "clear", "unwait"),
    "subgoal": ("add", "remove", "clear"),
    "loop": ("pause", "resume", "stop"),
    "heartbeat": ("pause", "resume", "clear"),
}
MAX_TURNS = 20
TERMS = ("outcome", "verification", "constraints", "boundaries", "stop_when")


def goal_command(call: MethodCall, argument: str) -> Json:
    """Run `/goal`: set a goal, or show, pause, resume or clear it."""
    session = call.session()
    if argument in ("", "status", *ACTIONS["goal"]):
        said = {"type": "exec", "output": _change_goal(session, argument)}
    else:
        limits = {"turns_used": 0, "max_turns": MAX_TURNS, "contract": dict.fromkeys(TERMS, ""), "gates": []}
        started = {"status": "active", "subgoals": [], "created_at": call.env.clock.now()}
        session.stored.goal = {"title": argument, **started, **limits}
        said = {"type": "send", "notice": f"Goal set: {argument}", "message": argument}
    _publish(session)
    return said


@method("session.control.read")
def read(call: MethodCall) -> Json:
    call.profile()
    return {"control": _snapshot(call.session())}


@method("session.control")
def control(call: MethodCall) -> Json:
    call.profile()
    subject, _, verb = call.optional_text("action").partition(".")
    if verb not in ACTIONS.get(subject, ()):
        known = ", ".join(f"{name}.{action}" for name, actions in ACTIONS.items() for action in actions)
        raise RpcError(4004, f"action must be one of: {known}")
    session, arguments = call.session(), call.params.get("args")
    if subject == "goal":
        output = _change_goal(session, verb)
    elif subject == "subgoal":
        output = _change_subgoals(session, verb, arguments if isinstance(arguments, dict) else {})
    else:
        output = f"No {subject} set."
    said = {"type": "exec", "output": output, "notice": None, "message": None, "display": None}
    return {"control": _publish(session), "dispatch": said}


def _change_goal(session: Session, verb: str) -> str:
    goal = session.stored.goal
    if goal is None:
        return "No goal set."
    if verb == "clear":
        session.stored.goal = None
        return "Goal cleared."
    if verb == "pause":
        goal = goal | {"status": "paused", "paused_reason": "user-paused"}
    elif verb == "resume":
        goal = {key: goal[key] for key in goal if key != "paused_reason"} | {"status": "active"}
    session.stored.goal = goal
    return f"Goal {goal['status']}: {goal['title']}"


def _change_subgoals(session: Session, verb: str, arguments: Json) -> str:
    goal = session.stored.goal
    if goal is None:
        raise RpcError(4004, "no active goal")
    subgoals = [] if verb == "clear" else list(goal["subgoals"])
    if verb == "add":
        if not (text := str(arguments.get("text") or "").strip()):
            raise RpcError(4004, "args.text is required")
        subgoals.append(text)
    elif verb == "remove":
        index = arguments.get("index")
        if not (isinstance(index, int) and 1 <= index <= len(subgoals)):
            raise RpcError(4004, f"args.index must be from 1 to {len(subgoals)}")
        del subgoals[index - 1]
    session.stored.goal = goal | {"subgoals": subgoals}
    return f"Subgoals: {len(subgoals)}"


def _snapshot(session: Session) -> Json:
    goal = session.stored.goal
    revision = sha256(orjson.dumps(goal)).hexdigest() if goal else ""
    updated_at = goal["created_at"] if goal else 0
    return {"goal": goal, "loop": None, "heartbeat": None, "revision": revision, "updated_at": updated_at}


def _publish(session: Session) -> Json:
    snapshot = _snapshot(session)
    session.emit("session.control.update", {"control": snapshot})
    return snapshot
