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


@pytest.mark.parametrize("fixture", ["hermes_mock", "hermes_server"])
def test_a_fixture_fetched_by_name_gets_its_personality_or_is_refused(pytester, run, fixture):
    pytester.makepyfile(
        test_late=f"""
        import pytest

        def like(request):
            return request.getfixturevalue("{fixture}").like

        def test_option(request):
            assert like(request) == "edith-0.4"

        @pytest.mark.hermes(like="contract")
        def test_marker(request):
            assert like(request) == "contract"

        @pytest.mark.hermes(like="both")
        def test_several(request):
            like(request)

        @pytest.mark.hermes(like="both")
        def test_several_declared(request, hermes_like):
            assert like(request) == hermes_like

        def test_marked_too_late(request, hermes_like):
            request.applymarker(pytest.mark.hermes(like="contract"))
            like(request)
        """
    )
    result = run("test_late.py", "--hermes-like", "edith-0.4")
    result.assert_outcomes(passed=4, failed=2)
    result.stdout.fnmatch_lines(["*_ test_several _*", "*add `hermes_like` to*", "*marker came too late*"])


@pytest.mark.parametrize("option", [[], ["--hermes-like", "contract,edith-0.4"]], ids=["alone", "option"])
def test_a_marker_on_a_parameter_is_the_closest(pytester, run, option):
    pytester.makepyfile(
        test_params="""
        import pytest
        from pytest import mark, param

        @mark.hermes(like="contract", seed=1)
        @mark.parametrize("seed", [
            1,
            param(2, marks=mark.hermes(like="edith-0.4", seed=2)),
            param(3, marks=mark.hermes("both", seed=3)),
        ])
        def test_it(hermes_mock, hermes_server, seed, request):
            for mock in (hermes_mock, hermes_server):
                assert request.node.name == f"test_it[{mock.like}-{mock.settings.seed}]"

        @pytest.fixture(params=[param("x", marks=mark.hermes(like="edith-0.4"))])
        def backend(request):
            pass

        def test_fixture(backend, hermes_mock):
            assert hermes_mock.like == "edith-0.4"
        """
    )
    result = run("test_params.py", "-v", *option)
    result.assert_outcomes(passed=5)
    ids = ["contract-1", "edith-0.4-2", "contract-3", "edith-0.4-3"]
    result.stdout.fnmatch_lines([f"*test_it[[]{name}[]] PASSED*" for name in ids])


@pytest.mark.parametrize(
    "option",
    [
        "like=",
        "contracts=",
        "contracts=absent",
        "coverage-out=",
        "fail-under=",
        "fail-under=nan",
        "fail-under=-1",
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(pytester, option):
    with pytest.raises(pytest.UsageError, match=f"--hermes-{option.partition('=')[0]}"):
        pytester.parseconfigure("-p", "no:schemathesis", "-p", "no:asyncio", f"--hermes-{option}")


def test_naming_the_coverage_folder_asks_for_coverage(pytester, run):
    run("--hermes-coverage-out", "out").assert_outcomes(passed=2)
    assert read_report(pytester.path / "out").coverage.operations["listPools"] == "succeeded"


def test_a_repeated_option_adds_up_and_a_wrong_marker_is_named(pytester, run):
    pytester.makepyfile(
        test_marked="import pytest\n@pytest.mark.hermes('contract', liek=1)\ndef test_a(hermes_mock): pass"
    )
    result = run("--hermes-like", "contract", "--hermes-like", "edith-0.4")
    result.assert_outcomes(passed=4, errors=1)
    result.stdout.fnmatch_lines(["*'liek'; did you mean like?*"])


def test_an_option_with_one_value_is_not_repeated(pytester):
    with pytest.raises(pytest.UsageError, match="give it once"):
        pytester.parseconfigure("--hermes-fail-under=90", "--hermes-fail-under=0")
