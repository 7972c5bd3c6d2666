"""A session's turns, followed through the gateway's event replay and the link's recorder.

Hermes has no turn ids, and merges prompts that wait. So a turn waits here until the session is
idle, and then owns the events up to the next `message.complete`.
"""

import asyncio
from contextlib import suppress
from typing import Any

from ..core.registry import rule
from .call import OperationCall
from .link import Frame, NativeError
from .problems import Problem
from .profile_runtime import ProfileRuntime
from .stores import Document

ACTIVE = ("running", "waiting_for_approval")
UNFINISHED = ("queued", *ACTIVE)


class Conversation:
    """One stored session, with the means to start and follow its turns."""

    def __init__(self, runtime: ProfileRuntime, session_id: str) -> None:
        self.runtime, self.scope, self.env = runtime, runtime.scope, runtime.env
        self.id = session_id
        self.session = self.scope.get("session", session_id, **runtime.ids)

    @classmethod
    def of(cls, call: OperationCall) -> "Conversation":
        return cls(ProfileRuntime.of(call), call.path["sessionId"])

    def lock(self) -> asyncio.Lock:
        """Hold it while reading or changing the turns."""
        return self.runtime.link.lock(self.id)

    def turns(self, *statuses: str) -> list[Document]:
        return [
            turn for status in statuses for turn in self.scope.find("turn", sessionId=self.id, status=status)
        ]

    def update(self, changes: Document) -> Document:
        self.session = self.scope.update("session", self.id, changes)
        return self.session

    @property
    def live_id(self) -> str:
        """The native session's id, which changes when it is resumed."""
        return self.scope.get("session", self.id)["nativeSessionId"]

    async def call(self, method: str, /, **params: Any) -> Frame:
        """A native call on the live session."""
        return await self.runtime.call(method, session_id=self.live_id, **params)

    @rule
    async def is_busy(self) -> bool:
        """Asking also attaches the retained socket, which keeps the session alive after a reconnect."""
        return bool((await self.call("session.activate", omit_messages=True)).get("running"))

    @rule
    async def admit(self, prompt: Document) -> Document:
        """The fields of a new turn: started, or queued behind the work in progress."""
        await self.advance()
        busy = await self.is_busy()
        if prompt["mode"] == "steer" or not (busy or self.turns(*UNFINISHED)):
            return await self.start(prompt, busy)
        if not self.turns("queued"):
            self.env.spawn(self._drain())
        return {"status": "queued", "_prompt": prompt}

    async def start(self, prompt: Document, busy: bool = False) -> Document:
        bindings = [binding["id"] for binding in self.runtime.bindings()]
        if not set(bindings) <= set(self.scope.get("session", self.id).get("_promptedWith", ())):
            await self.call("process.list")  # waits until the agent is built, as a reload does not
            await self.reload_tools()
            self.update({"_promptedWith": bindings})
        session = self.runtime.with_profile("session.activate", {"session_id": self.live_id})
        await self.runtime.link.record(session, turns=2 if busy and prompt["mode"] != "steer" else 1)
        replay = await self.call("session.events.since")
        native = await self.call("prompt.submit", text=prompt["content"], queued=prompt["mode"] != "steer")
        joined = native.get("status") in ("steered", "redirected")
        return {
            "status": "running",
            "native": native,
            "eventCursor": replay.get("latest_seq", 0),
            "eventEpoch": replay.get("epoch"),
            "_prompt": None,
            "_awaitsStart": not joined and (busy or native.get("status") == "queued"),
        }

    async def reload_tools(self) -> Frame:
        result = await self.call("reload.mcp", confirm=True)
        if result.get("status") == "confirm_required":
            raise Problem(502, "Tool reload incomplete", "Hermes did not reload its MCP servers")
        return result

    async def advance(self) -> None:
        """Bring the turns in progress up to date, and start the next one if the session is idle."""
        for turn in self.turns(*ACTIVE):
            await self.follow(turn)
        if self.turns(*ACTIVE) or not (queued := self.turns("queued")):
            return
        try:
            changes = {} if await self.is_busy() else await self.start(queued[0]["_prompt"])
        except Problem as problem:  # it may have been sent, and a prompt is never sent twice
            changes = self.ending("failed", problem)
        if changes:
            self.scope.update("turn", queued[0]["id"], changes)

    async def _drain(self) -> None:
        """Start queued turns for a client that listens to events and never polls."""
        pause = 0.005
        with suppress(Problem):
            while True:
                await asyncio.sleep(pause := min(pause * 2, 0.25))
                self.runtime = ProfileRuntime.find(self.scope, self.runtime.ids).ready()
                async with self.lock():
                    await self.advance()
                    if not self.turns("queued"):
                        return

    async def follow(self, turn: Document) -> None:
        replay = await self.call("session.events.since", last_seen=turn["eventCursor"])
        recorder, live_id = self.runtime.link.recorder, self.live_id
        changes = self.progress(turn, recorder.filled(live_id, turn["eventCursor"], replay))
        if any(turn.get(key) != value for key, value in changes.items()):
            self.scope.replace("turn", turn | changes)  # if another replica was quicker, it saw the same
        if not self.turns(*ACTIVE):
            recorder.forget(live_id)

    @rule
    def progress(self, turn: Document, replay: Frame) -> Document:
        """What the events since the turn's cursor change in it."""
        lost = replay.get("epoch") != turn["eventEpoch"] or replay.get("latest_seq", 0) < turn["eventCursor"]
        output = Output(turn)
        for event in () if lost else replay.get("events", ()):
            if completion := output.take(event):
                return output.fields(event.get("seq", 0)) | self._completed(completion)
        if lost or replay.get("truncated"):
            detail = "The runtime restarted, or no longer has this turn's events"
            return self.ending("failed", Problem(502, "Event history unavailable", detail))
        waiting = turn.get("pendingToolCall") or (output.started and _is_asking(turn, replay))
        return output.fields(replay.get("latest_seq", 0)) | {"status": ACTIVE[bool(waiting)]}

    def _completed(self, completion: Frame) -> Document:
        if completion.get("error") or completion["status"] == "error":
            detail = str(completion.get("error") or completion.get("text") or "")
            ending = self.ending("failed", Problem(502, "Turn failed", detail))
        else:
            ending = self.ending("stopped" if completion["status"] == "interrupted" else "completed")
        return ending | {"nativeCompletion": completion}

    def ending(self, status: str, problem: Problem | None = None) -> Document:
        error = {"error": problem.body} if problem else {}
        return {"status": status, "completedAt": self.scope.now(), **error}

    def stop_turns(self, *statuses: str) -> None:
        for turn in self.turns(*statuses):
            self.scope.update("turn", turn["id"], self.ending("stopped"))

    async def catch_up(self) -> None:
        """Read the last events of the turns in progress, before the session goes."""
        with suppress(NativeError):
            for turn in self.turns(*ACTIVE):
                await self.follow(turn)
        self.runtime.link.recorder.forget(self.live_id)


def _is_asking(turn: Document, replay: Frame) -> bool:
    """Hermes still lists an approval for a moment after it has taken the answer."""
    return any(
        (request.get("params") or {}).get("request_id") not in turn.get("_answered", ())
        for request in replay.get("open_requests") or ()
    )


class Output:
    """A turn's text so far: one part to a message, the last of them perhaps still growing."""

    def __init__(self, turn: Document) -> None:
        self.started = not turn.get("_awaitsStart")
        self._messages = [part["text"] for part in turn["output"]]
        self._deltas = [self._messages.pop()] if turn.get("_growing") else []

    def take(self, event: Frame) -> Frame | None:
        """Add an event. Returns the payload of the one that ends the turn."""
        kind, payload = event.get("type"), event.get("payload") or {}
        text = payload["text"] if isinstance(payload.get("text"), str) else ""
        if not self.started:
            self.started = kind == "message.start"
        elif kind == "message.delta":
            # Hermes opens each later message with a blank line that its final text lacks.
            if text := text if self._deltas else text.lstrip("\n"):
                self._deltas.append(text)
        elif kind in ("message.interim", "message.complete"):
            if whole := text or "".join(self._deltas):
                self._messages.append(whole)
            self._deltas = []
            if kind == "message.complete":
                return {"status": "complete"} | payload
        return None

    def fields(self, cursor: int) -> Document:
        texts = self._messages + (["".join(self._deltas)] if self._deltas else [])
        return {
            "output": [{"type": "text", "text": text} for text in texts],
            "eventCursor": cursor,
            "_growing": bool(self._deltas),
            "_awaitsStart": not self.started,
        }
