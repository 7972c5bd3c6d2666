"""Without access, the observer's checks are blocked with the reason, and the API's still run."""

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.deployment.checks import suite_for
from hermes_testkit.conformance.suites.deployment.run import run_verify
from hermes_testkit.conformance.suites.deployment.setup import ENVIRONMENTS, KINDS, Setup
from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.mock import Mock
from hermes_testkit.mocks.personalities import all_overrides
from hermes_testkit.reports.exit_code import exit_code

API_SIDE = {
    "runtime.provision.ready",
    "runtime.profiles.apart",
    "runtime.duplex.calls",
    "runtime.stop.reported",
    "runtime.restart.keeps-data",
    "runtime.delete.reported",
}


@pytest.fixture(autouse=True)
def no_engine_or_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))


async def verify(environment, only=(), **setup):
    """Against a mock that only simulates its runtimes, so that there is nothing to observe."""
    async with serve(Mock()) as server:
        runtimes = {KINDS[environment]: "hermes"} if environment in KINDS else {}
        options = Options(url=server.url, runtimes=runtimes, only=only)
        report = await run_verify(options, Setup(environment=environment, **setup))
        assert server.mock.plane.store.find(("local", "local-user"), "instance", {}) == []
    return report


def reason(report, id):
    return next(check.reason + check.unlock for check in report.checks if check.id == id)


@pytest.mark.parametrize(
    ("environment", "setup", "why"),
    [
        ("process", {}, "process table"),
        ("process", {"observe": False}, "switched off"),
        ("docker", {}, "DOCKER_HOST"),
        ("kubernetes", {}, "KUBECONFIG"),
    ],
)
async def test_a_runtime_out_of_sight_is_partial(environment, setup, why):
    report = await verify(environment, **setup)
    assert (report.verdict, exit_code(report), report.leftovers) == ("partial", 3, [])
    assert report.ids("failed") | report.ids("error") == set()
    assert report.ids("passed") >= API_SIDE
    for id in ("runtime.provision.exists", "runtime.stop.stops", "runtime.delete.removes-data"):
        assert report.statuses[id] == "blocked"
        assert why in reason(report, id)


async def test_killing_and_commands_wait_for_their_flag():
    report = await verify("process", ("runtime.recover", "runtime.failed-start"))
    assert report.ids("passed") == set()
    for id in ("runtime.recover.keeps-data", "runtime.failed-start.reported"):
        assert reason(report, id).endswith("--allow exec")


async def test_your_own_model_waits_for_its_flag():
    report = await verify("process", ("runtime.turn",), model_config={})
    assert reason(report, "runtime.turn.tool").endswith("--allow model")


async def test_a_container_is_never_pointed_at_our_loopback_for_its_model():
    report = await verify("docker", ("runtime.turn",))
    assert "--model-listen" in reason(report, "runtime.turn.tool")
    assert {check.kind for check in report.checks if check.id.startswith("runtime.turn")} == {"model"}


async def test_postgres_names_what_it_lacks():
    ids = {
        "postgres.rows.instance": "--dsn",
        "postgres.replicas.key": "--replica",
        "postgres.plane-restart.key": "--restart-control-plane",
    }
    report = await verify("postgres", (*ids, "postgres.race.lease"))
    assert report.ids("passed") == {"postgres.race.lease"}
    assert all(flag in reason(report, id) for id, flag in ids.items())


async def test_a_bad_dsn_is_not_quoted():
    report = await verify("postgres", ("postgres.rows.instance",), dsn="postgres:/user:hunter2-secret@")
    assert report.statuses["postgres.rows.instance"] == "blocked"
    assert "hunter2" not in repr(report)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["process"], "URL of a control plane"),
        (["process", "ws://127.0.0.1:1"], "URL of a control plane"),
        (["docker", "http://127.0.0.1:1"], "--runtime container=IMAGE"),
        (["postgres", "http://127.0.0.1:1", "--replica", "http://127.0.0.1:1/"], "another replica"),
        (["postgres", "http://127.0.0.1:1", "--runtime", "process"], "no process runtime"),
        (["process", "http://127.0.0.1:1", "--model-config", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["verify", *arguments])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.output


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_each_environment_lists_its_checks_and_has_defects_for_them(environment):
    checks = suite_for(environment).checks
    assert (
        len(CliRunner().invoke(main, ["verify", environment, "--list"]).output.splitlines())
        == len(checks)
        >= 24
    )
    suites = (environment, "runtime") if environment in KINDS else (environment,)
    seeded = [item for item in all_overrides().values() if item.suite in suites]
    assert len(seeded) >= 5
    assert {id for item in seeded for id in item.found_by} <= checks.keys()


@pytest.mark.parametrize(
    ("environment", "held_back", "other"),
    [
        ("docker", "runtime.turn", "runtime.provision.ready"),
        ("kubernetes", "runtime.turn", "runtime.provision.ready"),
        ("postgres", "postgres.replicas.key", "postgres.race.lease"),
        ("postgres", "postgres.plane-restart.key", "postgres.race.lease"),
        ("postgres", "postgres.database-restart.key", "postgres.race.lease"),
    ],
)
async def test_a_part_that_was_not_asked_for_does_not_fail_the_run(environment, held_back, other):
    report = await verify(environment, (held_back, other))
    records = [check for check in report.checks if check.id.startswith(held_back)]
    assert {(check.status, check.unlock.startswith("--")) for check in records if check.unlock} == {
        ("excluded", True)
    }
    assert (report.verdict, exit_code(report)) == ("partial", 0)
