"""Turn scenarios that run alike on the mock and on real Hermes, and the trace that each leaves."""

from contextlib import AsyncExitStack

from hermes_testkit.mocks.adapters.server import address, bind, listening
from hermes_testkit.mocks.core.messages import Response
from tests.mocks.gateway.peer import kind_of, peer_of

SCENARIOS = {}
REMOVE = {"approval": "rm -rf ./scratch"}
ECHO = {"tool": "terminal", "arguments": {"command": "true"}}
UNKNOWN = {"tool": "multiply", "arguments": {"a": 12, "b": 8}}
INCIDENTAL = {None, "gateway.ready", "thinking.delta", "session.usage", "sessions.changed"}


def scenario(play):
    SCENARIOS[play.__name__] = play
    return play


class Stage(AsyncExitStack):
    """One session on a gateway whose model is fed by `scripts`, and whose profile `configure` edits."""

    def __init__(self, name, url, scripts, configure):
        super().__init__()
        self.name, self.url, self.scripts, self.configure = name, url, scripts, configure
        self.peers, self.notes = [], []
        self.session_id = self.stored_id = None

    async def connect(self, opt_in=True):
        self.peer = await self.enter_async_context(peer_of(self.url))
        self.peers.append(self.peer)
        await self.peer.call("client.capabilities", server_requests=opt_in)

    async def start(self, *scripts, opt_in=True):
        """Open a session and submit its first prompt."""
        self.scripts.add(*scripts)
        await self.connect(opt_in)
        created = await self.peer.call("session.create")
        self.session_id, self.stored_id = created["session_id"], created["stored_session_id"]
        await self.peer.until("session.info")
        await self.act("prompt.submit", text=f"Play {self.name}")

    async def act(self, method, **params):
        """Call a method of the session, and note the plain parts of its outcome."""
        reply = await self.peer.request(method, **{"session_id": self.session_id} | params)
        result = reply.get("result") or reply["error"]
        noted = ("status", "code", "resolved", "removed", "acknowledged", "running", "count", "message_count")
        self.notes.append((method, {key: result[key] for key in noted if key in result}))
        return result

    async def pause_in_text(self, name, *later):
        await self.start(["First", {"hold": name}, " part"], *later)
        await self.peer.until("message.delta")

    async def trace(self):
        """The session's events in order, what its calls gave, and its history."""
        history = await self.act("session.history")
        await self.peer.call("session.close", session_id=self.session_id)
        events = []
        for frame in (frame for peer in self.peers for frame in peer.frames):
            if kind_of(frame) not in INCIDENTAL and frame["params"]["session_id"] == self.session_id:
                _add(events, kind_of(frame), frame["params"].get("payload", frame["params"]))
        rows = [(row["role"], row.get("name"), row.get("display_kind")) for row in history["messages"]]
        return {"events": events, "calls": self.notes, "history": rows}


def _add(events, kind, payload):
    if kind.endswith(".delta") and events[-1][0] == kind:
        events[-1] = (kind, events[-1][1] + payload["text"])
    # The model's own title comes from a thread that races the end of the turn.
    elif kind != "session.title" or all(seen != kind for seen, _ in events):
        events.append((kind, _gist(kind, payload)))


def _gist(kind, payload):
    """What must agree beyond the order: all but ids, times, token counts and Hermes's own prose."""
    match kind:
        case "message.delta" | "reasoning.delta" | "reasoning.available":
            return payload["text"]
        case "message.complete" if payload["status"] == "error":
            surface = payload["error_surface"]
            return (
                payload["error"],
                payload["recoverable"],
                surface["layer"],
                surface["code"],
                surface["retryable"],
            )
        case "message.complete":
            return payload["status"], payload["text"], payload.get("reasoning")
        case "tool.complete":
            result = payload["result"]
            keys = ("status", "exit_code", "responses", "result")
            return payload["name"], {key: result[key] for key in keys if key in result}
    keys = ("name", "args", "running", "reason", "method", "command", "choices", "questions", "kind")
    keys += ("already_streamed", "question", "description")
    return {key: payload[key] for key in keys if key in payload}


@scenario
async def streamed_text(stage):
    await stage.start("Hello from the script")
    await stage.peer.end_of_turn()


@scenario
async def unscripted_turns_and_undo(stage):
    await stage.start()
    await stage.peer.end_of_turn()
    await stage.act("prompt.submit", text="Again")
    await stage.peer.end_of_turn()
    await stage.act("session.undo")


@scenario
async def rewinding(stage):
    await stage.start()
    await stage.peer.end_of_turn()
    await stage.act("prompt.submit", text="Second")
    await stage.peer.end_of_turn()
    first, _, second, _ = (row["row_id"] for row in (await stage.act("session.history"))["messages"])
    await stage.act("prompt.submit", text="Unconfirmed", truncate_before_row_id=second)
    for target in (
        {},
        {"truncate_before_user_ordinal": 1},
        {"truncate_before_row_id": 10**6},
        {"truncate_before_row_id": second, "truncate_before_user_ordinal": 0},
        {"truncate_before_row_id": first},
        {"truncate_before_row_id": second},
    ):
        await stage.act("prompt.submit", text="Rewritten", confirm_truncate=True, **target)
    await stage.peer.end_of_turn()


@scenario
async def live_and_stored_ids(stage):
    await stage.start([ECHO, "It ran"])
    await stage.peer.end_of_turn()
    await stage.act("session.history", session_id=stage.stored_id)
    await stage.act("session.resume")
    await stage.act("session.delete", session_id=stage.stored_id)
    branch = await stage.act("session.branch", name="A branch")
    await stage.act("session.title", title="A branch")
    await stage.act("session.close", session_id=branch["session_id"])
    resumed = await stage.act("session.resume", session_id="A branch")
    await stage.act("session.close", session_id=resumed["session_id"])
    await stage.act("session.delete", session_id=branch["stored_session_id"])
    await stage.act("session.resume", session_id="A branch")


@scenario
async def goal_and_subgoals(stage):
    await stage.start()
    await stage.peer.end_of_turn()
    await stage.act("session.control", action="subgoal.clear")
    stage.notes.append((await stage.act("command.dispatch", name="goal", arg="Ship it"))["type"])
    for action, args in [
        ("subgoal.add", {"text": "Test"}),
        ("goal.pause", {}),
        ("subgoal.remove", {"index": 1}),
    ]:
        goal = (await stage.act("session.control", action=action, args=args))["control"]["goal"]
        stage.notes.append([goal[key] for key in ("title", "status", "subgoals", "max_turns")])


@scenario
async def reasoning(stage):
    await stage.start([{"reasoning": "Let me think"}, "Forty-two"])
    await stage.peer.end_of_turn()


@scenario
async def not_streamed(stage):
    stage.configure("model.streaming", False)
    await stage.start([ECHO, "All at once"])
    await stage.peer.end_of_turn()


@scenario
async def one_tool(stage):
    await stage.start([ECHO, "It ran"])
    await stage.peer.end_of_turn()


@scenario
async def text_then_parallel_tools(stage):
    second = {"tool": "terminal", "arguments": {"command": "cd ."}, "parallel": True}
    await stage.start(["Two things", ECHO, second, "Both ran"])
    await stage.peer.end_of_turn()


class Weather:
    """An MCP server with one tool."""

    def __init__(self):
        self.calls = []

    async def handle(self, request):
        if request.method != "POST":
            return Response(405)
        call = request.json()
        if "id" not in call:
            return Response(202)
        if call["method"] == "tools/call":
            self.calls.append(call["params"]["arguments"])
        schema = {"type": "object", "properties": {"city": {"type": "string"}}}
        results = {
            "initialize": {
                "protocolVersion": "2025-03-26",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "weather", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "forecast", "description": "Weather", "inputSchema": schema}]},
            "tools/call": {"content": [{"type": "text", "text": "Sunny"}]},
        }
        return Response(200, {"jsonrpc": "2.0", "id": call["id"], "result": results.get(call["method"], {})})


@scenario
async def mcp_tool(stage):
    weather, listener = Weather(), stage.enter_context(bind("127.0.0.1", 0))
    await stage.enter_async_context(listening(weather, listener))
    stage.configure("mcp_servers.weather.url", f"{address(listener)}/mcp")
    await stage.connect()
    await stage.peer.call("reload.mcp", confirm=True)
    await stage.start([{"tool": "forecast", "arguments": {"city": "Oslo"}}, "Go out"])
    await stage.peer.end_of_turn()
    assert weather.calls == [{"city": "Oslo"}]
    await stage.peer.call("mcp.servers.remove", name="weather")


async def _approval(stage, result):
    await stage.start([REMOVE, "Over"])
    await stage.peer.answer(await stage.peer.until("approval"), result)
    await stage.peer.end_of_turn()


@scenario
async def approval_granted(stage):
    await _approval(stage, {"choice": "once"})


@scenario
async def approval_denied(stage):
    await _approval(stage, {"choice": "deny"})


@scenario
async def approval_with_unknown_choice(stage):
    await _approval(stage, {"choice": "no"})


@scenario
async def approval_for_the_session_by_method(stage):
    await stage.start([REMOVE, {"approval": "rm -rf ./other"}, "Over"])
    request = await stage.peer.until("approval")
    await stage.act("approval.received", request_id=request["params"]["request_id"])
    await stage.act("approval.respond", choice="session")
    await stage.peer.end_of_turn()


@scenario
async def approval_without_opt_in(stage):
    await stage.start([REMOVE, "Over"], opt_in=False)
    await stage.peer.end_of_turn()


@scenario
async def approval_timeout(stage):
    stage.configure("approvals.timeout", 1)
    await stage.start([REMOVE, "Over"])
    await stage.peer.end_of_turn()


@scenario
async def approval_interrupted(stage):
    await stage.start([REMOVE, "Never said"])
    await stage.peer.until("approval")
    await stage.act("session.interrupt")
    await stage.peer.end_of_turn()


@scenario
async def approval_after_reconnect(stage):
    await stage.start([REMOVE, "Over"])
    await stage.peer.until("approval")
    await stage.peer.socket.close()
    await stage.connect()
    resumed = await stage.act("session.resume", session_id=stage.stored_id)
    assert resumed["session_id"] == stage.session_id
    await stage.peer.answer(resumed["open_requests"][0], {"choice": "once"})
    await stage.peer.end_of_turn()


@scenario
async def clarify(stage):
    await stage.start([{"clarify": "Which?", "choices": ["red", "blue"]}, "Noted"])
    await stage.peer.answer(await stage.peer.until("clarify"), {"answers": {"q0": "red (Recommended)"}})
    await stage.peer.end_of_turn()


@scenario
async def clarify_locked_one_by_one(stage):
    await stage.start([{"clarify": ["Who?", "When?"]}, "Noted"])
    request = await stage.peer.until("clarify")
    for qid in ("q1", "q0"):
        locked = await stage.peer.call("clarify.lock", request_id=request["id"], question_id=qid, answer=qid)
        stage.notes.append(locked)
    await stage.peer.end_of_turn()


@scenario
async def interrupt_in_text(stage):
    await stage.pause_in_text("interrupt")
    await stage.act("session.undo")
    await stage.act("session.interrupt")
    await stage.peer.end_of_turn()


@scenario
async def redirect_in_text(stage):
    await stage.pause_in_text("redirect", {"match": "Instead", "steps": ["Changed course"]})
    await stage.act("session.redirect", text="Instead")
    await stage.peer.end_of_turn()


@scenario
async def submit_while_busy(stage):
    await stage.pause_in_text("busy", "Changed course")
    await stage.act("prompt.submit", text="Instead")
    await stage.peer.end_of_turn()


@scenario
async def steer_in_text(stage):
    await stage.pause_in_text("steer")
    await stage.act("session.steer", text="Also this")
    stage.scripts.release("steer")
    await stage.peer.end_of_turn()
    await stage.peer.end_of_turn()


@scenario
async def steer_in_a_tool(stage):
    stage.configure("display.busy_input_mode", "steer")
    await stage.start([REMOVE, "Over"])
    request = await stage.peer.until("approval")
    await stage.act("prompt.submit", text="Also this")
    await stage.peer.answer(request, {"choice": "once"})
    await stage.peer.end_of_turn()


@scenario
async def queued_prompts_merge(stage):
    await stage.pause_in_text("queue")
    await stage.act("prompt.submit", text="One", queued=True)
    await stage.act("prompt.submit", text="Two", queued=True)
    stage.scripts.release("queue")
    await stage.peer.end_of_turn()
    await stage.peer.end_of_turn()


@scenario
async def side_question(stage):
    await stage.start("Main answer", "Side answer")
    await stage.peer.end_of_turn()
    await stage.act("prompt.btw", text="By the way?")
    stage.notes.append((await stage.peer.payload("btw.complete"))["text"])


@scenario
async def model_400(stage):
    await stage.start([{"error": 400}])
    await stage.peer.end_of_turn()


@scenario
async def model_401(stage):
    await stage.start([{"error": 401}])
    await stage.peer.end_of_turn()


@scenario
async def model_500(stage):
    await stage.start([{"error": 500, "times": 4}])  # 0.22.2 also tries once without streaming
    await stage.peer.end_of_turn()


@scenario
async def model_500_once(stage):
    await stage.start([{"error": 500, "times": 1}, "Second try"])
    await stage.peer.end_of_turn()


@scenario
async def unknown_tool(stage):
    await stage.start(["Let me see", UNKNOWN, "It is not there"])
    await stage.peer.end_of_turn()


@scenario
async def unknown_mcp_tool(stage):
    await stage.start([{"tool": "mcp__nowhere__multiply"}, "It is not there"])
    await stage.peer.end_of_turn()


@scenario
async def unknown_tool_beside_a_known_one(stage):
    await stage.start(["Two things", ECHO, UNKNOWN | {"parallel": True}, "One ran"])
    await stage.peer.end_of_turn()


@scenario
async def unknown_tool_three_times(stage):
    await stage.start([UNKNOWN, UNKNOWN, UNKNOWN, "Never said"])
    await stage.peer.end_of_turn()


async def play(name, url, scripts, configure):
    async with Stage(name, url, scripts, configure) as stage:
        await SCENARIOS[name](stage)
        return await stage.trace(), stage.peers
