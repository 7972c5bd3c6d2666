"""A profile on a lent instance, seen from both sides: through the target, and on the double."""

from collections.abc import Awaitable, Callable
from typing import Any

import orjson

from ..clients.http_response import HttpResponse
from ..clients.target import Target
from ..doubles import Request, Response
from ..doubles.gateway import GatewayDouble, Profile, Session
from ..doubles.tool_host import ToolHost
from ..engine.check import Blocked, Excluded
from ..safety.fields import dig
from .factory import ResourceFactory
from .kinds import Resource

ENDED = ("completed", "stopped", "failed")
HOLD = {"hold": "until released"}  # a script step: the turn waits here for `ProfileUnderTest.release`
NATIVE_FAILURE = {"error": {"code": 5000, "message": "The runtime could not do this"}}


def output_of(turn: HttpResponse) -> str:
    """Return the text of a turn's output parts."""
    parts = turn.get("output")
    return "".join(str(dig(part, "text") or "") for part in parts) if isinstance(parts, list) else ""


class ProfileUnderTest:
    """Drives one profile through the target, and sees or scripts what reaches its gateway double."""

    def __init__(self, factory: ResourceFactory, profile: Resource) -> None:
        self.factory, self.target, self.http = factory, factory.target, factory.http
        self.profile, self.instance = profile, profile.up("instance")
        self.path = profile.path
        self.name = str(profile.sent["name"]).lower()  # Hermes lower-cases it
        self._stored: dict[Resource, str] = {}

    @classmethod
    async def of(cls, target: Target, **profile_fields: Any) -> "ProfileUnderTest":
        factory = await ResourceFactory.of(target)
        await factory.reachable()
        instance = await factory.dialled_instances.borrow()
        return cls(factory, await factory.fresh("profile", instance, **profile_fields))

    @classmethod
    async def anywhere(cls, target: Target, **profile_fields: Any) -> "ProfileUnderTest":
        """For a check that never looks at the double: without one, a profile on the named runtime."""
        factory = await ResourceFactory.of(target)
        instance = await factory.parent_for("profile")
        if instance and instance.behind:
            return await cls.of(target, **profile_fields)
        return cls(factory, await factory.fresh("profile", instance, **profile_fields))

    async def stop(self) -> None:
        """Stop the instance, which is then lent to no other check."""
        self.double.was_cut_off = True
        (await self.http.call("changeInstanceState", self.path | {"action": "stop"})).need()
        await self.factory.until(self.instance, lambda instance: instance.get("status") == "stopped")

    async def neighbour(self, **profile_fields: Any) -> "ProfileUnderTest":
        """Another profile of the same instance."""
        return ProfileUnderTest(
            self.factory, await self.factory.fresh("profile", self.instance, **profile_fields)
        )

    # The double's side.

    @property
    def double(self) -> GatewayDouble:
        return self.profile.double

    @property
    def home(self) -> Profile:
        if profile := self.double.profile(self.name):
            return profile
        raise Blocked("the profile was not created on the runtime")

    async def native(self, method: str, **params: Any) -> Any:
        """The result of a call made on the double itself, unseen by the target."""
        return await self.double.call(method, params)

    def is_live(self, session: Resource) -> bool:
        return self.double.live_session(self._stored[session]) is not None

    def is_stored(self, session: Resource) -> bool:
        return self._stored[session] in self.home.sessions

    def stored_id(self, session: Resource) -> str:
        return self._stored[session]

    def live(self, session: Resource) -> Session:
        if live := self.double.live_session(self._stored[session]):
            return live
        raise Blocked("the session is not live on the runtime")

    async def tool_results(self, session: Resource) -> list[Any]:
        replay = await self.native("session.events.since", session_id=self.live(session).id, last_seen=0)
        return [event["payload"]["result"] for event in replay["events"] if event["type"] == "tool.complete"]

    def on_dashboard(self, part: str, change: Callable[[Any], Any]) -> None:
        """Answer dashboard calls that have `part` in "METHOD path" with `change` of the true body."""

        def reply(request: Request) -> Response | None:
            if part not in f"{request.method} {request.path}$":
                return None
            true = self.double.dashboard.handle(request, request.path)
            changed = change(true.data)
            return changed if isinstance(changed, Response) else Response(true.status, changed)

        self.double.answer_http(reply)

    async def wait(self, seen: Callable[[], object], what: str) -> None:
        """Wait for something on the double."""

        async def look() -> object:
            return seen()

        await self.target.poll(look, what=what)

    # The target's side.

    async def adopt(self, making: Awaitable[Resource]) -> Resource:
        """A session that is being made, matched with the native one that appears meanwhile."""
        before = set(self.double.sessions)
        session = await making
        new = [live for id, live in self.double.sessions.items() if id not in before]
        if len(new) != 1:
            raise Blocked(f"{len(new)} sessions appeared on the runtime for one on the target")
        self._stored[session] = new[0].stored.id
        return session

    async def session(self, **fields: Any) -> Resource:
        making = self.factory.fresh("session", self.profile, **fields)
        return await (self.adopt(making) if self.instance.behind else making)

    async def act(self, session: Resource, action: str, **more: Any) -> HttpResponse:
        return await self.http.call("actOnSession", session.path, json={"type": action}, **more)

    async def close(self, session: Resource) -> None:
        (await self.act(session, "close")).need()
        if self.instance.behind:
            await self.wait(lambda: not self.is_live(session), "the runtime's session to close")
        else:
            await self.factory.until(session, lambda read: read.get("status") == "closed")

    async def resume(self, session: Resource) -> None:
        (await self.act(session, "resume")).need()
        await self.wait(lambda: self.is_live(session), "the runtime's session to resume")

    def script(self, *steps: Any) -> str:
        """A prompt that the double, or else the scripted model, answers with these steps."""
        if not self.instance.behind:
            if not self.instance.model:
                raise Excluded("it needs the scripted model", "--runtime KIND with --model-listen HOST:PORT")
            return f"@script {orjson.dumps(steps).decode()}"
        prompt = self.target.name("prompt") + "."
        self.double.script(prompt, [{"hold": self.name} if step is HOLD else step for step in steps])
        return prompt

    def release(self) -> None:
        self.double.release(self.name)

    async def submit(self, session: Resource, *steps: Any, **fields: Any) -> Resource:
        """Start a turn that plays these steps."""
        return await self.factory.fresh("turn", session, wait=False, content=self.script(*steps), **fields)

    async def submit_held(self, session: Resource, first: str, *rest: Any) -> Resource:
        """Start a turn, and wait until it has said `first` and stands at a hold."""
        turn = await self.submit(session, first, HOLD, *rest)
        await self.wait(
            lambda: (live := self.live(session).turn) and first in live.streamed, "the turn to start"
        )
        return turn

    async def read_turn(self, turn: Resource) -> HttpResponse:
        return (await self.http.call("getTurn", turn.path)).need()

    async def ended(self, turn: Resource, *also: str) -> HttpResponse:
        """The turn once it has ended, or has one of the statuses in `also`."""
        return await self.target.poll(
            lambda: self.read_turn(turn),
            lambda reply: reply.get("status") in (*ENDED, *also),
            "the turn to end",
        )

    async def run(self, session: Resource, *steps: Any) -> HttpResponse:
        return await self.ended(await self.submit(session, *steps))

    async def bind(
        self, bundle_fields: dict[str, Any] | None = None, **fields: Any
    ) -> tuple[Resource, ToolHost]:
        """Bind a new callback bundle that has a tool host of its own."""
        bundle, host = await self.bundle(**bundle_fields or {})
        return await self.factory.fresh("binding", self.profile, bundleId=bundle.id, **fields), host

    async def bundle(self, **fields: Any) -> tuple[Resource, ToolHost]:
        host = await self.factory.tool_host()
        callback = {"url": host.url} | fields.pop("callback", {})
        return await self.factory.fresh("bundle", callback=callback, **fields), host

    async def native_tools(self) -> dict[str, str]:
        """The native names of the tools that the profile's MCP servers offer now, by their own names."""
        tools = {}
        for server in self.home.mcp_servers:
            result = await self.native("mcp.servers.test", profile=self.name, name=server)
            if not result["ok"]:
                raise Blocked(f"the double cannot use the target's tool bridge: {result.get('error')}")
            tools |= {
                tool["name"]: f"mcp__{server}__{tool['name']}".replace("-", "_") for tool in result["tools"]
            }
        return tools
