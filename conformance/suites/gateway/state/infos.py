"""A session's info, which many replies carry, and which must describe the session alike in each."""

from collections.abc import Iterator
from typing import Any

from ....clients.gateway import RunSession
from ..method_setup import CONVERSATION
from ..scripted import script, scripted_gateway
from .family import Family, Read, StateModel, StateStep
from .patterns import EMPTY, PRESENT, Json
from .workspaces import INSIDE, OUTSIDE

_UNUSED = {"usage": {"calls": 0, "context_used": EMPTY}}


class Infos(StateModel):
    """One session that has spoken, on a gateway with two MCP servers that are switched off."""

    async def open(self) -> None:
        self.servers: Json = {}
        self.known: Json = {}  # what every info of the session must show

    def reads(self) -> Iterator[Read]:
        if self.known:
            yield Read("session.activate", self.session.ids, {"info": self.known})
            yield Read("session.resume", self.session.stored_ids, {"info": self.known})

    async def add_server(self, key: str) -> None:
        name = f"{self.name}-{key}"
        config = {"url": f"https://{name}.invalid/mcp", "enabled": False}
        await self.write("mcp.servers.add", {"name": name, "config": config})
        self.servers[name] = {"connected": False, "disabled": True, "status": "disabled", "tools": 0}

    def _built(self, session: RunSession) -> Json:
        ours = {"stored_session_id": session.stored_id, "title": session.title, "running": False}
        return ours | {"lazy": EMPTY, "tools": PRESENT, "mcp_servers": self.rows("name", self.servers)}

    async def start_session(self) -> None:
        self.session, made = await self.new_session(messages=CONVERSATION, cwd=OUTSIDE)
        self.expect(made, {"info": {"lazy": True, "cwd": OUTSIDE}})
        await self.wait_for_agent(self.session)
        self.known = self._built(self.session) | {"cwd": OUTSIDE} | _UNUSED

    async def speak(self) -> None:
        await scripted_gateway(self.target)
        await self.write("prompt.submit", self.session.ids | {"text": script("Spoken.")})
        await self.expect_end(self.session, {"status": "complete"})
        self.known["usage"] = {"calls": 1, "context_used": PRESENT}

    async def _change(self, method: str, params: Json, *path: str, **shows: Any) -> None:
        answer = await self.write(method, self.session.ids | params, shows)
        self.expect(answer, {path[0]: self.known} if path else self.known)
        await self.expect_same_info(answer, self.session, *path)

    async def set_directory(self) -> None:
        self.known["cwd"] = INSIDE
        await self._change("session.cwd.set", {"cwd": INSIDE})

    async def keep_personality(self) -> None:
        """Choosing the personality that is in force changes no setting, and keeps the transcript."""
        setting = {"key": "personality"}
        setting["value"] = (await self.call("config.get", setting)).need()["value"]
        await self._change("config.set", setting, "info", history_reset=False)

    async def compress(self) -> None:
        del self.known["running"]  # it depends on the release
        await self._change("session.compress", {}, "info")
        self.known["running"] = False

    async def branch(self) -> None:
        title = f"{self.name}-branch"
        made = await self.write("session.branch", self.session.ids | {"name": title})
        child = RunSession(made["session_id"], made["stored_session_id"], title)
        self.expect(made, {"info": self.known | self._built(child) | _UNUSED})

    async def rebuild_agent(self) -> None:
        """`tools.configure` gives the session a new agent, even if it switches nothing."""
        self.known |= _UNUSED
        await self._change("tools.configure", {"action": "disable", "names": [self.name]}, "info")

    async def watch(self) -> None:
        """A session that is resumed with `lazy` has no agent until a call needs one."""
        self.known = {}
        await self.write("session.close", self.session.ids)
        lazy = {"lazy": True, "cwd": INSIDE}
        opened = await self.write("session.resume", self.session.stored_ids | {"lazy": True}, {"info": lazy})
        self.session = RunSession(opened["session_id"], self.session.stored_id, self.session.title)
        self.known = lazy | {"cwd": OUTSIDE}
        await self.write("session.cwd.set", self.session.ids | {"cwd": OUTSIDE}, self.known)

    async def reopen(self, **params: bool) -> None:
        await self.write("session.close", self.session.ids)
        opened = await self.write(
            "session.resume", self.session.stored_ids | params, {"info": {"lazy": True}}
        )
        self.session = RunSession(opened["session_id"], self.session.stored_id, self.session.title)
        await self.expect_event("session.info", self.session.id, self._built(self.session))
        self.known = self._built(self.session)


FAMILY = Family(
    "session-info",
    "Every reply that carries a session's info shows its directory, usage and MCP servers as they are.",
    Infos,
    methods="""session.create session.activate session.resume session.cwd.set session.compress session.branch
        config.set tools.configure""",
    needs=("mcp.servers.add", "session.cwd.set", "config.set", "tools.configure"),
    opening=[
        StateStep(Infos.add_server, "a"),
        StateStep(Infos.add_server, "b"),
        StateStep(Infos.start_session),
    ],
    steps=[
        StateStep(Infos.speak),
        StateStep(Infos.set_directory),
        StateStep(Infos.keep_personality),
        StateStep(Infos.branch),
        StateStep(Infos.compress),
        StateStep(Infos.rebuild_agent),
        StateStep(Infos.watch),
        StateStep(Infos.reopen, lazy=False),
    ],
    # In any other profile, Hermes 0.21.4 gives some infos the MCP servers of the default one.
    in_own_profile=False,
    relayed="private",
    is_global=True,
)
