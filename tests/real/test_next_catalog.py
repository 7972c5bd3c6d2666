"""The catalogs of installed Hermes releases: imported, compared, mocked and checked."""

import json

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.contracts import RELEASES, load, shipped
from hermes_testkit.contracts.releases import entries_by_name
from hermes_testkit.reports import read_report
from lab import hermes


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)))


@pytest.mark.parametrize("release", RELEASES)
def test_a_shipped_catalog_is_what_the_installed_release_exports(release, tmp_path):
    run("contracts", "import", "--hermes", hermes.venv(release.removeprefix("hermes-")), "--out", tmp_path)
    assert run("contracts", "diff", release, tmp_path).output == "No changes\n"
    installed, ours = load(tmp_path), shipped(release)
    assert entries_by_name(installed.documents["gateway"]) == entries_by_name(ours.documents["gateway"])
    assert [item.effect for item in installed.methods.values()] == [
        item.effect for item in ours.methods.values()
    ]


def test_the_hermes_command_stands_for_its_interpreter(tmp_path):
    run("contracts", "import", "--hermes", hermes.venv("0.21.5") / "bin" / "hermes", "--out", tmp_path)
    assert run("contracts", "diff", "hermes-0.21.5", tmp_path).output == "No changes\n"


def test_a_release_without_a_catalog_is_refused(tmp_path):
    result = run("contracts", "import", "--hermes", hermes.venv("0.19.0"), "--out", tmp_path)
    assert (result.exit_code, "no Hermes with a gateway catalog" in result.output) == (2, True)


def test_what_0_21_5_changes():
    result = run("contracts", "diff", "pinned", "hermes-0.21.5", "--json")
    changes = json.loads(result.output)
    whole = [item["area"] for item in changes if item["kind"] == "added" and not item["part"]]
    assert [whole.count(area) for area in ("method", "server request", "event")] == [18, 1, 4]
    assert {item["subject"] for item in changes if item["breaking"] and item["part"] == "params"} == {
        "connection.respond",
        *(f"connectors.{name}" for name in ("connect", "list", "operation.status", "operation.wake")),
    }
    assert result.exit_code == 1


@pytest.mark.parametrize("release", RELEASES[1:])
def test_the_default_mock_serves_every_method_of_a_later_catalog(release, tmp_path):
    only = "native.method.succeeds,native.result.schema,native.params.required,native.state"
    result = run("check", "--contracts", release, "--only", only, "--examples", "2", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert {*read_report(tmp_path).coverage.methods.values()} == {"succeeded"}
