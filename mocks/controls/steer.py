"""Moving the mock on: time, held work, logins, events and the gateway's own troubles."""

from typing import Literal

from ...contracts import InputError
from ..core.clock import settle
from ..gateway import Gateway
from .control import Json, Positive, Seconds, control
from .controlled_mock import ControlledMock

Work = Literal["jobs", "builds", "turns"]


def _gateways(
    mock: ControlledMock, instance_id: str | None = None, session_id: str | None = None
) -> list[Gateway]:
    gateways = mock.gateways
    if instance_id and instance_id not in gateways:
        raise InputError(f"no simulated instance has the id {instance_id!r}")
    chosen = [gateways[instance_id]] if instance_id else list(gateways.values())
    if session_id:
        chosen = [each for each in chosen if session_id in each.sessions or each.session_of(session_id)]
        if not chosen:
            raise InputError(f"no live session has the id {session_id!r}")
    return chosen


@control
async def advance(mock: ControlledMock, seconds: Seconds) -> str:
    """Move the clock on, firing what falls due. The reply is the new time."""
    await mock.env.clock.advance(seconds)
    return mock.env.clock.iso()


@control
async def hold(mock: ControlledMock, work: Work) -> None:
    """Keep provisioning jobs, image builds or turns from moving, until they are stepped or released."""
    mock.env.holds.hold(work)


@control
async def step(mock: ControlledMock, work: Work, steps: Positive = 1) -> int:
    """Let held work take some steps. The reply is how many were taken."""
    return await mock.env.holds.step(work, steps)


@control
async def release(mock: ControlledMock, work: Work) -> None:
    """Let held work finish, and hold no more of it."""
    await mock.env.holds.release(work)


@control
async def resume(mock: ControlledMock, name: str) -> None:
    """Let a script go on past its step `{hold: NAME}`."""
    mock.model.scripts.release(name)
    await settle()


@control
async def login(
    mock: ControlledMock,
    outcome: Literal["approve", "deny", "expire", "fail"] = "approve",
    user_code: str | None = None,
) -> None:
    """Settle a pending provider login as its user would: the one with `user_code`, or the latest."""
    for gateway in reversed(_gateways(mock)):
        if any(user_code in (None, pending.user_code) for pending in gateway.dashboard.pending()):
            return getattr(gateway.dashboard, outcome)(user_code)
    raise InputError("no such login is pending")


@control
async def emit(
    mock: ControlledMock, type: str, payload: Json | None = None, *, session_id: str | None = None
) -> None:
    """Send an event of the catalog, in a session or to every client. With no payload, one is generated."""
    for gateway in _gateways(mock, session_id=session_id):
        gateway.emit(type, payload, session_id)
    await settle()


@control
async def overflow_replay(mock: ControlledMock, session_id: str) -> None:
    """Push a session's events out of its replay, so that a client that returns finds a gap."""
    for gateway in _gateways(mock, session_id=session_id):
        gateway.overflow_replay(session_id)


@control
async def close_sockets(mock: ControlledMock, instance_id: str | None = None) -> None:
    """Close every gateway connection, or those of one instance. Sessions live on for their grace period."""
    for gateway in _gateways(mock, instance_id):
        gateway.drop_connections()
    await settle()


@control
async def restart_gateway(mock: ControlledMock, instance_id: str | None = None) -> None:
    """Restart every gateway, or that of one instance: a new epoch, and no live sessions."""
    for gateway in _gateways(mock, instance_id):
        gateway.restart()
    await settle()
