"""What every check body is given."""

import asyncio
import itertools
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NoReturn, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ...contracts import Contracts, InputError
from ...reports import Leftover, Redactor
from ...reports.model import Depth
from ..cleanup.control_plane import Cleanup
from ..engine.check import Blocked, Failed, Stopped, Unsupported
from ..engine.options import Options
from ..engine.results import Results
from ..safety.guard import Guard
from ..safety.http_policy import HttpPolicy
from ..safety.ledger import Ledger
from ..safety.privacy import Privacy
from ..safety.track_http import HttpTracker
from .availability import Availability, Interrupted
from .credentials import Credential
from .http import HttpClient
from .http_invariants import SET_UP, HttpInvariants
from .http_response import HttpResponse
from .transport import Transport

T = TypeVar("T")
Teardown = Callable[[], Awaitable[Any]]


@dataclass
class Reach:
    """How deeply each operation and method has been seen."""

    operations: dict[str, Depth] = field(default_factory=dict)
    methods: dict[str, Depth] = field(default_factory=dict)

    def operation(self, name: str, succeeded: bool) -> None:
        _deepen(self.operations, name, succeeded)

    def method(self, name: str, succeeded: bool) -> None:
        _deepen(self.methods, name, succeeded)


def _deepen(depths: dict[str, Depth], name: str, succeeded: bool) -> None:
    depths[name] = "succeeded" if succeeded else depths.get(name, "probed")


class Target:
    """Made by `open_target`."""

    def __init__(
        self,
        options: Options,
        contracts: Contracts,
        ledger: Ledger,
        redactor: Redactor,
        context: ssl.SSLContext | None = None,
        *,
        embedded: bool = False,
    ) -> None:
        self.options = options
        self.contracts = contracts
        self.run_id = ledger.run_id
        self.seed = options.seed
        self.timeout = options.timeout
        self.embedded = embedded
        self.url = None if options.is_gateway else options.url  # the control plane, with its base path
        self.gateway_url: str | None = None  # a gateway that can be reached directly, with its token
        self.heartbeat = ""  # a path that is known to answer
        self.headers = dict(options.headers)
        self.ssl = context
        self.capabilities: dict[str, Any] = {}
        self.components: dict[str, str] = {}  # versions that checks have learned, for the report
        self.notes: list[str] = []  # what a reader of the report must know
        self.owners: dict[str, dict[str, str]] = {}  # by "owner" and "other"
        self.confirmed_owners: set[str] = set()  # those of them that the target has accepted
        self.leftovers: list[Leftover] = []

        self.ledger = ledger
        self.redactor = redactor
        self.coverage = Reach()
        self.guard = Guard(options, ledger, embedded=embedded)
        self.rules = HttpPolicy(self.guard, contracts)
        self.books = HttpTracker(self.guard)
        self.privacy = Privacy(self.guard, redactor, contracts)
        self.results = Results(self.privacy.scrub)
        self.watcher = HttpInvariants(self.results, self.guard)
        self.wire = Transport(options, context)
        self.availability = Availability(self)
        self.gave_error_page: set[str] = set()  # writes that have had a 502, 503 or 504 without JSON

        self.credential = Credential(options.token, options.token_command, redactor.add)
        self.principals = [HttpClient(self, self.credential)] if self.url else []
        self.teardowns: dict[bool, list[Teardown]] = {True: [], False: []}  # by whether before cleanup
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.fixtures: dict[Any, asyncio.Task[Any]] = {}
        self._numbers = itertools.count(1)

    def __repr__(self) -> str:
        return f"<Target of run {self.run_id}>"

    @property
    def http(self) -> HttpClient:
        if not self.principals:
            raise Unsupported("the target is a gateway, not a control plane")
        return self.principals[0]

    @property
    def other(self) -> HttpClient:
        """The client of a second owner."""
        if self.http and len(self.principals) < 2:
            raise Blocked("it needs a second owner", "HERMES_TESTKIT_OTHER_TOKEN with --other-owner")
        return self.principals[1]

    @property
    def anonymous(self) -> HttpClient:
        return self.with_token(None)

    def with_token(self, token: str | None) -> HttpClient:
        """A client that sends this token, which the target is expected to refuse, or none."""
        caller = "a bad token" if token else "no token"
        credential = Credential(None, None, self.redactor.add)
        credential.token = token  # as it is: a check may send one that a user could not give
        return HttpClient(self, credential, self.http.who, caller)

    @property
    def owner(self) -> dict[str, str]:
        return self._owner_of(self.http, "--owner")

    @property
    def other_owner(self) -> dict[str, str]:
        return self._owner_of(self.other, "--other-owner")

    def _owner_of(self, client: HttpClient, flag: str) -> dict[str, str]:
        if client.who not in self.owners:
            raise Blocked("it needs to know whose the token is", f"{flag} TENANT/SUBJECT")
        return dict(self.owners[client.who])

    def name(self, what: str = "x") -> str:
        """A new name that carries the run's id."""
        return f"{self.run_id}-{what}-{next(self._numbers)}"

    def unknown_id(self) -> str:
        """An id that names nothing."""
        return self.name("unknown")

    @property
    def state(self) -> "Target":
        return self

    @property
    def stopped(self) -> str | None:
        return self.wire.dead

    def revive(self) -> None:
        self.wire.revive()

    def allow_literal(self, value: T) -> T:
        return self.guard.vouch(value)

    def safe(self, value: T) -> T:
        """Vouch for a literal in a field that the target would act on. Never for generated data."""
        return self.guard.vouch(value)

    async def once(self, factory: Callable[["Target"], Awaitable[T]]) -> T:
        """What `factory(target)` makes, made once in a run. Its failure is reported once, and blocks."""
        if factory not in self.fixtures:
            self.fixtures[factory] = asyncio.create_task(self._set_up(factory))
        return await asyncio.shield(self.fixtures[factory])

    async def _set_up(self, factory: Callable[["Target"], Awaitable[T]]) -> T:
        try:
            return await factory(self)
        except Interrupted:
            del self.fixtures[factory]  # the next check that needs it makes its own
            raise
        except Failed as failure:
            self.results.failed(SET_UP, failure)
            raise Blocked(f"its set-up failed: {failure}") from None

    async def remove(self, id: str, kind: str | None = None) -> None:
        """Remove one of the run's objects now, as cleanup would. If it stays, cleanup tries again."""
        if entry := self.ledger.get(id, kind):
            await Cleanup(self).discard(entry)

    def defer(self, teardown: Teardown, *, before_cleanup: bool = False) -> None:
        """Run something when the run ends, last in first out, after cleanup unless told otherwise."""
        self.teardowns[before_cleanup].append(teardown)

    def keep(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work that cleanup waits for, even if the check that started it is cancelled."""
        task = asyncio.create_task(work)
        self.in_flight.add(task)
        task.add_done_callback(self._landed)
        return task

    def _landed(self, task: asyncio.Task[Any]) -> None:
        self.in_flight.discard(task)
        if not task.cancelled():
            task.exception()  # whoever still waits for it has been told

    async def poll(
        self,
        look: Callable[[], Awaitable[T]],
        until: Callable[[T], object] = bool,
        what: str = "the change",
        seconds: float | None = None,
    ) -> T:
        """Look again, ever more slowly, until the result is as wanted. Fails at the deadline.

        The time for which the target is down does not count.
        """
        availability, seconds, pause = self.availability, seconds or self.timeout, 0.005

        def uptime() -> float:
            return monotonic() - availability.downtime

        deadline = uptime() + seconds
        while not until(seen := await look()):
            if uptime() >= deadline and not await availability.was_down(monotonic()):
                late = f"not within {seconds:g} s"
                raise seen.failure(what, late) if isinstance(seen, HttpResponse) else Failed(what, late)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 1)
        return seen

    async def renew(self, credential: Credential, stale: str | None) -> bool:
        """Replace a refused token, and say whether it changed. A failing token command ends the run."""
        try:
            changed = await credential.refresh(stale)
        except InputError as error:
            self.wire.dead = str(error)
            raise Stopped(str(error)) from None
        if changed and credential is self.credential and self.gateway_url:
            url = urlsplit(self.gateway_url)
            query = dict(parse_qsl(url.query)) | {"token": credential.token}
            self.gateway_url = url._replace(query=urlencode(query, quote_via=quote)).geturl()
        return changed

    def lose_token(self) -> NoReturn:
        """End the run, which still cleans up and reports."""
        self.wire.dead = "the target no longer accepts the token; renew it with --token-command"
        raise Stopped(self.wire.dead)
