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


@pytest.mark.parametrize(
    ("mutant", "is_left_out"),
    [
        ("groups.create ignore profile", True),  # its code names the profiles of members
        ("groups.peer.invite ignore profile", False),  # a helper reads it
        ("groups.peer.invite ignore member_id", False),  # its name is in a table
        ("groups.list ignore offset", False),
    ],
)
def test_a_param_counts_only_where_code_handles_the_params(mutant, is_left_out):
    assert bool(why_unobservable(Mutant(*mutant.split()), Survey())) is is_left_out


@pytest.mark.parametrize(
    ("mutant", "at", "keys", "is_left_out"),
    [
        ("groups.list invert rooms[].event.idempotent", "rooms[]", "room_id name", True),
        ("groups.rename invert room.event.idempotent", "room", "room_id name", False),
        ("session.activate invert inflight.recoverable", "inflight", "streaming", False),  # a turn stores it
        ("vault.list invert items[].has_otp", "items[]", "id label backend", False),  # vault.add builds it
    ],
)
def test_a_field_is_left_out_only_if_its_objects_builder_cannot_fill_it(mutant, at, keys, is_left_out):
    mutant = Mutant(*mutant.split())
    survey = Survey(shapes={(mutant.subject, at): {frozenset(keys.split())}})
    assert bool(why_unobservable(mutant, survey)) is is_left_out


def test_a_method_that_stores_nothing_repeats_its_first_reply():
    mutant, cases = Mutant("model.options", "skip-write"), ["native.state.models"]
    assert hunt(mutant, cases, 30, stores_nothing=True)
    assert not hunt(mutant, cases, 30)


@pytest.mark.parametrize("side", SIDES)
def test_each_listed_survivor_is_a_mutant(side):
    assert listed_survivors(side).keys() <= set(map(str, all_mutants(side)))
