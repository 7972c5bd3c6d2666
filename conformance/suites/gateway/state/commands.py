"""What a user types: slash commands, which act on their own session, and the completion of a mention."""

from collections.abc import Iterator

from ....clients.gateway import RunSession
from .family import TEXT, Family, NotNow, Read, StateModel, StateStep
from .patterns import Is, Json, mentioning


class Commands(StateModel):
    """Two sessions with transcripts of their own. No command used here calls a model."""

    has_neighbour = False

    async def open(self) -> None:
        self.sessions: dict[str, RunSession] = {}
        self.said: dict[str, list[Json]] = {}
        self.goals: dict[str, Json] = {}

    def reads(self) -> Iterator[Read]:
        for key, session in self.sessions.items():
            yield Read("session.history", session.ids, {"messages": self.said[key]})
            yield Read("session.control.read", session.ids, {"control": {"goal": self.goals.get(key)}})
            for command, shown in (("status", [session.stored_id]), ("/history", self._texts(key))):
                yield Read("slash.exec", session.ids | {"command": command}, {"output": mentioning(*shown)})

    def _texts(self, key: str) -> list[str]:
        return [message["text"] for message in self.said[key]]

    async def start_session(self, key: str) -> None:
        said = [(role, f"{role} {turn} of {key}") for turn in range(3) for role in ("user", "assistant")]
        seed = [{"role": role, "content": text} for role, text in said]
        self.sessions[key], _ = await self.new_session(messages=seed)
        self.said[key] = [{"role": role, "text": text} for role, text in said]
        await self.wait_for_agent(self.sessions[key])

    async def _run(self, key: str, method: str, name: str, argument: str, shows: Json) -> None:
        typed = {"name": name, "arg": argument}
        if method == "slash.exec":
            typed = {"command": f"{name} {argument}".strip()}
        await self.write(method, self.sessions[key].ids | typed, shows)

    async def take_back(self, key: str, method: str, name: str, kind: str) -> None:
        """`/undo` and `/retry` drop the last turn, and hand its prompt to the client."""
        await self._run(key, method, name, "", {"type": kind, "message": self._texts(key)[-2]})
        del self.said[key][-2:]

    async def queue(self, key: str, method: str) -> None:
        await self._run(key, method, "queue", TEXT, {"type": "send", "message": TEXT})

    async def set_goal(self, key: str, method: str) -> None:
        self.goals[key] = {"title": f"{self.name} {key}", "status": "active"}
        await self._run(key, method, "goal", self.goals[key]["title"], {"type": "send"})

    async def complete_mention(self) -> None:
        if not self.profile:
            raise NotNow
        mention = f"@{self.profile}"
        for word, count in (("@", 1), (mention[:-1], 1), (f"{mention}-other", 0), ("", 0)):
            offered = Is(
                f"a list {'with' if count else 'without'} the run's profile",
                lambda items, count=count: [item.get("text") for item in items or ()].count(mention) == count,
            )
            await self.write("complete.path", {"word": word}, {"items": offered})


FAMILY = Family(
    "commands",
    "A slash command shows or changes its own session, and a mention completes to a profile's name.",
    Commands,
    methods="slash.exec command.dispatch complete.path",
    needs=("slash.exec", "command.dispatch"),
    opening=[StateStep(Commands.start_session, "a"), StateStep(Commands.start_session, "b")],
    steps=[
        StateStep(Commands.take_back, "a", "slash.exec", "undo", "prefill"),
        StateStep(Commands.take_back, "b", "command.dispatch", "undo", "prefill"),
        StateStep(Commands.take_back, "b", "command.dispatch", "retry", "send"),
        StateStep(Commands.queue, "a", "command.dispatch"),
        StateStep(Commands.set_goal, "b", "slash.exec"),
        StateStep(Commands.complete_mention),
    ],
)
