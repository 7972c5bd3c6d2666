"""The control plane on SQLite and a real PostgreSQL, through kills, races and restarts."""

import asyncio
import random
import sys
from collections import Counter
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import httpx
import psycopg
import pytest

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import InputError
from hermes_testkit.mocks.control_plane.stores import open_store
from lab.postgres import postgres
from tests.mocks.control_plane.helpers import OWNER, PROCESS, RECIPE, client
from tests.mocks.control_plane.stores import check_against_a_list, check_keys, crowd, page_and_lease

KILLS = 20
SERVER = """
import asyncio, sys
from hermes_testkit.mocks import Mock, Settings, serve

async def main():
    async with serve(Mock(Settings(store=sys.argv[1]))) as server:
        print(server.url, flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def server():
    with postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    return (
        str(tmp_path / "state.db")
        if request.param == "sqlite"
        else request.getfixturevalue("server").new_database()
    )


@asynccontextmanager
async def mock_process(store):
    """A client of a mock in a process of its own, which gets SIGKILL on exit."""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", SERVER, store, stdout=-1)
    http = httpx.AsyncClient(timeout=60, verify=False)
    try:
        http.base_url = (await process.stdout.readline()).decode().strip()
        yield http
    finally:
        process.kill()
        await process.wait()
        await http.aclose()


def post(http, path, body, key=None):
    return http.post(path, json=body, headers={"Idempotency-Key": key or uuid4().hex})


async def until(read, holds):
    async with asyncio.timeout(60):
        while not holds(value := await read()):
            await asyncio.sleep(0.05)
    return value


@pytest.mark.parametrize("check", [check_against_a_list, check_keys])
async def test_postgresql_keeps_the_promises_of_a_store(server, check):
    async with client(store=server.new_database().replace("postgresql", "postgresql+asyncpg")) as api:
        check(api.mock.plane.store)


async def test_the_suite_passes_on_a_database(database):
    report = await run_check(Options(store=database))
    unpassed = [check for check in report.checks if check.status in ("failed", "blocked", "error")]
    assert (unpassed, report.leftovers) == ([], [])
    assert {*report.coverage.operations.values(), *report.coverage.methods.values()} == {"succeeded"}


async def test_kills_lose_nothing_acknowledged_and_double_nothing(database):
    rng, answers = random.Random(0), {}

    def body(key):
        return {"owner": OWNER, "name": key, "runtime": PROCESS, "bootstrap": {"profile": {"name": "main"}}}

    async def write(http, progress):
        with suppress(httpx.TransportError, RuntimeError):
            while True:
                key = uuid4().hex
                answers[key] = None
                answers[key] = (await post(http, "/v1/provisioning-jobs", body(key), key)).json()
                progress.put_nowait(key)

    for _ in range(KILLS):
        progress = asyncio.Queue()
        async with mock_process(database) as http:
            writers = asyncio.gather(*(write(http, progress) for _ in range(4)))
            for _ in range(rng.randint(1, 5)):
                await asyncio.wait_for(progress.get(), 60)
        await writers

    assert sum(map(bool, answers.values())) >= KILLS
    async with client(store=database) as api:
        for key, answer in answers.items():
            job = await api("provisionUserInstance", body(key), key=key)
            assert answer in (None, job)
            assert (await api.ended(job["id"]))["phase"] == "ready"
        names, cursor = [], ""
        while cursor is not None:
            page = await api("listInstances", cursor=cursor)
            names, cursor = names + [item["name"] for item in page["items"]], page["nextCursor"]
        assert sorted(names) == sorted(answers)


async def test_two_processes_never_grant_a_lease_or_a_key_twice(database):
    async with mock_process(database) as first, mock_process(database) as second:
        template = {"name": "p", "template": {"runtime": PROCESS}, "desiredSize": 3}
        pool = "/v1/pools/" + (await post(first, "/v1/pools", template)).json()["id"]
        await until(lambda: second.get(pool), lambda reply: reply.json()["readySize"] == 3)
        racers = [first, second] * 16
        for _ in range(5):
            replies = await asyncio.gather(*(post(http, f"{pool}/leases", {}) for http in racers))
            assert Counter(reply.status_code for reply in replies) == {201: 3, 503: 29}
            leases = [reply.json() for reply in replies if reply.is_success]
            assert len({lease["instanceId"] for lease in leases}) == 3
            for lease in leases:
                await second.delete(f"{pool}/leases/{lease['id']}")
        replies = await asyncio.gather(
            *(post(http, "/v1/image-recipes", RECIPE, "same-key") for http in racers)
        )
        assert len({reply.json()["id"] for reply in replies}) == 1
        assert len((await first.get("/v1/image-recipes")).json()["items"]) == 1


async def test_the_mock_rides_out_a_database_restart(server):
    async with client(store=server.new_database()) as api:
        recipe = await api("createImageRecipe", RECIPE)
        server.control("restart")
        assert await api.items("listImageRecipes") == [recipe]

        api.mock.env.holds.hold("jobs")
        job = await api("provisionUserInstance", {"owner": OWNER, "name": "n", "runtime": PROCESS})
        server.control("stop", "immediate")
        try:
            await api.mock.env.holds.release("jobs")
            assert await api.refusal("createImageRecipe", RECIPE) == (503, "Store unavailable")
        finally:
            server.control("start")
        assert (await api.ended(job["id"]))["phase"] == "ready"
        assert await api.items("listImageRecipes") == [recipe]


async def test_postgresql_reads_no_more_rows_for_a_page_or_a_lease_when_it_holds_more(server):
    count_rows = (
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'resources'"
    )
    async with client(store=server.new_database()) as api:
        store, pool, rows = api.mock.plane.store, await api.pool(3), []
        for count in (120, 2000):
            await crowd(api, count)
            with store.transaction():
                [(before,)] = store.run(count_rows)
                for _ in range(12):  # enough for PostgreSQL to settle on cached plans
                    await page_and_lease(api, pool)
                rows.append(store.run(count_rows)[0][0] - before)
        assert 0 < rows[1] < 1.5 * rows[0]


def test_a_database_with_other_tables_is_refused_without_showing_the_password(server):
    url = server.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE jobs (x int)")
    secret = url.replace("postgres@", "postgres:hunter2@")
    for location, message in [
        (secret, "did not make"),
        (secret + "_none", "cannot reach"),
        (secret + "?x", "valid"),
    ]:
        with pytest.raises(InputError, match=message) as refusal:
            open_store(location)
        assert "hunter2" not in str(refusal.value)
