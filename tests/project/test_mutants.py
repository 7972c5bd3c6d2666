"""The mutants runner: it must be able to fail."""

from dataclasses import replace

from click.testing import CliRunner

from benchmarks import mutants
from hermes_testkit.mocks.personalities import all_overrides


async def test_a_defect_is_caught_only_by_a_check_that_sees_it():
    defect = all_overrides()["put-merges"]
    caught = await mutants.hunt(defect, timeout=30, seed=0)
    assert (caught.missed_by, caught.subjects) == ([], ["replaceToolBundle"])
    missed = await mutants.hunt(replace(defect, found_by=("http.lists.contents",)), timeout=30, seed=0)
    assert missed.missed_by == ["http.lists.contents"]


def test_every_check_has_a_mutant():
    assert mutants.unproven_checks() == []
    assert sum(mutant.kind == "defect" for mutant in mutants.mutants()) >= 100


def test_a_filter_that_matches_nothing_is_an_error():
    result = CliRunner().invoke(mutants.main, ["no-such-*"])
    assert (result.exit_code, "no defect" in result.output) == (2, True)
