"""The table of fields, and values made from a schema."""

import re
from random import Random

import pytest

from hermes_testkit.conformance.safety import fields
from hermes_testkit.contracts import Schema, pinned
from hermes_testkit.contracts.patterns import matching_text
from hermes_testkit.contracts.sampling import smallest


def test_no_field_that_a_target_acts_on_is_fuzzable():
    assert not list(fields.sensitive_fields(dict.fromkeys(fields.FUZZABLE)))
    assert not fields.FUZZABLE & (fields.GATEWAY_ACTS_ON | fields.OPEN_MAPS)


def test_the_smallest_params_of_every_method_are_valid():
    methods = pinned().methods.values()
    assert [m.name for m in methods if not m.params.is_valid(smallest(m.params, "x"))] == []


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (
            {"properties": {"q": {}, "n": {"type": "integer"}, "o": {}}, "required": ["q", "n"]},
            {"q": "x", "n": 1},
        ),
        ({"type": "array", "minItems": 2, "items": {"enum": ["a", "b"]}}, ["a", "a"]),
        ({"anyOf": [{"type": "number", "minimum": 3}, {"type": "null"}]}, 3),
        ({"type": "object", "properties": [], "required": "q"}, {}),
        ({"type": "object", "properties": {"q": {"$ref": "#/none"}}, "required": ["q", []]}, {"q": "x"}),
    ],
)
def test_the_smallest_value_holds_only_what_is_required(schema, value):
    assert smallest(Schema(schema), "x") == value


@pytest.mark.parametrize(
    "pattern",
    [
        r"^sha256:[a-f0-9]{64}$",
        r"^(?:ab|c(d|e)+)*\.x{2,}?$",
        r"^(?!z)[à-ÿ]\u00e9\s[^a-z\]]$",
        r"^v\d+(-\w+)?\b/.$",
    ],
)
def test_text_is_made_to_match_a_pattern(pattern):
    assert all(re.search(pattern, matching_text(pattern, Random(seed))) for seed in range(20))
