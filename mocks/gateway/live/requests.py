"""Server requests: the questions that a turn puts to its clients, and how each one ends."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...core.clock import Timer
from ...core.registry import rule

if TYPE_CHECKING:
    from .session import Session

# Seconds that Hermes waits for an answer, and the settings that change them.
TIMEOUT_SETTINGS = {"approval": "approvals.timeout", "clarify": "agent.clarify_timeout"}
TIMEOUTS = {
    "approval": 300,
    "clarify": 3600,
    "secret": 300,
    "sudo": 120,
    "vault.unlock_prompt": 120,
    "vault.code": 180,
    "vault.save_login": 180,
    "preview.act": 45,
    "preview.read": 45,
    "tour": 45,
    "terminal.read": 30,
    "window.read": 30,
    "theme.apply": 15,
}
NOBODY_TO_ASK = (
    'no client of its session has sent client.capabilities {"server_requests": true}; '
    "behind the control plane, open the profile's gateway socket, and send that and session.activate"
)
_WHY = {"timeout": "no client answered it in time", "interrupted": "its turn was interrupted"}


@rule
def can_be_asked(session: Session) -> bool:
    """A WebSocket client must opt in. A session with no client asks, and waits for one to return."""
    clients = [client for client in session.clients if client.transport != "stdio"]
    return not clients or any(client.answers_requests for client in clients)


@dataclass(eq=False)
class ServerRequest:
    """One question to the clients. `outcome` gives the client's result, or None if there was none."""

    id: str
    session: Session
    method: str
    params: dict[str, Any]
    outcome: asyncio.Future[dict[str, Any] | None]
    locked: dict[str, Any] = field(default_factory=dict)  # answers to single clarify questions
    timed_out: bool = False
    timer: Timer | None = None

    def entry(self) -> dict[str, Any]:
        """As listed in `open_requests`."""
        answers = {"answers": dict(self.locked)} if self.locked else {}
        params = {**self.params, **answers, "session_id": self.session.id}
        return {"id": self.id, "method": self.method, "params": params}


def _explain(request: ServerRequest, why: str) -> None:
    request.session.env.explain(f"the {request.method} request {request.id} was withdrawn: {why}")


class Requests:
    """The open requests of a gateway. Any client that knows an id can answer it."""

    def __init__(self) -> None:
        self.open: dict[str, ServerRequest] = {}

    def ask(self, session: Session, method: str, params: dict[str, Any]) -> ServerRequest:
        """Send a request. If no client can be asked, it has no result, at once."""
        env = session.env
        outcome = asyncio.get_running_loop().create_future()
        request = ServerRequest(f"srq-{env.ids.hex(12)}", session, method, params, outcome)
        if session.closed or not can_be_asked(session):
            _explain(request, "its session was closed" if session.closed else NOBODY_TO_ASK)
            outcome.set_result(None)
            return request
        self.open[request.id] = request
        timeout = TIMEOUTS.get(method, TIMEOUTS["approval"])
        if method in TIMEOUT_SETTINGS:
            timeout = session.profile.seconds(TIMEOUT_SETTINGS[method], timeout)
        if timeout > 0:
            request.timer = env.clock.call_later(timeout, lambda: self.cancel(request, "timeout"))
        session.send({"jsonrpc": "2.0", **request.entry()})
        return request

    def of(self, session: Session, method: str | None = None) -> list[ServerRequest]:
        """A session's open requests, oldest first."""
        return [
            request
            for request in self.open.values()
            if request.session is session and method in (None, request.method)
        ]

    def answer(self, request_id: Any, result: Any) -> bool:
        """Settle a request with a client's result (None for an error). False if it is not open."""
        request = self.open.get(request_id) if isinstance(request_id, str) else None
        if request is not None:
            if result is None:
                _explain(request, "the client answered it with an error")
            self._settle(request, result if result is None or isinstance(result, dict) else {})
        return request is not None

    def cancel(self, request: ServerRequest, reason: str, result: dict[str, Any] | None = None) -> None:
        """Withdraw a request that was not answered by its id, and tell the clients."""
        if request.id in self.open:
            request.timed_out = reason == "timeout"
            if result is None:
                _explain(
                    request, "its session was closed" if request.session.closed else _WHY.get(reason, reason)
                )
            self._settle(request, result)
            request.session.emit(
                "request.cancel", {"id": request.id, "method": request.method, "reason": reason}
            )

    def cancel_all(self, session: Session, reason: str) -> None:
        for request in self.of(session):
            self.cancel(request, reason)

    def _settle(self, request: ServerRequest, result: dict[str, Any] | None) -> None:
        del self.open[request.id]
        if request.timer:
            request.timer.cancel()
        if not request.outcome.done():
            request.outcome.set_result(result)
