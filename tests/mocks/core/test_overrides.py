"""Each override gets an `inner` of its own kind, whatever else is applied."""

from inspect import iscoroutinefunction
from types import SimpleNamespace

import pytest

from hermes_testkit.contracts import load
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks import Mock, Settings
from hermes_testkit.mocks.core.registry import METHODS, OPERATIONS, Behaviour, Override, resolved, rule
from hermes_testkit.mocks.gateway import answer_call, check_keys
from hermes_testkit.mocks.personalities import all_overrides
from hermes_testkit.mocks.personalities.other_contracts import FITTING


def behaviour_of(*wrappers):
    return Behaviour((Override("test", "defect", "", (), "", list(wrappers)),), stateful=True)


def plain(inner, call):
    return [*inner(call), "plain"]


async def awaiting(inner, call):
    return [*await inner(call), "async"]


@pytest.mark.parametrize("stateful", [True, False])
def test_all_overrides_can_be_applied_together(stateful):
    everything = Behaviour((FITTING, *all_overrides().values()), stateful)
    assert all(callable(everything.method(name, list)) for name in METHODS)
    assert all(callable(everything.operation(name, list)) for name in OPERATIONS)


@pytest.mark.parametrize("order", [(plain, awaiting), (awaiting, plain)])
async def test_plain_and_async_overrides_stack_in_either_order(order):
    handler = behaviour_of(*(("new.method", wrapper) for wrapper in order)).method("new.method", list)
    assert await handler(["call"]) == ["call", "plain", "async"]


@pytest.mark.parametrize("wrapper", [(answer_call, plain), (check_keys, awaiting), ("submitTurn", plain)])
def test_an_override_of_the_wrong_kind_is_refused_before_it_runs(wrapper):
    with pytest.raises(TypeError, match="like what it wraps"):
        behaviour_of(wrapper).operation("submitTurn", list)


async def test_a_departure_survives_under_other_contracts():
    async with Mock(Settings(like="edith-0.4", contracts=load(PINNED))) as mock:
        (row,) = (await mock.gateway.connect().call("profiles.list"))["profiles"]
    assert row["previous_names"] == []


def rules_of_each_kind():
    def function(call, first=1, *, second=2):
        return [first, second]

    async def coroutine(call, first=1, *, second=2):
        return [first, second]

    def generator(call, first=1, *, second=2):
        yield from (first, second)

    def closure(call, first=1, *, second=2):
        return function(call, first, second=second)

    async def async_closure(call, first=1, *, second=2):
        return function(call, first, second=second)

    return [function, coroutine, generator, closure, async_closure]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", rules_of_each_kind())
async def test_an_override_of_a_rule_reaches_only_its_own_mock(function):
    def wrapper(inner, call, *args, **keywords):
        return [*inner(call, *args, **keywords), "wrapped"]

    async def async_wrapper(inner, call, *args, **keywords):
        return [*await inner(call, *args, **keywords), "wrapped"]

    async def results(behaviour):
        call = SimpleNamespace(env=SimpleNamespace(behaviour=behaviour))
        return [[*await resolved(given)] for given in (target(call), target(call, 3, second=4))]

    chosen = async_wrapper if iscoroutinefunction(function) else wrapper
    target, untouched = rule(function), behaviour_of()
    for _ in range(2):
        assert await results(untouched) == [[1, 2], [3, 4]]
        assert await results(behaviour_of((target, chosen))) == [[1, 2, "wrapped"], [3, 4, "wrapped"]]
