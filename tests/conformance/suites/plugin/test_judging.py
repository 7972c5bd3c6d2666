"""Judging schemas and signatures."""

import pytest

from hermes_testkit.conformance.doubles.upstream import UpstreamRequest
from hermes_testkit.conformance.engine.check import Unsupported
from hermes_testkit.conformance.suites.plugin.checks.signatures import mismatch
from hermes_testkit.conformance.suites.plugin.checks.tools import schema_problems
from hermes_testkit.conformance.suites.plugin.plugin_runs import _made_up_arguments, required_variables
from hermes_testkit.contracts import Schema

OBJECT = {"type": "object", "properties": {"q": {"type": "string"}}}


@pytest.mark.parametrize(
    ("name", "schema", "words"),
    [
        ("web.search", {}, "names of 1 to 64"),
        ("t", "{'a': {1}}", "not a JSON object"),
        ("t", {"input_schema": OBJECT}, "`input_schema`"),
        ("t", {"type": "function", "function": {"parameters": OBJECT}}, "`function`"),
        ("t", {"parameters": []}, "not an object"),
        ("t", {"parameters": {"type": "string"}}, "not object"),
        ("t", {"parameters": {"properties": {"q": {"type": "str"}}}}, "parameters.properties.q.type"),
        ("t", {"parameters": OBJECT | {"required": ["query"]}}, "names query"),
    ],
)
def test_a_bad_schema_is_explained(name, schema, words):
    assert words in next(schema_problems(name, schema))


@pytest.mark.parametrize("schema", [{}, {"parameters": {}}, {"parameters": OBJECT | {"required": ["q"]}}])
def test_a_usable_schema_has_no_problem(schema):
    assert not list(schema_problems("web-search_2", schema))


def shape(*parameters):
    return {"callable": True, "parameters": parameters}


def test_a_callback_needs_every_keyword_unless_hermes_filters_them():
    narrow = shape(("a", "POSITIONAL_OR_KEYWORD", True))
    assert "does not take b" in mismatch(narrow, {"a", "b"})
    assert not mismatch(narrow, {"a", "b"}, filtered=True)
    assert "requires a" in mismatch(narrow, {"b"}, filtered=True)


def test_a_handler_takes_its_arguments_by_position():
    rest = ("kwargs", "VAR_KEYWORD", True)
    assert "no positional" in mismatch(shape(rest), set(), positional=True)
    assert not mismatch(shape(("args", "POSITIONAL_ONLY", True), rest), {"task_id"}, positional=True)


def test_made_up_arguments_are_only_the_required_ones():
    properties = {"q": {"type": "string"}, "n": {"type": "integer"}, "force": {"type": "boolean"}}
    assert _made_up_arguments({"parameters": {"properties": properties, "required": ["q", "n"]}}) == {
        "q": "hermes-testkit",
        "n": 1,
    }


def test_secrets_are_told_from_other_variables():
    entries = ["A_TOKEN", "A_PUBLIC_KEY", {"name": "B", "secret": True}, {"name": "C_KEY", "optional": True}]
    assert dict(required_variables(entries)) == {"A_TOKEN": True, "A_PUBLIC_KEY": False, "B": True}


def test_a_signature_that_cannot_be_read_is_no_pass():
    with pytest.raises(Unsupported):
        mismatch({"callable": True}, {"a"})


def test_made_up_arguments_keep_their_rules():
    properties = {"day": {"format": "date"}, "n": {"type": "integer", "exclusiveMinimum": 5}, "q": {}}
    properties["tag"] = {"type": ["string", "null"], "pattern": "^[A-Z]{3}$"}
    parameters = {"properties": properties, "required": [*properties]}
    arguments = _made_up_arguments({"parameters": parameters})
    assert Schema(parameters).is_valid(arguments)
    assert arguments["q"] == "hermes-testkit"


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("GET /now", True),
        ("GET /now?city=New York", True),
        ("GET /n*?days=*&city=New%20*", True),
        ("GET /now?city=Oslo", False),
        ("GET /now?units=*", False),
    ],
)
def test_a_request_pattern_may_name_query_parameters(pattern, matches):
    assert UpstreamRequest("GET", "/now", {}, "city=New+York&days=2").matches(pattern) is matches
