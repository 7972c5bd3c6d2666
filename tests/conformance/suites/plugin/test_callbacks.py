"""What a callback reads and returns, and whether Hermes acts on it."""

from functools import partial
from inspect import signature

import pytest

from hermes_testkit.conformance.suites.plugin.checks.events import Produced, summary
from hermes_testkit.conformance.suites.plugin.checks.returns import ignored
from hermes_testkit.conformance.suites.plugin.inside.callback_source import (
    COMPUTED,
    behind_decorators,
    describe,
)


def named(tool_name, error=None, unused=None, bound=print, **_):
    bound(tool_name, error)


def looked_up(**keywords):
    print(keywords.get("error"), keywords["tool_name"], "params" in keywords)


def with_fallbacks(args=None, **keywords):
    if args is None:
        args = keywords.get("params")
    print(keywords.get("error_message") or keywords.get("error"), keywords.get("result", keywords.get("out")))


def supplied(**keywords):
    keywords["error"] = None
    print(keywords["error"])


def detail(hook, payload):
    return payload.get("skill_name") if hook == "on_skill_lifecycle" else None


def dispatching(**keywords):
    detail("post_tool_call", keywords)


class Tracer:
    def hook(self, **keywords):
        self.record("tool", keywords)
        named(bound=print, **keywords)

    def record(self, kind, payload):
        print(kind, payload.get("elapsed"))


@pytest.mark.parametrize(
    ("callback", "unpassed"),
    [
        (named, {"error"}),
        (partial(named, error="given"), set()),
        (looked_up, {"error", "params"}),
        (with_fallbacks, set()),
        (supplied, set()),
        (dispatching, set()),
        (Tracer().hook, {"elapsed", "error"}),
    ],
)
def test_reads_that_no_keyword_answers_are_found(callback, unpassed):
    passed = {"tool_name", "args", "result", "error_message"}
    reads = describe(callback)["reads"]
    assert {read["keyword"] for read in reads if passed.isdisjoint(read["alternatives"])} == unpassed


def refusal(reason):
    return {"action": "deny", "message": reason}


def guard(tool_name, **_):
    def unrelated():
        return "not the hook's"

    return refusal(unrelated()) if tool_name == "rare" else None


def test_returns_are_found_on_branches_that_never_ran():
    assert [item["value"] for item in describe(guard)["returns"]] == [{"action": "deny", "message": COMPUTED}]


def test_a_callback_without_source_is_not_described():
    assert describe(print) == {}


@pytest.mark.parametrize(
    ("hook", "wrong", "right"),
    [
        ("pre_tool_call", {"action": "deny", "message": "no"}, {"action": "block", "message": "no"}),
        ("pre_tool_call", {"action": "block", "reason": "no"}, {"action": "approve"}),
        ("pre_tool_call", {"decision": "block", "reason": "no"}, {"action": "allow"}),
        ("pre_tool_call", {"block": True}, {"block": False}),
        ("pre_tool_call", False, True),
        ("pre_tool_call", "Not allowed.", {"action": COMPUTED, "message": COMPUTED}),
        ("pre_llm_call", {"system": "Be brief."}, {"context": "Be brief."}),
        ("transform_tool_result", {"result": "masked"}, "masked"),
        ("transform_terminal_output", ["masked"], ""),
        ("transform_llm_output", {"response_text": "masked"}, "masked"),
        ("pre_gateway_dispatch", {"action": "block"}, {"action": "skip"}),
        ("pre_gateway_dispatch", {"action": "rewrite", "message": "hi"}, {"action": "rewrite", "text": "hi"}),
        ("pre_verify", {"action": "continue"}, {"decision": "block", "reason": "Run the tests."}),
        ("command:new", {"action": "deny"}, {"decision": "deny"}),
        ("post_tool_call", "masked", 17),
        ("pre_approval_request", {"action": "deny"}, {"logged": True}),
        ("on_session_start", {"context": "Be brief."}, None),
    ],
)
def test_a_return_that_hermes_ignores_is_told_from_one_that_is_fine(hook, wrong, right):
    assert ignored(hook, wrong)
    assert not ignored(hook, right)


def test_only_later_releases_modify_arguments():
    change = {"action": "modify", "args": {"path": "safe"}}
    assert ignored("pre_tool_call", change)
    assert not ignored("pre_tool_call", change, modifies=True)


def test_the_events_that_came_are_counted_with_the_values_in_question():
    events = [*[Produced({"type": "done", "ok": False}, "post_tool_call")] * 2, Produced({}, "register")]
    expected = "2 done with ok = false from post_tool_call, 1 (no type) from register"
    assert summary(events, "type", ["ok"]) == expected


def passing_on(function):
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


def adding(function):
    def wrapper(*args, **keywords):
        keywords["client"] = None
        return function(*args, **keywords)

    return wrapper


def falling_back(function):
    def wrapper(**keywords):
        try:
            return function(**keywords)
        except TypeError:
            return function()

    return wrapper


class Decorated:
    @passing_on
    def hook(self, params): ...


def test_only_a_wrapper_that_changes_nothing_is_seen_through():
    assert behind_decorators(passing_on(passing_on(named)), 0) is named
    assert [*signature(behind_decorators(Decorated().hook, 0)).parameters] == ["params"]
    for wrapper in (adding(named), falling_back(named), partial(passing_on(named), error=None), print):
        assert behind_decorators(wrapper, 0) is wrapper
