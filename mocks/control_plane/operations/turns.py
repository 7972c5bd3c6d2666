"""Submitting turns, reading them, and stopping, steering or approving them."""

from ...core.clock import settle
from ...core.registry import operation, rule
from ..call import OperationCall
from ..conversation import ACTIVE, UNFINISHED, Conversation
from ..link import Frame
from ..problems import Problem, unsupported
from ..stores import Document
from ..tool_approval import decide

MAX_QUEUED = 100
CHOICES = {"allow_once": "once", "allow_session": "session", "deny": "deny"}


@operation("submitTurn")
async def submit_turn(call: OperationCall) -> Document:
    conversation, body = Conversation.of(call), call.body
    runtime = conversation.runtime.ready()
    if body.get("toolBindingIds"):
        raise unsupported("turn override", "Bind the tools to the profile instead")
    prompt = {"content": body["content"], "mode": body.get("mode", "enqueue")}
    async with conversation.lock():
        if len(conversation.turns("queued")) >= MAX_QUEUED:
            raise Problem(429, "Too many turns", f"At most {MAX_QUEUED} turns may wait", retryable=True)
        turn = {
            "id": call.new_id("turn"),
            "sessionId": conversation.id,
            "output": [],
            "createdAt": call.now(),
        }
        parents = {f"_{name}": id for name, id in runtime.ids.items()}
        return runtime.add("turn", turn | parents | await conversation.admit(prompt))


@operation("getTurn")
async def get_turn(call: OperationCall) -> Document:
    conversation = Conversation.of(call)
    turn = _turn(call)
    if turn["status"] not in UNFINISHED:
        return turn
    conversation.runtime.ready()
    async with conversation.lock():
        return await _refreshed(call, conversation)


def _turn(call: OperationCall) -> Document:
    return call.get("turn", call.path["turnId"], sessionId=call.path["sessionId"])


async def _refreshed(call: OperationCall, conversation: Conversation) -> Document:
    """A gateway in this process first gets the time to finish whatever needs no waiting."""
    while (turn := _turn(call))["status"] in UNFINISHED:
        waiting = len(conversation.turns("queued"))
        await settle()
        await conversation.advance()
        if len(conversation.turns("queued")) == waiting:
            return _turn(call)
    return turn


@operation("actOnTurn")
async def act_on_turn(call: OperationCall) -> Document:
    conversation = Conversation.of(call)
    _turn(call)
    conversation.runtime.ready()
    method, params = native_action(call, call.body)
    async with conversation.lock():
        return await act(conversation, await _refreshed(call, conversation), method, params)


@rule
def native_action(call: OperationCall, action: Document) -> tuple[str, Frame]:
    """Return the native method and params of a turn action."""
    match action.get("type"):
        case "stop":
            return "session.interrupt", {}
        case "steer":
            return "session.steer", {"text": action["content"]}
        case "approval" if action.get("requestId") and action.get("decision") in CHOICES:
            return "approval.respond", {
                "request_id": action["requestId"],
                "choice": CHOICES[action["decision"]],
            }
        case "approval":
            raise Problem(422, "Invalid approval", f"Send a requestId, and one of: {', '.join(CHOICES)}")
    raise Problem(422, "Invalid turn action", "Use stop, steer or approval")


@rule
async def act(conversation: Conversation, turn: Document, method: str, params: Frame) -> Frame:
    """Carry out an action. Hermes acts on whatever is running, so it hears only of that turn's."""
    scope = conversation.scope
    if turn["status"] in ACTIVE:
        if method != "approval.respond":
            return await conversation.call(method, **params)
        if decide(scope, turn, params["request_id"], params["choice"]):
            return {"resolved": 1}
        result = await conversation.call(method, **params)
        if result.get("resolved"):
            scope.update(
                "turn", turn["id"], {"_answered": [*turn.get("_answered", ()), params["request_id"]]}
            )
        return result
    if method == "approval.respond":
        return {"resolved": 0}
    if method == "session.steer":
        return {"status": "rejected", "text": params["text"]}
    if turn["status"] != "queued":
        return {"status": "not_interrupted"}
    scope.update("turn", turn["id"], conversation.ending("stopped"))
    return {"status": "interrupted"}
