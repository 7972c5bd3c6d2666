"""Members' turns in a group room. Each addressed member answers a message once, in a real turn."""

import re
from contextlib import suppress
from dataclasses import dataclass

from ...live.state import GatewayState
from ...messages import Frame, Json, RpcError
from ...transports.local import LocalConnection
from .rooms import Room

OPEN = ("queued", "running", "deferred")


@dataclass
class Task:
    """One member's answer to one message."""

    id: str
    room: Room
    member: Json
    message: Json
    status: str = "queued"
    generation: int = 0
    cancellations: int = 0
    session_id: str = ""
    connection: LocalConnection | None = None
    approval: Frame | None = None  # the server request that the turn waits on

    @property
    def coordinates(self) -> Json:
        return {
            "task_id": self.id,
            "turn_id": self.id.replace("dtask", "dturn"),
            "thread_id": self.message["payload"]["thread_id"],
        }

    def pending_action(self) -> Json | None:
        """What a client can do to move this task on."""
        if self.status == "deferred":
            return {"kind": "retry", "task_id": self.id}
        if self.approval is None:
            return None
        asked = self.approval["params"]
        return {
            "kind": "approval",
            "task_id": self.id,
            "member_id": self.member["member_id"],
            "execution_generation": self.generation,
            "session_id": self.session_id,
            "request_id": asked["request_id"],
            "approval": asked | {"choices": ["once", "deny"]},
        }

    def end(self, status: str, **details: object) -> None:
        self.status, self.approval = status, None
        payload = self.coordinates | {"member_id": self.member["member_id"], **details}
        event_id = f"{self.id}:{status}:g{self.generation}"
        self.room.append(event_id, f"turn.{status}", self.room.actor, payload)

    def settle(self, text: str) -> None:
        member_id = self.member["member_id"]
        actor = {"kind": "member", "id": member_id}
        payload = self.coordinates | {"member_id": member_id, "text": text}
        said = self.room.append(f"{self.id}:message", "message.member", actor, payload)
        self.end("settled", message_event_id=said["event_id"], passed=False)

    def cancel(self, gateway: GatewayState) -> None:
        self.cancellations += 1
        self.end("cancelled", reason="stopped")
        if self.connection:
            gateway.env.spawn(self.connection.request("session.interrupt", {"session_id": self.session_id}))

    async def run(self, gateway: GatewayState) -> None:
        """Play the member's turn. A peer's is deferred, because the mock dials no other gateway."""
        if self.status != "queued":
            return
        self.generation += 1
        if self.member["target"]["kind"] == "peer":
            self.end("deferred", execution_generation=self.generation, reason="member_unavailable")
            return
        self.status = "running"
        connection = self.connection = LocalConnection(gateway)
        connection.open()
        try:
            ending = await self._turn(connection)
        except (RpcError, ConnectionError) as error:
            ending = {"status": "error", "text": str(error)}
        if self.status == "running" and ending.get("status") == "complete":
            self.settle(ending.get("text") or "")
        elif self.status == "running":
            self.end("failed", error=ending.get("text") or "")
        self.connection = None
        with suppress(ConnectionError):
            await connection.request("session.close", {"session_id": self.session_id})
        connection.close()

    async def _turn(self, connection: LocalConnection) -> Json:
        await connection.call("client.capabilities", {"server_requests": True})
        created = await connection.call("session.create", {"profile": self.member["profile"], "hidden": True})
        self.session_id = created["session_id"]
        prompt = {"session_id": self.session_id, "text": self.message["payload"]["text"]}
        await connection.call("prompt.submit", prompt)
        while True:
            frame = await connection.next_frame()
            if frame["method"] == "approval":
                self.approval = frame
            elif frame["method"] != "event":
                await connection.receive({"jsonrpc": "2.0", "id": frame["id"], "result": {}})
            elif frame["params"]["type"] == "request.cancel":
                self.approval = None
            elif frame["params"]["type"] == "message.complete":
                return frame["params"]["payload"]


def start(gateway: GatewayState, room: Room, message: Json) -> None:
    """Give a turn to each member that the message mentions by `@handle`, or else to all."""
    mentions = set(re.findall(r"@([\w-]+)", message["payload"]["text"].lower()))
    mentioned = [member for member in room.members if member["handle"].lower() in mentions]
    members = room.members if mentions & {"all", "everyone"} or not mentioned else mentioned
    tasks = [Task(f"dtask:{gateway.env.ids.hex()}", room, member, message) for member in members]
    room.tasks |= {task.id: task for task in tasks}

    async def in_order() -> None:
        for task in tasks:
            await task.run(gateway)

    gateway.env.spawn(in_order())


def stop(gateway: GatewayState, room: Room) -> int:
    """Cancel whatever is unfinished, and count it."""
    unfinished = [task for task in room.tasks.values() if task.status in OPEN]
    for task in unfinished:
        task.cancel(gateway)
    return len(unfinished)
