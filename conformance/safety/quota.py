"""Which runtimes a run may start, and how many at once."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any

from ..engine.check import Excluded
from ..engine.scope import CaseScope, current_scope
from .fields import dig
from .guard import Guard
from .operation_call import INSTANCE_MAKERS, OperationRequest, pool_size, runtime_facts


class NoRoom(Excluded):
    """A request would start more runtimes than `--max-runtimes` leaves room for."""


class Quota:
    """Holds a run to `--runtime` and `--max-runtimes`."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.ledger = guard.ledger
        self.starting = 0  # runtimes asked for by requests still in flight
        self.idle: list[Callable[[], Awaitable[bool]]] = []  # each removes an unused runtime, if it has one
        self._holders: set[CaseScope | None] = set()
        self._waiting: set[CaseScope | None] = set()

    async def when_there_is_room(self, admit: Callable[[], int]) -> int:
        """Return what `admit` does. At the cap, wait for the other cases that hold runtimes to end."""
        scope, deadline = current_scope(), monotonic() + 4 * self.guard.options.timeout
        while True:
            try:
                count = admit()
                break
            except NoRoom:
                if any([await give_up() for give_up in self.idle]):
                    continue
                if not self._holders - self._waiting - {scope} or monotonic() > deadline:
                    raise
            self._waiting.add(scope)
            try:
                await asyncio.sleep(0.05)
            finally:
                self._waiting.discard(scope)
        if count and scope and scope not in self._holders:
            self._holders.add(scope)
            scope.endings.append(partial(self._let_go, scope))
        return count

    async def _let_go(self, scope: CaseScope) -> None:
        self._holders.discard(scope)

    def reserve(self, runtimes: int, request: asyncio.Task[Any]) -> None:
        """Count runtimes against the cap until the ledger has them."""

        def release(_: object) -> None:
            self.starting -= runtimes

        if runtimes:
            self.starting += runtimes
            request.add_done_callback(release)

    def admit(self, call: OperationRequest) -> int:
        """How many runtimes a request would start. Raises `Excluded` if it may not."""
        name, body, options = call.operation.id, call.body, self.guard.options
        runtime = dig(body, "template", "runtime") if name == "createPool" else dig(body, "runtime")
        if name in INSTANCE_MAKERS:
            facts, count = runtime_facts(runtime), 1
        elif name == "createPool":
            facts, count = runtime_facts(runtime), pool_size(body)
        elif name == "updatePool" and (pool := self.ledger.get(call.ids["poolId"], "pool")):
            facts, count = pool.facts, max(0, pool_size(body) - pool.facts.get("size", 0))
        elif name == "acquireInstanceLease" and (pool := self.ledger.get(call.ids["poolId"], "pool")):
            facts, count = pool.facts, int(not pool.facts.get("size"))  # an empty pool may grow for it
        elif name == "updateInstance" and (instance := self.ledger.get(call.ids["instanceId"], "instance")):
            facts = runtime_facts(runtime)
            count = int(
                facts["runtime"] not in (None, instance.facts.get("runtime"), *self.guard.absent_runtimes)
            )
        else:
            return 0
        kind = facts.get("runtime")
        # An external runtime starts nothing, and its endpoint has passed the rule on dangerous fields.
        if kind == "external" or not count or self.guard.embedded:
            return 0
        if kind not in options.runtimes and (kind or not (options.runtimes or self.guard.doubles)):
            raise Excluded(f"{name} would start a runtime", unlock=runtime_option(kind))
        if (wanted := self.running() + self.starting + count) > options.max_runtimes:
            raise NoRoom(f"{name} would make {wanted} runtimes at once", unlock="--max-runtimes N")
        return count

    def running(self) -> int:
        """How many runtimes the run has started, or has open jobs for, and not yet deleted."""
        alive = [entry for kind in ("job", "instance", "pool") for entry in self.ledger.alive(kind)]
        return sum(
            entry.facts.get("size", 1)
            for entry in alive
            if entry.facts.get("runtime") != "external" and not entry.facts.get("pool")
        )


def runtime_option(kind: object) -> str:
    """Return the option that lets a run start runtimes of a kind."""
    return f"--runtime {kind or 'KIND'}" + "=IMAGE" * (kind in ("container", "kubernetes"))
