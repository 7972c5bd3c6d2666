"""Stories: short plays in which one call changes the answer to a later one.

A step is `(method, params)`, or `async (client) -> value`. A param such as
`"$session.create.session_id"` is read from the last result of that method.
"""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from hermes_testkit.mocks.core.clock import settle
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.gateway import LocalConnection
from hermes_testkit.mocks.mock import Mock

# Times and generated ids differ between two plays without any state being involved.
INCIDENTAL = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+]+|\d{8}_\d{6}_[0-9a-f]{6}|\d+\.\d+(e-\d+)?|[0-9a-f]{8,}")


@dataclass
class Story:
    """After `given`, `probe` answers differently if `cause` came between."""

    cause: object
    probe: object
    given: list = field(default_factory=list)


class Remembering:
    """Fills `$method.path` params from `self.results`."""

    def resolve(self, value):
        if isinstance(value, dict):
            return {key: self.resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolve(item) for item in value]
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        method = max((name for name in self.results if f"{value}.".startswith(f"${name}.")), key=len)
        found = self.results[method]
        for key in value.removeprefix(f"${method}").split(".")[1:]:
            found = found[int(key) if isinstance(found, list) else key]
        return found


class Client(Remembering, LocalConnection):
    """A connection that remembers its results and holds each of them to the catalog."""

    def __init__(self, gateway):
        super().__init__(gateway)
        self.results = {}
        self.called = []
        self.open()

    async def request(self, method, params=None):
        self.called.append(method)
        async with asyncio.timeout(20):
            reply = await super().request(method, self.resolve(params))
        reply = json.loads(json.dumps(reply))
        if "result" in reply:
            self.results[method] = reply["result"]
            if self.env.settings.like == "contract":
                assert not self.env.contracts.methods[method].result.problems(reply["result"])
        return reply

    async def code(self, method, params=None):
        """The code with which a call is refused."""
        return (await self.request(method, params))["error"]["code"]

    async def play(self, *steps):
        """Play steps that must succeed, letting background work catch up. Gives the last answer."""
        answer = None
        for step in steps:
            answer = await (step(self) if callable(step) else self.call(*step))
            await settle()
        return answer


@asynccontextmanager
async def connected(**settings):
    async with Mock(Settings(**settings)) as mock:
        yield Client(mock.gateway)


async def tell(story, *, with_cause, **settings):
    """The probe's answer as text, and the methods that the cause and the probe called."""
    async with connected(defects=["equipped-host"], **settings) as client:
        await client.play(*story.given)
        client.called.clear()
        if with_cause:
            await client.play(story.cause)
        if callable(story.probe):
            answer = await story.probe(client)
        else:
            reply = await client.request(*story.probe)
            answer = reply["result"] if "result" in reply else {"error": reply["error"]["code"]}
        return INCIDENTAL.sub("*", json.dumps(answer, sort_keys=True)), client.called
