import pytest

from hermes_testkit.reports import read_report

CLIENT = """
import httpx

def test_lists(hermes_mock):
    assert httpx.get(hermes_mock.url + "/v1/pools").status_code == 200

def test_careless(hermes_mock):
    httpx.get(hermes_mock.url + "/v1/instances?limit=0")
"""


@pytest.fixture
def run(pytester):
    pytester.makepyfile(test_client=CLIENT)
    return lambda *args: pytester.runpytest_subprocess(
        "-p", "no:schemathesis", "-p", "no:hypothesispytest", *args
    )


def test_personalities_come_from_the_option_or_a_marker(pytester, run):
    pytester.makepyfile(
        test_marked="""
        import pytest

        @pytest.mark.hermes(like="edith-0.4", seed=5)
        def test_one(hermes_mock):
            assert (hermes_mock.like, hermes_mock.settings.seed) == ("edith-0.4", 5)
        """
    )
    result = run("--hermes-like", "contract,edith-0.4", "-v")
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["*test_lists[[]contract[]] PASSED*", "*test_lists[[]edith-0.4[]] PASSED*"])


def test_an_unknown_personality_is_a_usage_error(run):
    assert run("--hermes-like", "edith").ret == pytest.ExitCode.USAGE_ERROR


def test_strict_fails_a_careless_client_unless_it_is_waived(run):
    run("--hermes-strict").assert_outcomes(passed=1, failed=1)
    run("--hermes-strict", "-o", "hermes_waive=parameters:listInstances").assert_outcomes(passed=2)


def test_coverage_is_gathered_from_xdist_workers_and_can_fail_the_run(pytester, run):
    result = run("-n", "2", "--hermes-fail-under", "50,0")
    result.assert_outcomes(passed=2)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(
        ["operations: 1 of 72 succeeded*1 only refused: FAILED*", "methods: 0 of 219 * refused"]
    )
    report = read_report(pytester.path / "hermes-coverage")
    assert (report.coverage.operations["listPools"], report.failed) == ("succeeded", {"client.parameters"})
