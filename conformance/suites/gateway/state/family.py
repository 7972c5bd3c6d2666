"""What the families share: a model that writes and reads, and the table of steps that drives it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import orjson

from ....clients.gateway import GatewayClient, RunSession
from ....clients.rpc_connection import RpcConnection, session_of
from ....clients.rpc_response import RpcResponse
from ....engine.check import Excluded, Failed, Unsupported
from ....engine.omissions import leave_out
from ....safety.fields import dig
from ..host_refusals import excuse_host_refusal
from ..under_test import warm_up
from .agreement import contradictions
from .patterns import Json, Mismatch, Rows, equal_to, matches, mismatches, repeats

T = TypeVar("T")
TEXT = "Größe 日本語 🙂"  # what is written must survive beyond ASCII

# The fields of a session's info that only a write changes.
_STEADY_INFO = (
    *("model", "provider", "reasoning_effort", "service_tier", "fast", "yolo"),
    *("cwd", "running", "stored_session_id", "profile_name"),
)


class NotNow(Exception):
    """A step does not apply to the present state, as when its object has been deleted."""


class Read(NamedTuple):
    """A call that changes nothing, and what its result must show. `REFUSED` demands an error."""

    method: str
    params: Json
    shows: Any


REFUSED = object()


class StateModel(ABC):
    """What one family of state should be. Each of its steps writes, and `reads` says what must then show.

    Whatever it writes has `name` in it. Its neighbour, in another profile, shares the `stem` of that name.
    """

    # Whether the first step may also be played in the default profile, from which cleanup can undo it.
    has_neighbour: ClassVar[bool] = True

    def __init__(
        self, gateway: GatewayClient, client: RpcConnection | None, stem: str, profile: str | None
    ) -> None:
        self.gateway, self.client, self.target = gateway, client, gateway.target
        self.stem, self.name, self.profile = stem, f"{stem}-{'p' if profile else 'd'}", profile
        self.undo = AsyncExitStack()
        self.last_write = ""
        self._frames_before = 0
        self._is_store_open = False
        self._left_out: set[str] = set()

    async def open(self) -> None:  # noqa: B027
        """Make or learn what the steps need."""

    @abstractmethod
    def reads(self) -> Iterator[Read]:
        """Yield every read of the family, with what it must show now."""

    async def call(self, method: str, params: Json) -> RpcResponse:
        """Send a call, in the model's profile if the method takes one."""
        if method not in self.target.contracts.methods:
            raise Unsupported(f"the catalog lacks {method}")
        if self.profile and "profile" in self.target.contracts.methods[method].params.properties:
            params = {"profile": self.profile} | params
        return (await (self.client or self.gateway).call(method, self.target.allow_literal(params))).handled()

    async def write(self, method: str, params: Json, shows: Any = None) -> RpcResponse:
        """Make a change, which must be accepted unless `shows` is `REFUSED`."""
        self._frames_before = len(self.client.frames) if self.client else 0
        answer = await self.call(method, params)
        self.last_write = method
        if shows is not REFUSED:
            excuse_host_refusal(answer, attached=self.client is not None)
        if made := answer.created:
            self.undo.push_async_callback(self.remove, *made)
        self.expect(answer, {} if shows is None else shows)
        return answer

    async def refuse_unknown(self, method: str, params: Json, *keys: str, shows: Any = REFUSED) -> None:
        """Fail unless a call is turned down when any one of these params names nothing.

        The first comes again at the end, where a value kept from an earlier call would be a good one.
        """
        for key in (*keys, keys[0]) if len(keys) > 1 else keys:
            await self.write(method, params | {key: self.target.unknown_id()}, shows)

    async def refuse_unknown_profile(self, method: str, params: Json) -> None:
        """Fail unless a call is refused for a profile that does not exist. A relay would overwrite it."""
        if self.target.state.gateway_url:
            await self.refuse_unknown(method, params, "profile")

    async def expect_same_info(self, answer: RpcResponse, session: RunSession, *path: str) -> None:
        """Fail unless the session info at `path` in a reply is what the next read gives."""
        fields = {key: answer.get(*path, key) for key in _STEADY_INFO}
        if answer.method == "session.compress" and not str(answer.get(*path, "version")).startswith("0.21"):
            del fields["running"]  # later releases count a compression as running
        same = {key: equal_to(value, f"as {answer.method} gave it") for key, value in fields.items()}
        self.expect(await self.call("session.activate", session.ids), {"info": same})

    async def wait_for_agent(self, session: RunSession) -> None:
        """Wait until a session's agent is built, as `approval.pending` does."""
        (await self.call("approval.pending", session.ids)).need()

    @property
    def may_change_settings(self) -> bool:
        """Whether the profile is the run's own."""
        return bool(self.profile or self.gateway.policy.trust.private)

    async def remove(self, id: str, kind: str) -> None:
        """Remove what a write has created. What is in the run's own profile goes with the profile."""
        await self.gateway.discard(id, kind)

    def expect(self, answer: RpcResponse, shows: Any) -> None:
        """Fail unless an answer shows this."""
        is_read = self.last_write not in ("", answer.method)
        when = f" after {self.last_write}" if is_read else ""
        if shows is REFUSED:
            answer.require(not answer.ok, f"an error{when}, since it names what is gone or taken")
            return
        answer.require(answer.ok, f"a result{when}")
        result = answer.result
        if wrong := next(chain(mismatches(shows, result), repeats(result), contradictions(result)), None):
            expected = f"{wrong.path or 'the result'} to be {wrong.expected}{when}"
            raise answer.failure(expected, self._shown(wrong), cause=f"{wrong.path}{when}")

    async def expect_event(self, kind: str, session_id: str, payload: Any) -> None:
        """Fail unless the last write has caused this event. A global one has an empty `session_id`."""
        if self.client is None:
            return self.skip(f"the event {kind}", Unsupported("the relay does not open"))

        def is_it(frame: Any) -> bool:
            is_kind = dig(frame, "params", "type") == kind and (session_of(frame) or "") == session_id
            return is_kind and matches(payload, dig(frame, "params", "payload") or {})

        try:
            await self.client.wait(is_it, f"the event {kind}, showing the change", self._frames_before)
        except Failed as missing:
            missing.subject = self.last_write
            raise

    async def expect_end(self, session: RunSession, ending: Json) -> None:
        """Fail unless the session's turn ends like this, and then leaves it idle."""
        await self.expect_event("message.complete", session.id, ending)
        await self.target.poll(
            lambda: self.call("session.activate", session.ids | {"omit_messages": True}),
            lambda now: now.get("running") is False,
            "the session to be idle after its turn",
        )

    async def look(self) -> None:
        """Make every read, and fail at the first that is not as expected."""
        if not self.gateway.policy.trust.double:
            for read in self.reads():
                await self._read(read)
            return
        # A double can take them all at once, which spares the round trips through a distant relay.
        endings = await asyncio.gather(*map(self._read, self.reads()), return_exceptions=True)
        if error := next(filter(None, endings), None):
            raise error

    async def _read(self, read: Read) -> None:
        try:
            self.expect(await self.call(read.method, read.params), read.shows)
        except (Excluded, Unsupported) as why:
            self.skip(read.method, why)

    async def begin(self, steps: "list[StateStep]") -> None:
        """Play the steps without which the others show nothing."""
        for step in steps:
            await step.action(self, *step.args, **step.params)
            await self.look()

    async def take(self, step: "StateStep") -> None:
        """Play one step and look at its effect. A step that the safety model holds back is left out."""
        try:
            await step.action(self, *step.args, **step.params)
        except NotNow:
            return
        except (Excluded, Unsupported) as why:
            return self.skip(step.action.__name__.replace("_", " "), why)
        await self.look()

    def skip(self, part: str, why: Excluded | Unsupported) -> None:
        """Record, once, that a part was not tried. The rest of the check still counts."""
        if part not in self._left_out:
            self._left_out.add(part)
            unlock = f" ({why.unlock})" if why.unlock else ""
            leave_out(part, Unsupported(why.reason + unlock))

    def rows(self, key: str, rows: dict[Any, Any], *, ordered: bool = False) -> Rows:
        """Match a list with these rows, and no other of this model or its neighbour."""
        return Rows(key, rows, [f"{self.stem}-"], ordered)

    async def new_session(self, **params: Any) -> tuple[RunSession, RpcResponse]:
        """Create a session that lasts as long as the model."""
        await warm_up(self.target)
        if params.get("messages"):
            await self.gateway.require_store()
            await self._keep_store_open()
        params = {"title": self.target.name(self.name.removeprefix(f"{self.target.run_id}-"))} | params
        made = await self.write("session.create", params)
        session = RunSession(made["session_id"], made["stored_session_id"], params["title"])
        self.remove_with_model(session)
        if params.get("messages"):  # Hermes may put off storing the title until it is read
            self.expect(await self.call("session.title", session.ids), {"title": session.title})
        return session, made

    async def _keep_store_open(self) -> None:
        """Give the run's profile an agent, which holds its store open.

        Hermes 0.22.2 otherwise opens the store anew for each write, and now and then loses a seed to that.
        """
        if self.profile and not self._is_store_open:
            self._is_store_open = True
            await self.wait_for_agent((await self.new_session(title=self.target.name("keeper")))[0])

    def remove_with_model(self, session: RunSession) -> None:
        """Delete a session from the run's own profile at the end, where cleanup does not look."""
        if self.profile:
            self.undo.push_async_callback(self.call, "session.delete", session.stored_ids)
            self.undo.push_async_callback(self.call, "session.close", session.ids)

    def _shown(self, wrong: Mismatch) -> str:
        value = wrong.observed
        if isinstance(value, list):
            return f"a list of {len(value)} that is not"
        is_plain = isinstance(value, bool) or (isinstance(value, int) and abs(value) < 1000)
        return orjson.dumps(value if is_plain else self.gateway.view(value)).decode()[:200]


def existing(objects: dict[str, T], key: str) -> T:
    """Return the object that a step is about, or raise `NotNow`."""
    if key not in objects:
        raise NotNow
    return objects[key]


def require_new(objects: dict[str, Any], key: str) -> None:
    """Raise `NotNow` if the object that a step would create is there."""
    if key in objects:
        raise NotNow


class StateStep:
    """One row of a family's table: a method of its model, with arguments."""

    def __init__(self, action: Callable[..., Awaitable[None]], /, *args: Any, **params: Any) -> None:
        self.action, self.args, self.params = action, args, params

    def __repr__(self) -> str:
        shown = [*map(str, self.args), *(f"{key}={value}" for key, value in self.params.items())]
        return f"{self.action.__name__}({', '.join(shown)})"


@dataclass(frozen=True)
class Family:
    """A model with its steps. A check plays them in order, and the machine in any order after `opening`."""

    name: str
    title: str
    model: type[StateModel]
    methods: str  # those that it judges, separated by spaces
    needs: tuple[str, ...]  # the methods without which it shows nothing
    opening: list[StateStep]
    steps: list[StateStep] = field(default_factory=list)
    in_own_profile: bool = True  # on a gateway's own socket; its neighbour is then in the default profile
    # Behind a control plane, whose relay serves one profile: anywhere, on a runtime of the run, or never.
    relayed: Literal["always", "private", "never"] = "always"
    has_machine: bool = False
    once: list[StateStep] = field(default_factory=list)  # last steps, which are too slow for the machine
    is_global: bool = False  # it changes what all users share, and puts it back: for a disposable gateway
