"""One pool, its members and its leases."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from ....clients.http_response import HttpResponse
from ....engine.check import Failed
from ....generation.worker import Machine, blocking, step
from ....resources import Resource, ResourceFactory
from ....resources.instances import acquire, has_size, members, pool_of, release

MAXIMUM = 3


class Pool(Machine):
    """Leases, releases and resizes one pool step by step."""

    pool: Resource

    def __init__(self, factory: ResourceFactory, used: list[Resource]) -> None:
        super().__init__()
        self.factory = factory
        self.used = used  # the pool of the sequence before, since each new member takes a job
        self.members: set[str] = set()
        self.leases: list[HttpResponse] = []  # all that were ever granted
        self.held: dict[str, HttpResponse] = {}  # the live lease of each member that has one
        self.last = "createPool"  # the operation to blame for a wrong state

    @initialize(
        strategy=st.sampled_from(["round_robin", "least_sessions", "least_busy", "random", "sticky_key"])
    )
    @step
    async def create(self, strategy: str) -> None:
        if not (found := await self._take_over(strategy)):
            self.pool, found = await pool_of(self.factory, 2, maximumSize=MAXIMUM, strategy=strategy)
        self.members = {member.id for member in found}
        await self._acquire(None)

    async def _take_over(self, strategy: str) -> list[Resource]:
        """Patch the used pool to be like a new one, and return its members if that worked."""
        if not self.used:
            return []
        self.pool, wanted = self.used.pop(), {"desiredSize": 2, "strategy": strategy}
        reply = await self.factory.http.call("updatePool", self.pool.path, json=wanted)
        if reply.ok and reply.get("strategy") == strategy:
            return await has_size(self.factory, self.pool, 2, reply)
        await self.factory.remove(self.pool)
        return []

    async def _acquire(self, key: str | None) -> None:
        free = self.members - self.held.keys()
        lease = await acquire(self.factory, self.pool, **({"stickyKey": key} if key else {}))
        if lease.ok:
            lease.require(lease["instanceId"] in free, "a lease on a free member", "one on a held member")
            self.leases.append(lease)
            self.held[lease["instanceId"]] = lease
        elif not (key and self.held):  # a key may insist on its own member, which may be held
            lease.require(not free, f"a lease on one of the {len(free)} free members")

    @rule(key=st.sampled_from([None, "a", "b"]))
    @step
    async def acquire(self, key: str | None) -> None:
        await self._acquire(key)

    @rule(age=st.integers(0, 3))
    @step
    async def release(self, age: int) -> None:
        """Any lease, also one that has been released before."""
        self.last = "releaseInstanceLease"
        await self._release(self.leases[age % len(self.leases)])

    async def _release(self, lease: HttpResponse) -> None:
        reply = await release(self.factory, self.pool, lease)
        if self.held.get(lease["instanceId"]) is lease:
            reply.expect_ok("the lease is live")
            del self.held[lease["instanceId"]]

    @rule(size=st.integers(0, MAXIMUM))
    @step
    async def resize(self, size: int) -> None:
        """Never below the live leases, where a target may either refuse or wait."""
        size, self.last = max(size, len(self.held)), "updatePool"
        reply = await self.factory.http.call(self.last, self.pool.path, json={"desiredSize": size})
        found = await has_size(self.factory, self.pool, size, reply.expect_ok("enough members are free"))
        self.members = {member.id for member in found}

    @invariant()
    @blocking
    async def all_members_stay(self) -> None:
        listed = {member.id for member in await members(self.factory, self.pool)}
        if not self.held.keys() <= listed:
            raise Failed("every leased member to be in the pool", "one is gone", subject=self.last)
        if listed != self.members:
            raise Failed(
                f"the same {len(self.members)} members", f"{len(listed)}, or others", subject=self.last
            )

    @invariant()
    @blocking
    async def just_the_free_can_be_leased(self) -> None:
        """Lease every free member and ask for one more, then give those back."""
        known = len(self.leases)
        for _ in range(len(self.members) - len(self.held) + 1):
            await self._acquire(None)
        for lease in self.leases[known:]:
            await self._release(lease)

    async def close(self) -> None:
        if hasattr(self, "pool"):
            released = [await release(self.factory, self.pool, lease) for lease in self.held.values()]
            # After a failure, each sequence gets a new pool, so that its steps alone explain what it shows.
            if not self.search.failure and all(reply.ok for reply in released):
                self.used.append(self.pool)
            else:
                await self.factory.remove(self.pool)
