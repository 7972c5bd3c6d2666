"""The generator of mutants: each kind acts, and what the suite never exercises still counts."""

import pytest

from benchmarks.generated.__main__ import SIDES, hunt, listed_survivors
from benchmarks.generated.faults import Mutant, all_mutants
from benchmarks.generated.survey import Survey
from benchmarks.generated.unobservable import why_unobservable


@pytest.mark.parametrize(
    "mutant",
    [
        "createToolBundle ignore description",
        "createToolBundle drop tools",
        "listToolBundles repeat items[].tools",
        "replaceToolBundle skip-write",
        "replaceToolBundle stale",
        "getToolBundle stale",
    ],
)
def test_a_mutant_is_caught_only_by_a_case_that_sees_it(mutant):
    mutant = Mutant(*mutant.split())
    assert hunt(mutant, ["http.round-trip[replaceToolBundle]", "http.round-trip[createToolBundle]"], 30)
    assert not hunt(mutant, ["http.succeeds[deleteToolBundle]"], 30)


@pytest.mark.parametrize(
    "mutant",
    ["session.list ignore limit", "vault.list drop items", "vault.add skip-write", "listPools stale"],
)
def test_a_mutant_counts_though_no_case_ever_ran(mutant):
    assert why_unobservable(Mutant(*mutant.split()), Survey()) is None


def test_a_param_that_no_code_reads_is_left_out():
    assert why_unobservable(Mutant("invokeHermesRpc", "ignore", "jsonrpc"), Survey())
    assert why_unobservable(Mutant("vault.list", "ignore", "no_such_param"), Survey())


@pytest.mark.parametrize("side", SIDES)
def test_each_listed_survivor_is_a_mutant(side):
    assert listed_survivors(side).keys() <= set(map(str, all_mutants(side)))
