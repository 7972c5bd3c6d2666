"""A session's standing goal and its subgoals. Setting one starts no turn: that is left to the client."""

from collections.abc import Iterator
from typing import Any

from .family import TEXT, Family, NotNow, Read, StateModel, StateStep
from .patterns import Json


class Goals(StateModel):
    """The goal of one session, beside a session that has none."""

    async def open(self) -> None:
        self.goal: Json | None = None
        self.session, _ = await self.new_session()
        self.other, _ = await self.new_session()

    def reads(self) -> Iterator[Read]:
        yield Read("session.control.read", self.session.ids, {"control": {"goal": self.goal}})
        yield Read("session.control.read", self.other.ids, {"control": {"goal": None}})

    async def set_goal(self, title: str) -> None:
        await self.write("command.dispatch", self.session.ids | {"name": "goal", "arg": title})
        self.goal = {"title": title, "status": "active", "subgoals": []}

    async def _control(self, action: str, goal: Json | None, **args: Any) -> None:
        shows = {"control": {"goal": goal}}
        params = self.session.ids | {"action": action} | ({"args": args} if args else {})
        await self.write("session.control", params, shows)
        self.goal = goal
        await self.expect_event("session.control.update", self.session.id, shows)

    def _goal(self) -> Json:
        if self.goal is None:
            raise NotNow
        return self.goal

    async def switch(self, verb: str, status: str) -> None:
        await self._control(f"goal.{verb}", self._goal() | {"status": status})

    async def add_subgoal(self, text: str) -> None:
        goal = self._goal()
        await self._control("subgoal.add", goal | {"subgoals": [*goal["subgoals"], text]}, text=text)

    async def remove_subgoal(self, index: int) -> None:
        goal = self._goal()
        if len(goal["subgoals"]) < index:
            raise NotNow
        kept = [text for number, text in enumerate(goal["subgoals"], 1) if number != index]
        await self._control("subgoal.remove", goal | {"subgoals": kept}, index=index)

    async def clear_subgoals(self) -> None:
        await self._control("subgoal.clear", self._goal() | {"subgoals": []})

    async def clear(self) -> None:
        await self.refuse_unknown_profile("session.control.read", self.session.ids)
        await self.refuse_unknown_profile("session.control", self.session.ids | {"action": "goal.clear"})
        await self._control("goal.clear", None)


FAMILY = Family(
    "goals",
    "A session's goal and subgoals read back and are announced, and no other session has them.",
    Goals,
    methods="command.dispatch session.control session.control.read",
    needs=("command.dispatch", "session.control"),
    opening=[StateStep(Goals.set_goal, f"Ship {TEXT}")],
    steps=[
        *(StateStep(Goals.add_subgoal, text) for text in ("Build", TEXT, "Test")),
        StateStep(Goals.remove_subgoal, 2),
        StateStep(Goals.switch, "pause", "paused"),
        StateStep(Goals.switch, "resume", "active"),
        StateStep(Goals.clear_subgoals),
        StateStep(Goals.clear),
    ],
    in_own_profile=False,
)
