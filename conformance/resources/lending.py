"""Objects that take a provisioning job to make, and so are lent to one case after another."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..clients.target import Target
from ..engine.check import Failed, NotRun
from ..engine.scope import CaseScope, current_scope
from ..engine.waiting import poll
from .kinds import Resource


class Lender:
    """Lends objects of one sort until the end of the case. `restore` says whether one can be lent again."""

    def __init__(
        self,
        target: Target,
        make: Callable[[], Awaitable[Resource]],
        restore: Callable[[Resource, CaseScope], Awaitable[bool]],
        most: int,
    ) -> None:
        self._target, self._make, self._restore, self._most = target, make, restore, most
        self._free: list[Resource] = []
        self._out: Counter[CaseScope] = Counter()
        target.state.policy.quota.idle.append(self._give_up_one)

    async def borrow(self) -> Resource:
        """Return an object that no other case is using. Shared work keeps its own for the whole run."""
        scope, target = current_scope(), self._target
        if scope is None or scope.context is not target:
            return await self._make()

        async def has_turn() -> bool:  # a case that holds one does not wait for its second
            return bool(self._free or scope.is_awaited or self._out[scope] or self._out.total() < self._most)

        await poll(has_turn, bool, target.timeout, every=0.02)  # after that, one more is made
        self._out[scope] += 1
        resource = None

        async def take_back() -> None:
            try:
                if resource and len(self._free) < self._most and await self._is_fit(resource, scope):
                    self._free.append(resource)
                elif resource:
                    await target.remove(resource.id, resource.kind)
            finally:
                self._out -= Counter([scope])

        scope.endings.append(take_back)
        if self._free:
            return (resource := self._free.pop())
        return (resource := await target.once(lambda _: self._make(), key=object()))

    async def _give_up_one(self) -> bool:
        if had_one := bool(self._free):
            resource = self._free.pop()
            await self._target.remove(resource.id, resource.kind)
        return had_one

    async def _is_fit(self, resource: Resource, scope: CaseScope) -> bool:
        entry = self._target.state.ledger.get(resource.id, resource.kind)
        with suppress(NotRun, Failed):
            return bool(entry and not entry.gone and await self._restore(resource, scope))
        return False
