"""The memory and SQLite stores, and what a restart keeps."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks.control_plane.stores import open_store
from tests.mocks.control_plane.helpers import OWNER, PROCESS, client
from tests.mocks.control_plane.stores import check_against_a_list, check_keys, crowd, page_and_lease


@pytest.mark.parametrize("check", [check_against_a_list, check_keys])
async def test_a_store_keeps_its_promises(api, check):
    check(api.mock.plane.store)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("CREATE TABLE resources (x)", "did not make"),
        (
            "CREATE TABLE resources (x); CREATE TABLE schema_version AS SELECT 2 AS version",
            "schema version 2",
        ),
    ],
)
def test_a_foreign_database_is_refused_and_left_alone(tmp_path, setup, message):
    path = tmp_path / "theirs.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(setup)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        open_store(f"sqlite:///{path}")
    assert path.read_bytes() == before


def test_bad_locations_get_a_clear_error(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, but long enough to look like one" * 9)
    for location in ["mysql://x", str(tmp_path / "notes.txt"), str(tmp_path / "no" / "folder.db")]:
        with pytest.raises(InputError, match="store"):
            open_store(location)


@pytest.mark.parametrize(("like", "instances"), [("contract", 1), ("edith-0.4", 2)])
async def test_a_job_cut_short_is_resumed_by_the_next_process(tmp_path, like, instances):
    settings = {"store": str(tmp_path / "state.db"), "like": like}
    body = {"owner": OWNER, "name": "n", "runtime": PROCESS}
    async with client(**settings) as api:
        api.mock.env.holds.hold("jobs")
        job = await api("provisionUserInstance", body, key="same-key")
        await api.mock.env.holds.step("jobs", 2)
    async with client(**settings) as api:
        assert await api("provisionUserInstance", body, key="same-key") == job
        assert (await api.ended(job["id"]))["phase"] == "ready"
        assert len(await api.items("listInstances")) == instances


async def test_a_simulated_profile_still_works_after_a_restart(tmp_path):
    async with client(store=str(tmp_path / "state.db")) as api:
        job = await api.provision(bootstrap={"profile": {"name": "main"}})
    async with client(store=str(tmp_path / "state.db")) as api:
        session = await api("createSession", {}, instanceId=job["instanceId"], profileId=job["profileId"])
        assert session["status"] == "idle"


async def test_sqlite_does_no_more_work_for_a_page_or_a_lease_when_it_holds_more(tmp_path):
    async with client(store=str(tmp_path / "state.db")) as api:
        pool, work = await api.pool(3), []
        for count in (120, 5000):
            await crowd(api, count)
            instructions = []
            api.mock.plane.store._connection.set_progress_handler(partial(instructions.append, 1), 10)
            await page_and_lease(api, pool)
            work.append(len(instructions))
        assert 0 < work[1] < 1.5 * work[0]
