"""Selection, known failures, settings and interrupts work alike in the four commands that run checks."""

import asyncio
import signal
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance import Failed, Suite, check
from hermes_testkit.conformance.cli.main import main
from hermes_testkit.conformance.engine.check import invariant
from hermes_testkit.conformance.engine.options import RunOptions
from hermes_testkit.conformance.engine.results import Results
from hermes_testkit.conformance.engine.run import Description, Run, Runner
from hermes_testkit.conformance.suites.plugin.run import PluginRunner
from hermes_testkit.contracts import pinned
from hermes_testkit.reports import Redactor, TargetInfo, read_report
from tests.conformance.helpers import TOKEN, served

ARGUMENTS = {
    "check": "{url}",
    "verify": "process {url}",
    "model": "{url}/v1 --model mine",
    "plugin": "./mine",
}
SUITES = [
    "contract_suite.load_suite",
    "deployment.checks.suite_for",
    "deployment.run.suite_for",
    "model.suite.model_suite",
]


@pytest.fixture(scope="module")
def url():
    with served() as front:
        yield front.url


@asynccontextmanager
async def without_hermes(runner):
    runner._target = TargetInfo(name="mine", environment="plugin")
    yield Run(None, Results(), Redactor())


@pytest.fixture(params=ARGUMENTS)
def name(request):
    return request.param


@pytest.fixture
def run(name, url, monkeypatch, tmp_path):
    """Run the command with three checks, of which the second fails, or sends the process a signal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(PluginRunner, "open", without_hermes)

    def run(*arguments, fails=True, sends=None):
        async def passes(_):
            pass

        async def second(_):
            if sends:
                signal.raise_signal(sends)
                await asyncio.Event().wait()
            if fails:
                raise Failed("one thing", "another")

        bodies = {"a": passes, "b": second, "c": passes}
        suite = Suite(
            name, [check(f"demo.{k}", source="a test", phase=ord(k) - 97)(f) for k, f in bodies.items()]
        )
        for place in ("plugin.run.suite", "plugin.checks.suite"):
            monkeypatch.setattr(f"hermes_testkit.conformance.suites.{place}", suite)
        for place in SUITES:
            monkeypatch.setattr(f"hermes_testkit.conformance.suites.{place}", lambda *_: suite)
        words = [name, *ARGUMENTS[name].format(url=url).split(), *arguments]
        return CliRunner().invoke(main, words, env={"HERMES_TESTKIT_TOKEN": TOKEN})

    return run


def statuses(folder="hermes-report"):
    return [read_report(Path(folder)).statuses.get(f"demo.{letter}") for letter in "abc"]


def test_only_skip_and_list(run):
    assert (run("--only", "demo.a").exit_code, statuses()) == (0, ["passed", "excluded", "excluded"])
    result = run("--skip", "demo.a")
    assert (result.exit_code, statuses()) == (1, ["excluded", "failed", "passed"])
    assert "--only demo.b" in result.output
    listed = run("--list", "--skip", "*.b").output
    assert [line.split()[:2] for line in listed.splitlines()] == [["demo.a", "must"], ["demo.c", "must"]]
    assert run("--only", "demo.d").exit_code == 2


def test_shards_merge_into_the_whole_run(run):
    assert [run("--shard", f"{index}/2", "--out", f"s{index}").exit_code for index in (1, 2)] == [0, 1]
    assert (statuses("s1"), statuses("s2")) == (["passed", None, "passed"], [None, "failed", None])
    assert CliRunner().invoke(main, ["report", "merge", "s1", "s2"]).exit_code == 1
    assert statuses() == ["passed", "failed", "passed"]


def test_known_failures_are_written_accepted_and_go_stale(run):
    assert run("--write-known-failures", "known.yaml").exit_code == 0
    assert (run("--known-failures", "known.yaml").exit_code, statuses()[1]) == (0, "failed")
    result = run("--known-failures", "known.yaml", fails=False)
    assert (result.exit_code, "NOW PASSES" in result.output) == (1, True)
    assert run("--list", "--write-known-failures", "other.yaml").exit_code == 2


def test_a_table_of_settings(run, name):
    Path("pyproject.toml").write_text(f'[tool.hermes-testkit.{name}]\nskip = ["demo.b"]\nout = "there"\n')
    assert (run().exit_code, statuses("there")) == (0, ["passed", "excluded", "passed"])


@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_gives_a_report(run, number):
    if not (number := getattr(signal, number, None)):
        pytest.skip("this system lacks the signal")
    before = signal.signal(number, signal.default_int_handler)
    try:
        assert (run(sends=number).exit_code, statuses()) == (2, ["passed", "blocked", "blocked"])
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert read_report(Path("hermes-report")).stopped == "the run was interrupted"


async def test_a_runner_that_only_watches_ends_well_on_an_interrupt():
    seen, interrupt = invariant("demo.seen", "It is seen.", source="a test"), asyncio.Event()

    class Watcher(Runner):
        open = without_hermes

        async def drive(self, run, *_):
            run.results.passed(seen)
            interrupt.set()
            await asyncio.Event().wait()

        def describe(self, run):
            return Description(self._target)

    report = await Watcher(Suite("check", [seen]), pinned(), RunOptions()).run(interrupt)
    assert (report.verdict, report.stopped) == ("conformant", "")
