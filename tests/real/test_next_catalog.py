"""The catalogs of installed Hermes releases: imported, compared, mocked and checked."""

import json

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.reports import read_report
from lab import hermes


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)))


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    out = tmp_path_factory.mktemp("catalog")
    assert run("contracts", "import", "--hermes", hermes.venv("0.21.5"), "--out", out).exit_code == 0
    return out


def test_the_pinned_catalog_is_that_of_0_21_4(tmp_path):
    run("contracts", "import", "--hermes", hermes.venv("0.21.4"), "--out", tmp_path)
    assert run("contracts", "diff", "pinned", tmp_path).output == "No changes\n"


def test_a_release_without_a_catalog_is_refused(tmp_path):
    result = run("contracts", "import", "--hermes", hermes.venv("0.19.0"), "--out", tmp_path)
    assert (result.exit_code, "no Hermes with a gateway catalog" in result.output) == (2, True)


def test_what_0_21_5_changes(catalog):
    result = run("contracts", "diff", "pinned", catalog, "--json")
    changes = json.loads(result.output)
    whole = [item["area"] for item in changes if item["kind"] == "added" and not item["part"]]
    assert [whole.count(area) for area in ("method", "server request", "event")] == [18, 1, 4]
    assert {item["subject"] for item in changes if item["breaking"] and item["part"] == "params"} == {
        "connection.respond",
        *(f"connectors.{name}" for name in ("connect", "list", "operation.status", "operation.wake")),
    }
    assert result.exit_code == 1


def test_the_mock_serves_all_of_0_21_5(catalog, tmp_path):
    result = run("check", "--contracts", catalog, "--only", "native", "--examples", "2", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert list(read_report(tmp_path).coverage.methods.values()) == ["succeeded"] * 237
