import pytest

from hermes_testkit.reports import read_report, write_report
from tests.reports.samples import check, report, run


@pytest.fixture
def saved(tmp_path):
    return lambda *reports: [write_report(made, tmp_path / str(n))[0] for n, made in enumerate(reports)]


def test_shards_merge_into_the_worst_of_each_subject(saved, tmp_path):
    first = report(check("watch", subjects=["a", "b"]), check("one"), shard=(1, 2), reached=["getPool"])
    second = report(check("watch", "failed", ["b"]), check("two"), shard=(2, 2), reached=["ping"])
    assert run("merge", *saved(first, second), "--out", tmp_path / "all").exit_code == 1
    merged = read_report(tmp_path / "all")
    assert [(item.id, item.status, item.subjects, len(item.findings)) for item in merged.checks] == [
        ("one", "passed", [], 0),
        ("two", "passed", [], 0),
        ("watch", "passed", ["a"], 0),
        ("watch", "failed", ["b"], 1),
    ]
    assert (merged.verdict, merged.shard) == ("nonconformant", None)
    assert merged.coverage.operations["getPool"] == merged.coverage.methods["ping"] == "succeeded"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"shard": (2, 3), "seed": 1}, "differ in seed"),
        ({"shard": (2, 3), "name": "elsewhere"}, "differ in target"),
        ({"shard": (2, 3), "contracts": {"gateway": "x"}}, "differ in contracts"),
        ({"shard": (2, 3), "options": {"allow": ["exec"]}}, "differ in options"),
        ({"shard": (2, 2)}, "differ in number of shards"),
        ({"shard": (1, 3)}, "both shard 1"),
        ({"shard": (2, 3)}, "shard 3/3 is missing"),
        ({}, "not a shard"),
    ],
)
def test_shards_that_do_not_belong_together_are_refused(saved, tmp_path, other, message):
    result = run(
        "merge",
        *saved(report(check("a"), shard=(1, 3)), report(check("b"), **other)),
        "--out",
        tmp_path / "all",
    )
    assert (result.exit_code, message in result.output, (tmp_path / "all").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("was", "now", "heading"),
    [
        ("passed", "failed", "Regressions"),
        ("passed", "blocked", "Regressions"),
        ("passed", "excluded", "Regressions"),
        ("passed", None, "Regressions"),
        (None, "failed", "Regressions"),
        ("blocked", "failed", "Regressions"),
        ("failed", "passed", "Fixes"),
        ("failed", "blocked", "Other changes"),
        ("failed", "failed", "0 regressions, 0 fixes"),
        (None, "excluded", "0 regressions, 0 fixes"),
    ],
)
def test_diff_tells_regressions_from_fixes(saved, was, now, heading):
    reports = [
        report(check("same"), *[check("a.b", status, ["getPool"])] * bool(status)) for status in (was, now)
    ]
    result = run("diff", *saved(*reports))
    assert (result.output.startswith(heading), result.exit_code) == (True, int(heading == "Regressions"))


def test_an_operation_no_longer_reached_is_a_regression(saved):
    result = run("diff", *saved(report(check("a"), reached=["getPool"]), report(check("a"))))
    assert (result.exit_code, "coverage: succeeded -> untried (getPool)" in result.output) == (1, True)


def test_diff_counts_one_in_the_singular(saved):
    reports = report(check("a"), check("b", "failed")), report(check("a", "failed"), check("b"))
    assert "1 regression, 1 fix;" in run("diff", *saved(*reports)).output
