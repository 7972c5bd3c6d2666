"""A story for each method of sessions, turns and server requests."""

from tests.mocks.gateway.stories import Story

LIVE = {"session_id": "$session.create.session_id"}
STORED = {"session_id": "$session.create.stored_session_id"}
FOREIGN = {"id": "$session.foreign.list.sessions.0.id"}

CREATE = ("session.create", {})
OPT_IN = ("client.capabilities", {"server_requests": True})
LIST = ("session.list", {})
LIST_FOREIGN = ("session.foreign.list", {})
ACTIVE = ("session.active_list", {})


def live(method, **params):
    return method, LIVE | params


def say(text):
    return live("prompt.submit", text=text)


HISTORY = live("session.history")
EVENTS = live("session.events.since")
PENDING = live("approval.pending")
CLOSE = live("session.close")
GOAL = live("command.dispatch", name="goal", arg="Ship it")
CONTROL = live("session.control.read")
ASK = say('@script [{"approval": "rm -rf x"}]')

TALKED = [CREATE, say("Hello")]
STALLED = [CREATE, say('@script ["Wait", {"hold": "for ever"}]')]
ASKING = [OPT_IN, CREATE, ASK, EVENTS, PENDING]
CLARIFYING = [OPT_IN, CREATE, say('@script [{"clarify": "Which?"}]'), EVENTS]
REQUEST = "$session.events.since.open_requests.0.id"
APPROVAL = "$approval.pending.approvals.0.request_id"


async def ask_and_look(client):
    return await client.play(ASK, PENDING)


def after_a_turn(probe):
    return Story(given=[CREATE], cause=say("Hello"), probe=probe)


STORIES = {
    "approval.pending": Story(given=[OPT_IN, CREATE], cause=ASK, probe=PENDING),
    "approval.received": Story(
        given=ASKING,
        cause=live("approval.respond", choice="deny"),
        probe=live("approval.received", request_id=APPROVAL),
    ),
    "approval.respond": Story(given=ASKING, cause=live("approval.respond", choice="once"), probe=PENDING),
    "clarify.lock": Story(
        given=CLARIFYING,
        cause=("clarify.lock", {"request_id": REQUEST, "question_id": "q0", "answer": "That"}),
        probe=HISTORY,
    ),
    "client.capabilities": Story(given=[CREATE], cause=OPT_IN, probe=ask_and_look),
    "command.dispatch": Story(given=[CREATE], cause=GOAL, probe=CONTROL),
    "prompt.background": Story(given=[CREATE], cause=live("prompt.background", text="Look"), probe=EVENTS),
    "prompt.btw": Story(given=[CREATE], cause=live("prompt.btw", text="Why?"), probe=EVENTS),
    "prompt.submit": after_a_turn(HISTORY),
    "request.answer": Story(
        given=ASKING, cause=("request.answer", {"id": REQUEST, "result": {"choice": "once"}}), probe=PENDING
    ),
    "session.activate": after_a_turn(live("session.activate")),
    "session.active_list": Story(cause=CREATE, probe=ACTIVE),
    "session.branch": Story(given=TALKED, cause=live("session.branch"), probe=LIST),
    "session.close": Story(given=[CREATE], cause=CLOSE, probe=ACTIVE),
    "session.compress": Story(
        given=[*TALKED, say("Two"), say("Three")], cause=live("session.compress"), probe=HISTORY
    ),
    "session.context_breakdown": after_a_turn(live("session.context_breakdown")),
    "session.control": Story(
        given=[CREATE, GOAL], cause=live("session.control", action="goal.pause"), probe=CONTROL
    ),
    "session.control.read": Story(given=[CREATE], cause=GOAL, probe=CONTROL),
    "session.create": Story(cause=CREATE, probe=ACTIVE),
    "session.cwd.set": Story(
        given=[CREATE], cause=live("session.cwd.set", cwd="/srv"), probe=live("session.activate")
    ),
    "session.delete": Story(given=[*TALKED, CLOSE], cause=("session.delete", STORED), probe=LIST),
    "session.events.since": after_a_turn(EVENTS),
    "session.events.stats": Story(cause=CREATE, probe=("session.events.stats", {})),
    "session.foreign.import": Story(
        given=[LIST_FOREIGN], cause=("session.foreign.import", FOREIGN), probe=LIST
    ),
    "session.foreign.preview": Story(
        given=[LIST_FOREIGN],
        cause=("session.foreign.import", FOREIGN),
        probe=("session.foreign.preview", FOREIGN),
    ),
    "session.history": after_a_turn(HISTORY),
    "session.interrupt": Story(given=STALLED, cause=live("session.interrupt"), probe=ACTIVE),
    "session.list": after_a_turn(LIST),
    "session.most_recent": after_a_turn(("session.most_recent", {})),
    "session.redirect": Story(given=STALLED, cause=live("session.redirect", text="No"), probe=HISTORY),
    "session.resume": Story(given=[*TALKED, CLOSE], cause=("session.resume", STORED), probe=ACTIVE),
    "session.set_hidden": Story(given=TALKED, cause=live("session.set_hidden"), probe=LIST),
    "session.status": after_a_turn(live("session.status")),
    "session.steer": Story(
        given=STALLED, cause=live("session.steer", text="Also"), probe=live("session.activate")
    ),
    "session.title": Story(given=[CREATE], cause=live("session.title", title="Plans"), probe=LIST),
    "session.undo": Story(given=TALKED, cause=live("session.undo"), probe=HISTORY),
    "session.usage": after_a_turn(live("session.usage")),
    "session.workspace.move": Story(
        given=[CREATE],
        cause=("session.workspace.move", {"session_key": STORED["session_id"], "cwd": "/srv"}),
        probe=live("session.activate"),
    ),
}
