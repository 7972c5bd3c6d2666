"""What the PostgreSQL checks share. Instances are on doubles, but for the one that `--runtime` names."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...clients.gateway import GatewayClient
from ...clients.http import HttpClient
from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Blocked, Excluded, Failed, NotRun
from ...engine.once import once
from ...resources import Resource, ResourceFactory
from ...resources.readiness import JOB_ENDS
from ...safety.fields import dig
from .observers.postgres import Database
from .setup import Setup
from .steps import Deployment, need

RACERS = 32


@dataclass(frozen=True)
class Order:
    """A provisioning request with its idempotency key, to be sent any number of times."""

    body: dict[str, Any]
    key: str

    @property
    def name(self) -> str:
        return self.body["name"]

    async def send(self, http: HttpClient) -> HttpResponse:
        return await http.call("provisionUserInstance", json=self.body, headers={"Idempotency-Key": self.key})


@dataclass(frozen=True)
class Provisioned:
    """A ready instance, with the order and the job that made it."""

    order: Order
    job: str
    id: str

    @property
    def path(self) -> dict[str, str]:
        return {"instanceId": self.id}


async def race(
    clients: Sequence[HttpClient], send: Callable[[HttpClient], Awaitable[HttpResponse]]
) -> list[HttpResponse]:
    """Send the same request 32 times at once, dealt out over the clients."""
    return await asyncio.gather(*map(send, itertools.islice(itertools.cycle(clients), RACERS)))


async def _has_trace(database: Database, instance: Provisioned) -> bool:
    if not (await database.has_table("resources") and await database.has_table("jobs")):
        return False  # on a standby, even the tables of a new deployment arrive late
    return bool(await database.resources("instance", instance.id) or await database.jobs(instance.job))


class Storage(Deployment):
    """The requests and steps that the PostgreSQL checks share."""

    def __init__(self, target: Target, setup: Setup) -> None:
        super().__init__(target, setup)
        target.state.redactor.add(setup.dsn)

    async def factory(self) -> ResourceFactory:
        return await ResourceFactory.of(self.target)

    async def order(self, **fields: Any) -> Order:
        body = {"owner": self.target.owner, "name": self.target.name("stored")}
        runtime = (await self.factory()).doubles.gateway().runtime
        return Order(body | {"runtime": runtime} | fields, self.target.name("key"))

    async def finish(self, job: str, seconds: float | None = None, http: HttpClient | None = None) -> str:
        """Wait for a provisioning job to succeed, and return its instance."""
        reply = await self.target.poll(
            lambda: (http or self.http).call("getProvisioningJob", {"jobId": job}),
            until=lambda reply: reply.expect_ok()["phase"] in JOB_ENDS,
            what="the job to end",
            seconds=seconds,
        )
        observed = f"phase {reply['phase']}: {dig(reply.json, 'error', 'detail')}"
        return reply.require(reply["phase"] == "ready", "phase ready", observed)["instanceId"]

    async def provision(self) -> Provisioned:
        order = await self.order()
        job = (await order.send(self.http)).need()["id"]
        return Provisioned(order, job, await need(self.finish(job)))

    async def named(self, name: str) -> list[str]:
        """The ids of the instances that have a name."""
        listed = await (await self.factory()).listed("listInstances")
        return [item["id"] for item in listed if item.get("name") == name]

    async def pool(self) -> Resource:
        """A new pool with one member."""
        return await (await self.factory()).fresh("pool", desiredSize=1, maximumSize=1)

    async def acquire(
        self, pool: Resource, http: HttpClient | None = None, seconds: int = 900
    ) -> HttpResponse:
        return await (http or self.http).call("acquireInstanceLease", pool.path, json={"ttlSeconds": seconds})

    async def release(self, pool: Resource, lease: HttpResponse) -> HttpResponse:
        return await self.http.call("releaseInstanceLease", pool.path | {"leaseId": lease["id"]})

    async def patch(
        self, instance: Provisioned, revision: str, label: str, http: HttpClient | None = None
    ) -> HttpResponse:
        body, headers = {"labels": {"stage": label}}, {"If-Match": revision}
        return await (http or self.http).call("updateInstance", instance.path, json=body, headers=headers)

    async def read(self, instance: Provisioned, http: HttpClient | None = None) -> HttpResponse:
        return await (http or self.http).call("getInstance", instance.path)

    @once
    async def first(self) -> Provisioned:
        """An instance that no check changes."""
        return await self.provision()

    @once
    async def profile(self) -> Resource:
        """The first profile of the runtime that the user named, or else one on a double."""
        factory = await self.factory()
        profile = await (factory.named or factory).shared("profile")
        if factory.named:
            with suppress(Failed, NotRun):  # only to name its version
                async with GatewayClient(self.target, path=profile.path).connect() as client:
                    await self.first_event(client)
        else:
            self.target.notes.append(
                "Mock gateways stood behind all instances; --runtime puts a Hermes behind one."
            )
        return profile

    async def open_session(self, profile: Resource) -> HttpResponse:
        return await self.http.call(
            "createSession", profile.path, json={"title": self.target.name("session")}
        )

    @once
    async def database(self) -> Database:
        """The observer, once it has seen a trace of the run. Without one it is in another database."""
        if not self.setup.observe:
            raise Blocked("the observer is switched off")
        if not self.setup.dsn:
            raise Blocked("the observer has no database", "--dsn")
        database, first = Database(self.setup.dsn), await self.first()
        server = await database.server()
        self.target.components["PostgreSQL"] = server["version"].partition(" ")[0]
        if server["is_copy"]:
            await self._wait_for_copy(database, first)
        elif not await _has_trace(database, first):
            raise Blocked(
                "nothing of this run is in the observer's database: is it the control plane's?", "--dsn"
            )
        return database

    async def caught_up(self) -> Database:
        """Return the observer once it shows all that the API has answered so far.

        A standby applies commits in order. So when a marker made now has arrived, what is missing is
        really missing, and what is still there has really stayed.
        """
        database = await self.database()
        if (await database.server())["is_copy"]:
            marker = await self.provision()
            await self._wait_for_copy(database, marker)
            await self.target.remove(marker.id, "instance")
        return database

    async def _wait_for_copy(self, database: Database, marker: Provisioned) -> None:
        if not await self.settled(lambda: _has_trace(database, marker), bool):
            raise Blocked(
                f"the observer's standby is over {self.setup.settle:g} s behind, or copies another database",
                "--settle",
            )

    @once
    async def replicas(self) -> list[HttpClient]:
        if not self.setup.replica:
            raise Excluded("it needs a second replica of the control plane", "--replica URL")
        replica = self.http.at(self.setup.replica)
        (await replica.housekeeping().call("getControlPlaneCapabilities")).need()
        return [self.http, replica]
