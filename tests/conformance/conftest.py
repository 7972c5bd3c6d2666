import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.conformance.suites import contract_suite
from tests.conformance.helpers import TOKEN, list_pools, served, suite_of


@pytest.fixture
def front():
    with served() as front:
        yield front


@pytest.fixture
def cli(monkeypatch, tmp_path):
    """Runs the command in an empty folder, with a small suite in place of the real one."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, suite=None, token=...):
        if token is ...:  # with no URL, a token would be a sign of a lost one
            token = TOKEN if arguments[0] != "check" or "://" in " ".join(arguments) else ""
        monkeypatch.setattr(contract_suite, "load_suite", lambda: suite or suite_of(lists=list_pools))
        return CliRunner().invoke(main, arguments, env={"HERMES_TESTKIT_TOKEN": token})

    return run
