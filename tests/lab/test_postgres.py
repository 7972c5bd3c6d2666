"""`verify postgres`, on a real server that two processes of the mock share."""

import contextlib
import secrets
import shlex

import psycopg
import pytest

from hermes_testkit.conformance.engine.check import Blocked
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.deployment.observers.postgres import Database
from hermes_testkit.conformance.suites.deployment.run import run_verify
from hermes_testkit.conformance.suites.deployment.setup import Setup
from hermes_testkit.mocks.personalities import all_overrides
from lab import hermes, plane, publish
from lab.postgres import postgres
from tests.lab.helpers import (
    DEFECT_SETTLE,
    TOKENS,
    assert_all_passed,
    assert_caught,
    defects,
    trouble,
    verify_command,
)


@pytest.fixture(scope="module")
def server():
    with postgres() as running:
        yield running


def empty_store(server):
    """A schema, not a database: after a crash, the server syncs every file of every database."""
    name = f"store_{secrets.token_hex(4)}"
    with psycopg.connect(server.url()) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{server.url()}?options=-csearch_path%3D{name}"


@contextlib.contextmanager
def deployment(server, *options, replica=True):
    """The first replica's URL, and what `verify` is told about the rest. Both restarts are crashes."""
    dsn = empty_store(server)
    with contextlib.ExitStack() as stack:
        mocks = [
            stack.enter_context(plane.running(TOKENS, f"--store={dsn}", *options)) for _ in range(1 + replica)
        ]
        told = {
            "dsn": dsn,
            "replica": mocks[1].url if replica else None,
            "restart_control_plane_command": mocks[0].crash_command,
            "restart_database_command": shlex.join(server.command("restart", "immediate")),
        }
        yield mocks[0].url, told


def seen_in_rows(defect):
    return [check for check in all_overrides()[defect].found_by if "rows" in check or ".delete." in check]


async def verify(url, told, *only):
    owners = {
        "token": TOKENS[0],
        "other_token": TOKENS[1],
        "owner": plane.OWNER,
        "other_owner": plane.OTHER_OWNER,
    }
    setup = Setup(environment="postgres", settle=DEFECT_SETTLE, start_timeout=60, **told)
    return await run_verify(Options(url=url, only=only, timeout=60, **owners), setup)


def test_every_check_passes_with_real_hermes(server):
    with deployment(server) as (url, told), hermes.running() as runtime:
        code, report = verify_command(
            "postgres",
            url,
            f"--runtime=external={runtime.url}",
            f"--replica={told['replica']}",
            f"--restart-control-plane={told['restart_control_plane_command']}",
            f"--restart-database={told['restart_database_command']}",
            HERMES_TESTKIT_DSN=told["dsn"].replace("postgresql:", "postgresql+asyncpg:"),
        )
    assert_all_passed(report, "postgres")
    assert code == 0
    assert "PostgreSQL" in report.target.components
    assert report.target.components["Hermes"].startswith("0.21.4")
    publish.record(report, {})


@pytest.mark.parametrize("name", defects("postgres"))
async def test_finds(server, name):
    checks = all_overrides()[name].found_by
    replica = any(".replicas." in check for check in checks)
    with deployment(server, f"--defect={name}", replica=replica) as (url, told):
        assert_caught(await verify(url, told, *checks), name)


async def test_a_command_that_restarts_nothing_proves_nothing(server):
    with deployment(server, replica=False) as (url, told):
        idle = told | {"restart_control_plane_command": "true", "restart_database_command": "true"}
        report = await verify(url, idle, "postgres.plane-restart.key", "postgres.database-restart.key")
    assert report.ids("blocked") == {"postgres.plane-restart.key", "postgres.database-restart.key"}
    assert all("did not restart" in check.reason for check in report.checks if check.status == "blocked")


async def test_a_restart_that_no_observer_confirms_says_so(server):
    with deployment(server, replica=False) as (url, told):
        blind = told | {"dsn": None, "restart_database_command": "true"}
        report = await verify(url, blind, "postgres.database-restart.key")
    (check,) = (check for check in report.checks if check.id == "postgres.database-restart.key")
    assert "Left out: the proof that the command restarted the database" in str(check.evidence)


async def test_another_database_blocks_the_observer_and_fails_nothing(server):
    with deployment(server, replica=False) as (url, told), deployment(server, replica=False) as (_, other):
        report = await verify(url, told | {"dsn": other["dsn"]}, "postgres.rows", "postgres.race.lease")
    assert report.ids("passed") == {"postgres.race.lease"}
    assert (report.failed, report.verdict) == (set(), "partial")


@pytest.fixture(scope="module")
def standby(server):
    with postgres(server, "200ms") as running:
        yield running


def observing(standby, server, told):
    return told | {"dsn": told["dsn"].replace(server.url(), standby.url())}


async def test_a_standby_that_lags_passes_what_the_primary_does(server, standby):
    rows = ("postgres.rows", "postgres.delete", "postgres.race.lease-rows", "postgres.race.key-rows")
    with deployment(server, replica=False) as (url, told):
        report = await verify(url, observing(standby, server, told), *rows, "postgres.database-restart.key")
    assert (trouble(report), len(report.ids("passed")), report.leftovers) == ([], 13, [])


@pytest.mark.parametrize("name", [name for name in defects("postgres") if seen_in_rows(name)])
async def test_a_standby_that_lags_hides_no_defect(server, standby, name):
    with deployment(server, f"--defect={name}", replica=False) as (url, told):
        report = await verify(url, observing(standby, server, told), *seen_in_rows(name))
    assert report.failed == set(seen_in_rows(name)), trouble(report)


async def test_a_standby_shows_that_a_command_restarted_nothing(server, standby):
    with deployment(server, replica=False) as (url, told):
        idle = observing(standby, server, told) | {"restart_database_command": "true"}
        report = await verify(url, idle, "postgres.database-restart.key")
    assert "did not restart" in trouble(report)[0]


async def test_a_standby_too_far_behind_blocks_and_fails_nothing(server):
    with deployment(server, replica=False) as (url, told), postgres(server, "1h") as late:
        report = await verify(url, observing(late, server, told), "postgres.rows.update")
    assert report.ids("blocked") == {"postgres.rows.update"}
    assert "behind" in trouble(report)[0]


async def test_the_observer_cannot_write(server):
    with pytest.raises(Blocked, match="read-only transaction"):
        await Database(empty_store(server)).query("CREATE TABLE intruder (id int)")
