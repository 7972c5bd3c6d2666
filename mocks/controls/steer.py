"""Moving the mock on: time, held work, logins, events and the gateway's own troubles."""

from typing import Literal

from ...contracts import InputError
from ..core.clock import settle
from ..core.registry import unknown_name
from ..gateway import Gateway
from .control import ControlGroup, Json, Positive, Seconds, control
from .controlled_mock import ControlledMock
from .socket_trouble import EventFault
from .stubs import enqueue
from .typos import check_keys

Work = Literal["jobs", "builds", "turns"]
LoginOutcome = Literal["approve", "deny", "expire", "fail"]


def _gateways(
    mock: ControlledMock, instance_id: str | None = None, session_id: str | None = None
) -> list[Gateway]:
    chosen = [mock.gateway_of(instance_id)] if instance_id else list(mock.gateways.values())
    if session_id:
        chosen = [each for each in chosen if session_id in each.sessions or each.session_of(session_id)]
        if not chosen:
            raise InputError(f"no live session has the id {session_id!r}")
    return chosen


def _await_event(mock: ControlledMock, fault: EventFault) -> None:
    if fault.target not in (events := mock.env.contracts.notifications):
        raise unknown_name("event", fault.target, list(events))
    check_keys(fault.match, events[fault.target], fault.target)
    enqueue(mock.trouble.waiting, fault)


class SteerControls(ControlGroup):
    """The controls of time, work and the gateway."""

    @control
    async def advance(self, seconds: Seconds) -> str:
        """Move the clock on, firing what falls due. The reply is the new time."""
        await self.mock.env.clock.advance(seconds)
        return self.mock.env.clock.iso()

    @control
    async def pace(self, seconds: Seconds | None = None) -> None:
        """Wait `seconds` of the mock's clock before each delta. 0 never waits; none is the default."""
        self.mock.model.scripts.pace = seconds

    @control
    async def hold(self, work: Work) -> None:
        """Keep provisioning jobs, image builds or turns from moving until they are stepped or released."""
        self.mock.env.holds.hold(work)

    @control
    async def step(self, work: Work, steps: Positive = 1) -> int:
        """Let held work take some steps. The reply is how many were taken."""
        return await self.mock.env.holds.step(work, steps)

    @control
    async def release(self, work: Work) -> None:
        """Let held work finish, and hold no more of it."""
        await self.mock.env.holds.release(work)

    @control
    async def resume(self, name: str) -> None:
        """Let a script go on past its step `{hold: NAME}`."""
        self.mock.model.scripts.release(name)
        await settle()

    @control
    async def login(
        self,
        outcome: LoginOutcome = "approve",
        user_code: str | None = None,
    ) -> None:
        """Settle a pending provider login as its user would: the one with `user_code`, or the latest."""
        for gateway in reversed(_gateways(self.mock)):
            if any(user_code in (None, pending.user_code) for pending in gateway.dashboard.pending()):
                return getattr(gateway.dashboard, outcome)(user_code)
        raise InputError("no such login is pending")

    @control
    async def next_login(self, outcome: LoginOutcome = "approve") -> None:
        """Settle the next provider login as soon as it starts, for a client that blocks until it ends."""
        enqueue(self.mock.next_logins, outcome)

    @control
    async def emit(self, type: str, payload: Json | None = None, *, session_id: str | None = None) -> None:
        """Send an event of the catalog, in a session or to every client. A missing payload is generated."""
        for gateway in _gateways(self.mock, session_id=session_id):
            gateway.emit(type, payload, session_id)
        await settle()

    @control
    async def overflow_replay(self, session_id: str) -> None:
        """Push a session's events out of its replay, so that a client that returns finds a gap."""
        for gateway in _gateways(self.mock, session_id=session_id):
            gateway.overflow_replay(session_id)

    @control
    async def close_sockets(self, instance_id: str | None = None) -> None:
        """Close every gateway connection, or one instance's. Sessions live on for their grace period."""
        for gateway in _gateways(self.mock, instance_id):
            gateway.drop_connections()
        await settle()

    @control
    async def silence_sockets(self, after: str | None = None, *, match: Json | None = None) -> None:
        """Let nothing more pass on the open gateway sockets, or on the next to carry the event `after`.

        They stay open, as on a dead network. A new connection works.
        """
        if after:
            return _await_event(self.mock, EventFault(target=after, match=match, times=1, then_silence=True))
        if match or not self.mock.trouble.sockets:
            raise InputError(
                f"{'match needs an event' if match else 'no socket is open'}: name one in `after`"
            )
        for socket in self.mock.trouble.sockets:
            socket.silent = True

    @control
    async def lose_event(self, type: str, *, match: Json | None = None, times: Positive = 1) -> None:
        """Drop the next event of a type, with `match` in its payload, on its way. The replay still has it."""
        _await_event(self.mock, EventFault(target=type, match=match, times=times, copies=0))

    @control
    async def repeat_event(self, type: str, *, match: Json | None = None, times: Positive = 1) -> None:
        """Deliver the next event of a type, with `match` in its payload, twice under the same `seq`."""
        _await_event(self.mock, EventFault(target=type, match=match, times=times, copies=2))

    @control
    async def restart_gateway(self, instance_id: str | None = None) -> None:
        """Restart every gateway, or that of one instance: a new epoch, and no live sessions."""
        for gateway in _gateways(self.mock, instance_id):
            gateway.restart()
        await settle()
