"""What a whole gateway shares: the switches of delegation and voice, and saved trees of subagents."""

from collections.abc import Iterator
from time import time

from .family import TEXT, Family, Read, StateModel, StateStep
from .patterns import Json, of_length


class Switches(StateModel):
    """The switches, which are put back at the end, and the run's own trees."""

    async def open(self) -> None:
        self.paused = bool((await self.call("delegation.status", {})).need().get("paused"))
        self.undo.push_async_callback(self.call, "delegation.pause", {"paused": self.paused})
        self.trees: dict[str, Json] = {}  # by path, the oldest first

    def reads(self) -> Iterator[Read]:
        yield Read("delegation.status", {}, {"paused": self.paused})
        rows = {
            path: {key: tree[key] for key in tree.keys() - {"subagents"}} | {"count": len(tree["subagents"])}
            for path, tree in reversed(self.trees.items())
        }
        yield Read(
            "spawn_tree.list", {"cross_session": True}, {"entries": self.rows("path", rows, ordered=True)}
        )
        if len(rows) > 1:
            yield Read("spawn_tree.list", {"cross_session": True, "limit": 1}, {"entries": of_length(1)})
            for path, tree in self.trees.items() if self.gateway.policy.trust.private else ():
                own = {"session_id": tree["session_id"], "cross_session": False}
                yield Read("spawn_tree.list", own, {"entries": self.rows("path", {path: {}})})
        for path, tree in self.trees.items():
            yield Read("spawn_tree.load", {"path": path}, tree)

    async def flip_delegation(self) -> None:
        self.paused = not self.paused
        await self.write("delegation.pause", {"paused": self.paused}, {"paused": self.paused})

    async def save_tree(self, size: int) -> None:
        finished = int(time()) + len(self.trees)
        tree = {
            "session_id": f"{self.name}-{size}",
            "label": f"{self.name} {TEXT}",
            "started_at": finished - 60,
            "finished_at": finished,
            "subagents": [{"goal": f"Goal {number}"} for number in range(size)],
        }
        saved = await self.write("spawn_tree.save", tree, {"session_id": tree["session_id"]})
        self.trees[saved["path"]] = tree

    async def flip_voice(self) -> None:
        """Voice mode records nothing until `voice.record`."""
        status = (await self.call("voice.toggle", {"action": "status"})).need()
        if status.get("available"):
            self.expect(status, {"audio_available": True, "stt_available": True})
        was_on = bool(status.get("enabled"))
        for enabled in (False, True, was_on):
            shows = {"enabled": enabled, "tts": False}
            await self.write("voice.toggle", {"action": "on" if enabled else "off"}, shows)
            self.expect(await self.call("voice.toggle", {"action": "status"}), shows)
            if not enabled:
                await self._record_while_off()
        if status.get("tts"):  # it went off with the mode
            await self.write("voice.toggle", {"action": "tts"}, {"tts": True})

    async def _record_while_off(self) -> None:
        if not self.gateway.policy.may_run("voice.record"):
            return
        await self.call("voice.record", {"action": "stop"})
        answer = await self.call("voice.record", {"action": "start"})
        if answer.ok and answer.get("status") != "busy":  # busy: another client has the microphone
            await self.call("voice.record", {"action": "stop"})
            raise answer.failure("an error, since voice mode is off", "a result")


FAMILY = Family(
    "switches",
    "Delegation and voice mode switch as asked, and a saved tree of subagents is listed and loads whole.",
    Switches,
    methods="delegation.pause delegation.status spawn_tree.save spawn_tree.list spawn_tree.load voice.toggle",
    needs=("delegation.pause",),
    opening=[StateStep(Switches.flip_delegation)],
    steps=[
        StateStep(Switches.flip_delegation),
        StateStep(Switches.save_tree, 1),
        StateStep(Switches.save_tree, 3),
        StateStep(Switches.flip_voice),
    ],
    in_own_profile=False,
    is_global=True,
)
