"""A page of a list, and a lease, with many instances stored beside their cost with 100."""

import asyncio
import time
from collections.abc import Iterator
from statistics import median
from typing import Any
from uuid import uuid4

import orjson

from hermes_testkit.mocks import Mock, Settings
from hermes_testkit.mocks.control_plane.auth import LOCAL
from hermes_testkit.mocks.core.messages import Request
from lab.postgres import postgres

from .measure import Row, ratio

FEW = 100
ROUNDS = 200


async def _ask(mock: Mock, method: str, target: str, body: Any = None) -> Any:
    path, _, query = target.partition("?")
    content = b"" if body is None else orjson.dumps(body)
    response = await mock.handle(Request(method, path, query, {"idempotency-key": uuid4().hex}, content))
    assert response.status < 300, response.content
    return response.content and orjson.loads(response.content)


async def _fill(mock: Mock, size: int) -> tuple[str, str]:
    """Copies of a real instance, straight into the store. Gives a pool, and the cursor of a middle page."""
    template = {"name": "pool", "template": {"runtime": {"kind": "process"}}, "minimumSize": 4}
    pool = (await _ask(mock, "POST", "/v1/pools", template))["id"]
    while (await _ask(mock, "GET", f"/v1/pools/{pool}"))["status"] != "ready":
        await asyncio.sleep(0.01)
    store = mock.plane.store
    model = store.find(LOCAL, "instance", {})[0] | {"poolId": None}
    with store.transaction():
        for number in range(size - 4):
            store.insert(LOCAL, "instance", model | {"id": f"instance_{number:032x}"})
    cursor, step = "", min(200, size // 2)
    for _ in range(size // 2 // step):
        cursor = "&cursor=" + (await _ask(mock, "GET", f"/v1/instances?limit={step}{cursor}"))["nextCursor"]
    return pool, cursor


async def _costs(stores: list[str], many: int) -> dict[str, list[float]]:
    async with Mock(Settings(store=stores[0])) as small, Mock(Settings(store=stores[1])) as large:
        filled = [
            (mock, *await _fill(mock, size)) for mock, size in zip((small, large), (FEW, many), strict=True)
        ]
        times: dict[str, list[list[float]]] = {"A page of 25": [[], []], "A lease and its release": [[], []]}
        for _ in range(ROUNDS):
            for index, (mock, pool, cursor) in enumerate(filled):
                marks = [time.perf_counter()]
                await _ask(mock, "GET", f"/v1/instances?limit=25{cursor}")
                marks.append(time.perf_counter())
                lease = await _ask(mock, "POST", f"/v1/pools/{pool}/leases", {})
                await _ask(mock, "DELETE", f"/v1/pools/{pool}/leases/{lease['id']}")
                marks.append(time.perf_counter())
                for taken, start, end in zip(times.values(), marks, marks[1:], strict=False):
                    taken[index].append(end - start)
    return {work: [median(each) for each in taken] for work, taken in times.items()}


def compared(name: str, stores: list[str], many: int) -> Iterator[Row]:
    """Yield the rows of two empty stores of one kind, of which the second gets `many` instances."""
    for work, (small, large) in asyncio.run(_costs(stores, many)).items():
        yield ratio(f"{work}, {many:,} stored, {name}", large, f"{FEW} stored", small, "s", "≤ 1.5")


def rows() -> Iterator[Row]:
    with postgres() as server:
        yield from compared("PostgreSQL", [server.new_database(), server.new_database()], 100_000)
