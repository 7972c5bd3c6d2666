"""What a run on a target knows and has done. Nothing here can send a request."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from ...contracts import Contracts
from ...reports import Leftover, Redactor
from ...reports.model import Depth
from ..engine.check import Stopped
from ..engine.once import Once
from ..engine.options import Options
from ..engine.results import Results
from ..safety.guard import Guard
from ..safety.http_policy import HttpPolicy
from ..safety.ledger import Ledger
from ..safety.operation_call import OperationRequest
from ..safety.privacy import Privacy
from ..safety.track_http import HttpTracker
from .http_history import HttpHistory
from .overlap import PoolTurns
from .silence import SilenceCounter

T = TypeVar("T")
Teardown = Callable[[], Awaitable[Any]]

MAX_TIMEOUTS = 40  # in all, after which the run is given up


@dataclass
class Reach:
    """How deeply each operation and method has been seen."""

    operations: dict[str, Depth] = field(default_factory=dict)
    methods: dict[str, Depth] = field(default_factory=dict)

    def operation(self, name: str, succeeded: bool) -> None:
        self.operations[name] = "succeeded" if succeeded else self.operations.get(name, "probed")

    def method(self, name: str, succeeded: bool) -> None:
        self.methods[name] = "succeeded" if succeeded else self.methods.get(name, "probed")


class RunState:
    """The records and safety rules that a run's clients, cleanup and report share."""

    def __init__(
        self, options: Options, contracts: Contracts, ledger: Ledger, redactor: Redactor, embedded: bool
    ) -> None:
        self.options = options
        self.contracts = contracts
        self.ledger = ledger
        self.redactor = redactor
        self.embedded = embedded  # the target is the kit's own mock
        self.gateway_url: str | None = None  # a gateway that can be reached directly, with its token
        self.owners: dict[str, dict[str, str]] = {}  # by "owner" and "other"
        self.confirmed_owners: set[str] = set()  # those of them that the target has accepted

        self.guard = Guard(options, ledger, embedded=embedded)
        self.policy = HttpPolicy(self.guard, contracts)
        self.tracker = HttpTracker(self.guard)
        self.privacy = Privacy(self.guard, contracts)
        self.results = Results(self.privacy.scrub)
        self.history = HttpHistory(contracts, self.results, ledger.owns)
        self.coverage = Reach()
        self.leftovers: list[Leftover] = []

        self.stopped = ""  # why the target is taken to be gone
        self.silences, self.timeouts = SilenceCounter(), SilenceCounter(MAX_TIMEOUTS)
        self.crashing: set[str] = set()  # operations that have given a 500 while the target was up
        self.has_written = False
        self.quickest = math.inf  # the seconds that the quickest HTTP exchange took
        self.lost_replies: list[tuple[OperationRequest, float]] = []  # each with the time of its loss
        self.on_success: Callable[[OperationRequest, Any], None] = lambda call, document: None
        self.shared = Once()
        self.pool_turns = PoolTurns()
        self.teardowns: dict[bool, list[Teardown]] = {True: [], False: []}  # by whether before cleanup
        self.in_flight: set[asyncio.Task[Any]] = set()

    @property
    def is_on_doubles(self) -> bool:
        """Whether the gateway is a double behind the target's relay, as no other was named."""
        return not (self.gateway_url or self.options.instance or self.options.runtimes)

    def stop(self, reason: str, unlock: str = "") -> NoReturn:
        """End the run, which still cleans up and reports."""
        self.stopped = reason
        raise Stopped(reason, unlock) from None

    def revive(self) -> None:
        """Let requests go again to a target, and to operations, that were given up."""
        self.stopped, self.silences, self.timeouts = "", SilenceCounter(), SilenceCounter(MAX_TIMEOUTS)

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
