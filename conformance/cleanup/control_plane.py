"""Removes what a run created, in an order that EDITH 0.4.0 accepts, and says what is left."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from ...reports import Leftover
from ..clients.gateway import GatewayClient
from ..clients.http import HttpClient
from ..clients.http_response import HttpResponse
from ..clients.target import Target
from ..engine.check import Blocked, Failed, NotRun
from ..safety.fields import dig
from ..safety.ledger import Entry
from ..safety.operation_call import DELETES
from ..safety.track_http import LISTS
from . import gateway
from .inventory import list_all, list_objects
from .unblock import UNBLOCKERS

_NATIVE = ("native-session", "native-object")
# Each kind is removed before those that it holds on to.
_ORDER = ("login", "lease", "binding", "session", *_NATIVE, "profile", "pool", "instance", "bundle", "server")
_ORDER += ("image", "recipe")
_INSIDE_RUNTIME = ("login", "session", "profile")
_ROUNDS = 3
_AT_ONCE = 8


class Cleanup:
    """Finds the run's objects by the ledger and by the run id, and removes them."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.ledger = target.state.ledger
        self.clients = {client.who: client.housekeeping() for client in target.principals}
        self.reasons: dict[tuple[str, str], str] = {}
        self.listed: dict[tuple[str, str], dict[str, Any]] = {}  # the run's objects at the last look
        self.accepted: set[tuple[str, str]] = set()  # those whose delete the target has accepted
        self.under_way: set[tuple[str, str]] = set()  # of them, those that it has yet to carry out
        self.unread: set[str] = set()
        self._is_patient = True
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def find(self) -> list[Entry]:
        """What there is to remove, by the ledger and by the run id. Changes nothing."""
        await self._search()
        await self._search_gateways()
        return self._pending(_ORDER)

    async def run(self) -> list[Leftover]:
        self.target.state.revive()
        await self._each(self.ledger.alive("job"), self._finish_job)
        await self._search()
        await self._each(self.ledger.alive("build"), self._finish_build)
        for attempt in range(_ROUNDS):
            if attempt and not self._pending(_ORDER):
                break
            for kind in _ORDER:
                # Not earlier: a control plane deletes its own sessions.
                if kind == _NATIVE[0] and not attempt:
                    await self._search_gateways()
                await self._each(
                    self._pending([kind]), self._remove_native if kind in _NATIVE else self.remove
                )
            await (self._settle() if self._is_patient else self._look())
        return self._leftovers()

    def _leftovers(self) -> list[Leftover]:
        # What a shared runtime would not give up stays in it, even once its instance is gone.
        stranded = [
            entry
            for kind in ("session", "profile", *_NATIVE)
            for entry in self.ledger.entries(kind)
            if entry.gone
            and (kind, entry.id) in self.reasons
            and self._outlives_run(entry.path.get("instanceId"))
        ]
        left = [
            Leftover(
                entry.kind,
                entry.id,
                self.reasons.get((entry.kind, entry.id), "still listed after its delete"),
            )
            for entry in self._pending(("job", *_ORDER)) + stranded
        ]
        return left + [
            Leftover("list", name, "unreadable, so it was not searched") for name in sorted(self.unread)
        ]

    async def _search(self) -> None:
        await self._look()
        for profile in await self._borrowed_profiles():
            await list_all(self.clients["owner"], "listSessions", profile)

    async def _search_gateways(self) -> None:
        for path in [None] if self.target.options.is_gateway else await self._borrowed_profiles():
            with suppress(NotRun, Failed):
                await gateway.find(self.target, path)

    async def _borrowed_profiles(self) -> list[dict[str, str]]:
        if not (instance := self.target.options.instance) or not self.clients:
            return []
        profiles = await list_all(self.clients["owner"], "listProfiles", {"instanceId": instance}) or ()
        ids = [dig(profile, "id") for profile in profiles]
        return [{"instanceId": instance, "profileId": id} for id in ids if isinstance(id, str)]

    async def discard(self, entry: Entry) -> None:
        """Remove one object in mid-run. For a job, that is the instance which it makes."""
        if entry.kind == "job":
            await self._each([] if entry.gone else [entry], self._finish_job)
            entry = self.ledger.get(entry.facts.get("instance"), "instance") or entry
        if entry.kind in DELETES:
            await self._each([entry], self.remove)

    def _pending(self, kinds: Iterable[str]) -> list[Entry]:
        """Whatever lies inside a runtime of the run's own goes with its instance."""
        return [
            entry
            for kind in kinds
            for entry in self.ledger.alive(kind)
            if kind not in _INSIDE_RUNTIME or self._outlives_run(entry.path.get("instanceId"))
        ]

    def _outlives_run(self, id: str | None) -> bool:
        return not (self.ledger.owns(id, "instance") and self.target.state.guard.trust_in(id).private)

    async def _each(self, entries: list[Entry], act: Callable[[Entry], Awaitable[None]]) -> None:
        async def attempt(entry: Entry) -> None:
            async with self._turns:
                try:
                    await act(entry)
                except (NotRun, Failed) as error:
                    self.reasons[entry.kind, entry.id] = str(error)

        await asyncio.gather(*map(attempt, entries))

    def _client(self, entry: Entry) -> HttpClient:
        if entry.who not in self.clients:
            raise Blocked("it is the other owner's: set HERMES_TESTKIT_OTHER_TOKEN and --other-owner")
        return self.clients[entry.who]

    async def _look(self) -> None:
        """List everything. What the target still lists is alive, whatever its delete said."""
        self.listed, self.unread = {}, set()
        for http in self.clients.values():
            found, unread = await list_objects(http)
            self.unread |= set(unread) - self.target.state.guard.unlisted
            self.listed |= {key: item for key, item in found.items() if self.ledger.owns(key[1], key[0])}
            for kind in (kind for name, kind in LISTS.items() if name not in unread and kind in DELETES):
                for entry in self.ledger.entries(kind):
                    if (kind, entry.id) in self.listed:
                        entry.gone = False
                    elif entry.who == http.who and self._was_deleted(entry):
                        self.ledger.remove(entry.id, kind)

    def _was_deleted(self, entry: Entry) -> bool:
        """Return whether a delete was accepted for an object, or for the pool that it is a member of."""
        pool = self.ledger.get(entry.facts.get("pool"), "pool")
        return (entry.kind, entry.id) in self.accepted or bool(pool and pool.gone)

    async def _settle(self) -> None:
        """Give accepted deletes the time to finish."""

        async def going() -> bool:
            await self._look()
            return any(
                key not in self.reasons and (key in self.under_way or _is_deleting(item))
                for key, item in self.listed.items()
            )

        try:
            await self.target.poll(going, until=lambda busy: not busy, what="deletes to finish")
        except (Failed, NotRun):
            self._is_patient = False
            self.reasons = (
                dict.fromkeys(self.listed, "its delete was accepted but has not finished") | self.reasons
            )

    async def _remove_native(self, entry: Entry) -> None:
        try:
            await gateway.remove(self.target, entry)
        except Exception as error:
            raise Blocked(str(error) or type(error).__name__) from error
        self.reasons.pop((entry.kind, entry.id), None)
        self.ledger.remove(entry.id, entry.kind)

    async def _finish_job(self, job: Entry) -> None:
        """A job cannot be cancelled, and would make its instance after we had left."""
        http = self._client(job)
        await self.target.poll(
            lambda: http.call("getProvisioningJob", job.ids),
            until=lambda reply: job.gone or not reply.ok or not dig(reply.json, "phase"),
            what="the job to end",
            like="job",
        )
        self.ledger.remove(job.id, "job")

    async def _finish_build(self, build: Entry) -> None:
        http = self._client(build)
        if not build.facts.get("ended"):
            await http.call("cancelImageBuild", build.ids)
            await self.target.poll(
                lambda: http.call("getImageBuild", build.ids),
                until=lambda reply: build.facts.get("ended") or not reply.ok,
                what="the build to end",
            )

    async def remove(self, entry: Entry) -> None:
        """Delete one object, working round what holds it. Raises `Blocked` if it stays."""
        if entry.gone:
            return
        used = entry.kind == "profile" and entry.facts.get("prompted")
        if used and self._outlives_run(entry.path["instanceId"]):
            raise Blocked("kept: deleting a profile that has just run a turn can break a running Hermes")
        http = self._client(entry)
        reply = await http.call(DELETES[entry.kind], entry.ids)
        if not _is_gone(reply) and (unblock := UNBLOCKERS.get(entry.kind)):
            await unblock(self.target, http, entry)
            reply = await http.call(DELETES[entry.kind], entry.ids)
        if not _is_gone(reply) and not (entry.kind == "login" and reply.status == 409):
            raise Blocked(f"{DELETES[entry.kind]} answered {reply.summary}")
        self.reasons.pop((entry.kind, entry.id), None)
        self.accepted.add((entry.kind, entry.id))
        if reply.status == 202 and reply.get("status") not in ("succeeded", "failed", "cancelled"):
            self.under_way.add((entry.kind, entry.id))
        self.target.state.tracker.forget(entry.kind, entry.id)


async def remove_now(target: Target, entry: Entry, via: GatewayClient | None) -> None:
    """Remove one object in mid-run, if the target lets it go. This stands behind `Target.remove`."""
    if via is None:
        return await Cleanup(target).discard(entry)
    with suppress(NotRun):
        await gateway.remove_through(via, entry)


def _is_gone(reply: HttpResponse) -> bool:
    return reply.ok or reply.status in (404, 410)


def _is_deleting(item: dict[str, Any]) -> bool:
    return item.get("status") in ("deleting", "draining") or item.get("desiredState") == "deleted"
