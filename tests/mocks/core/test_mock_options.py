"""What `mock` refuses, and what it keeps in a database between starts."""

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.mocks import HermesMock

PASSWORD = "hunter2"


def refusal(*args):
    result = CliRunner().invoke(main, ["mock", *args])
    assert result.exit_code == 2, result.output
    assert PASSWORD not in result.output
    return result.output


@pytest.mark.parametrize(
    "store",
    [
        f"host=localhost password={PASSWORD}",
        f"password={PASSWORD} dbname=state.db",
        f"ann:{PASSWORD}@localhost/state",
        f"postgresql:/ann:{PASSWORD}@localhost/state",
        f"jdbc:postgresql://localhost/state?password={PASSWORD}",
        f"mysql://ann:{PASSWORD}@localhost/state",
        "sqlite:///state.db?mode=ro",
        "sqlite://",
        "postgres",
        "memroy",
    ],
)
def test_a_mistaken_store_is_refused_and_makes_no_file(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "the store must be" in refusal("--port=0", "--store", store)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("store", ["Memory", "memory ", "sqlite:///:memory:"])
def test_spellings_of_memory_make_no_file(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with HermesMock(store=store) as mock:
        mock.instance()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--stdio --host=localhost", "--host cannot take effect"),
        ("--now=tomorrow", "ISO 8601"),
        (f"--login={PASSWORD}", "USER:PASSWORD"),
        (f"--stdio --token={PASSWORD}=a/b", "--token cannot take effect"),
        ("--stdio --variant", "--variant cannot take effect"),
        ("--list-defects --like=edith-0.4", "--like cannot take effect"),
        ("--stateless --store=state.db", "--store cannot take effect"),
        ("--runtime-root=homes", "no --provider process"),
        ("--bridge-image=bridge", "no --provider kubernetes"),
        ("--runtime-namespace=other", "no --provider kubernetes"),
        ("--store=", "--store is empty"),
        ("--host=", "--host is empty"),
        ("--oidc-issuer=", "--oidc-issuer is empty"),
        (f"--token={PASSWORD}=a/b --token={PASSWORD}=a/c", "two owners"),
        (f"--secret=key={PASSWORD} --secret=key=other", "two values"),
        ("--public-url=localhost:8080", "the public URL must be"),
        ("--allow-host=localhost:9000", "an allowed host is"),
        ("--allow-host=http://localhost", "an allowed host is"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(line, message):
    assert message in refusal(*line.split())


def test_a_stateless_mock_refuses_a_scenario_that_makes_objects(tmp_path):
    (file := tmp_path / "s.yaml").write_text("steps: [instance: {}]")
    assert "a stateless mock keeps no" in refusal("--port=0", "--stateless", f"--scenario={file}")


def start(folder, *steps, delete=False):
    """Start a mock on the folder's database. Returns the paths of its instances, profiles and sessions."""
    (file := folder / "s.yaml").write_text(
        f"steps: [{', '.join(steps)}, fault: {{target: listPools, status: 503}}]"
    )
    with HermesMock(scenario=file, store=f"sqlite:///{folder}/state.db") as mock:
        client = mock.client()

        def under(parents, name):
            lists = [f"{parent}/{name}" for parent in parents]
            return [f"{path}/{item['id']}" for path in lists for item in client.get(path).json()["items"]]

        instances = under(["/v1"], "instances")
        profiles = under(instances, "profiles")
        found = instances, profiles, under(profiles, "sessions")
        assert client.get("/v1/pools").status_code == 503
        if delete:
            assert client.delete(instances[0]).is_success
        return found


@pytest.mark.parametrize(
    ("steps", "counts"),
    [
        (["session: {title: Demo}"], [1, 1, 1]),
        (["instance: {}", "instance: {}", "profile: {name: two}", "session: {}", "session: {}"], [2, 3, 2]),
    ],
)
def test_a_scenario_adds_its_objects_to_a_database_once(tmp_path, steps, counts):
    first = start(tmp_path, *steps)
    assert list(map(len, first)) == counts
    assert start(tmp_path, *steps) == first


def test_a_scenario_adds_what_is_new_in_it_and_what_was_deleted(tmp_path):
    instances, _, _ = start(tmp_path, "instance: {}")
    steps = "instance: {}", "profile: {name: two}"
    same, profiles, _ = start(tmp_path, *steps, delete=True)
    assert (same, len(profiles)) == (instances, 2)
    again, profiles, _ = start(tmp_path, *steps)
    assert (len(again), len(profiles), again == instances) == (1, 2, False)
