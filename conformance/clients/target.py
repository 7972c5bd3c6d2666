"""The object that every check is given."""

import asyncio
import itertools
import ssl
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from ..engine.check import Blocked, Excluded, Failed, Unsupported
from ..engine.options import Options
from ..engine.scope import current_scope
from ..engine.waiting import poll
from ..safety.fields import dig
from ..safety.ledger import Entry
from ..safety.operation_call import OperationRequest
from ..safety.track_http import CREATES
from .availability import Interrupted
from .credentials import Credential
from .http import HttpClient
from .http_invariants import SET_UP
from .link import TargetLink
from .response import BaseResponse
from .run_state import RunState, Teardown

if TYPE_CHECKING:
    from .gateway import GatewayClient

T = TypeVar("T")
Remover = Callable[["Target", Entry, "GatewayClient | None"], Awaitable[None]]

_LATEST_FIRST_LOOK = 0.5  # seconds
# The rest lies inside an instance, cannot be deleted, or may be shared by equal builds.
_GO_WITH_THEIR_CASE = ("job", "pool", "lease", "bundle", "binding", "server", "recipe")


class Target:
    """The server under test, reached only through clients that apply the safety model.

    `state` is for the kit's own suites and may change between releases; the other members are public.
    """

    def __init__(
        self, options: Options, state: RunState, tls: ssl.SSLContext | None, remover: Remover
    ) -> None:
        self.options = options
        self.contracts = state.contracts
        self.run_id = state.ledger.run_id  # what the run creates must carry it; see `name`
        self.seed = options.seed
        self.timeout = options.timeout  # seconds for one request or one wait
        self.url = None if options.is_gateway else options.url  # the control plane, with its base path
        self.capabilities: dict[str, Any] = {}  # what the control plane says of itself
        self.components: dict[str, str] = {}  # versions that checks have learned, for the report
        self.notes: list[str] = []  # what a reader of the report must know
        self.state = state
        self._link = TargetLink(state, tls)
        self._remover = remover
        state.on_success = self._remove_with_case
        self._usual_waits: dict[str, float] = {}
        self._numbers = itertools.count(1)
        self.principals = [HttpClient(self._link, self._link.credential)] if self.url else []

    def __repr__(self) -> str:
        return f"<Target of run {self.run_id}>"

    @property
    def http(self) -> HttpClient:
        """The client of the owner whose token the run was given."""
        if not self.principals:
            raise Unsupported("the target is a gateway, not a control plane")
        return self.principals[0]

    @property
    def other(self) -> HttpClient:
        """The client of a second owner."""
        if self.http and len(self.principals) < 2:
            raise Excluded("it needs a second owner", "HERMES_TESTKIT_OTHER_TOKEN with --other-owner")
        return self.principals[1]

    @property
    def anonymous(self) -> HttpClient:
        """A client that sends no token."""
        return self.with_token(None)

    def with_token(self, token: str | None) -> HttpClient:
        """Return a client that sends this token, which the target is expected to refuse."""
        credential = Credential(None, None, self.state.redactor.add)
        credential.token = token  # as it is: a check may send one that a user could not give
        return HttpClient(self._link, credential, self.http.who, "a bad token" if token else "no token")

    @property
    def owner(self) -> dict[str, str]:
        """The `tenantId` and `subjectId` of `http`."""
        return self._owner_of(self.http, "--owner")

    @property
    def other_owner(self) -> dict[str, str]:
        """The `tenantId` and `subjectId` of `other`."""
        return self._owner_of(self.other, "--other-owner")

    def _owner_of(self, client: HttpClient, flag: str) -> dict[str, str]:
        if client.who not in self.state.owners:
            raise Blocked("it needs to know whose the token is", f"{flag} TENANT/SUBJECT")
        return dict(self.state.owners[client.who])

    def name(self, what: str = "x") -> str:
        """Return a new name that carries the run's id."""
        return f"{self.run_id}-{what}-{next(self._numbers)}"

    def unknown_id(self) -> str:
        """Return an id that names nothing."""
        return self.name("unknown")

    def allow_literal(self, value: T) -> T:
        """Return a literal, allowed in fields that the target would act on. Never for generated data."""
        return self.state.guard.allow_literal(value)

    async def once(self, factory: Callable[["Target"], Awaitable[T]], key: Hashable = None) -> T:
        """Return what `factory(target)` makes, once in a run for each factory, or else for each `key`.

        Its failure is reported once, and blocks the checks that need it.
        """
        key = key or factory

        async def set_up() -> T:
            try:
                return await factory(self)
            except Interrupted:
                self.state.shared.forget(key)  # the next check that needs it makes its own
                raise
            except Failed as failure:
                self.state.results.failed(SET_UP, failure)
                raise Blocked(f"its set-up failed: {failure}") from None

        return await self.state.shared.get(key, set_up)

    async def remove(self, id: str, kind: str | None = None, via: "GatewayClient | None" = None) -> None:
        """Remove an object of the run now, a gateway's `via` its client. If it stays, cleanup retries."""
        if entry := self.state.ledger.get(id, kind):
            await self._remover(self, entry, via)

    def _remove_with_case(self, call: OperationRequest, document: Any) -> None:
        """Have what a case has just created removed when that case ends."""
        scope, kind = current_scope(), CREATES.get(call.operation.id)
        if (
            scope
            and scope.context is self
            and kind in _GO_WITH_THEIR_CASE
            and call.operation.method == "POST"
        ):
            scope.endings.append(partial(self.remove, dig(document, "id"), kind))

    def defer(self, teardown: Teardown, *, before_cleanup: bool = False) -> None:
        """Run something when the run ends, last in first out, after cleanup unless told otherwise."""
        self.state.teardowns[before_cleanup].append(teardown)

    async def poll(
        self,
        look: Callable[[], Awaitable[T]],
        until: Callable[[T], object] = bool,
        what: str = "the change",
        seconds: float | None = None,
        *,
        like: str = "",
    ) -> T:
        """Look until the result is as wanted, or fail. Time for which the target is down does not count.

        Waits that are `like` one another learn how long they take, and so look less often.
        """
        began, usual = monotonic(), self._usual_waits.get(like, 0)
        await asyncio.sleep(usual)
        availability, seconds, arrived = self._link.availability, seconds or self.timeout, None

        def is_wanted(seen: T) -> object:
            nonlocal arrived
            return (arrived := until(seen))

        seen = await poll(
            look,
            is_wanted,
            seconds,
            pause=usual / 2,
            clock=availability.uptime,
            extend=lambda: availability.was_down(monotonic()),
        )
        if not arrived:
            late = f"not within {seconds:g} s"
            raise seen.failure(what, late) if isinstance(seen, BaseResponse) else Failed(what, late)
        if like:  # it tends downwards, so that one slow wait does not slow all the rest
            self._usual_waits[like] = min(0.5 * usual + 0.25 * (monotonic() - began), _LATEST_FIRST_LOOK)
        return seen


def link_of(target: Target) -> TargetLink:
    """Return a target's unguarded link. It is for the clients and for opening a target, never for a check."""
    return target._link
