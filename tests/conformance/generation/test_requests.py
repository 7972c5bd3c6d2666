"""What is derived from a request schema: its options, its violations and its fuzzable part."""

import pytest

from hermes_testkit.conformance.generation.examples import Examples
from hermes_testkit.conformance.generation.fuzzable import fuzzable_schema, overlay
from hermes_testkit.conformance.generation.fuzzing import fuzzed_parts
from hermes_testkit.conformance.generation.violations import body_violations, parameter_violations
from hermes_testkit.conformance.generation.worker import for_all
from hermes_testkit.conformance.resources.bodies import BODIES
from hermes_testkit.conformance.safety.fields import CEILINGS, sensitive_fields
from hermes_testkit.contracts import Schema, pinned

OPERATIONS = pinned().operations
JOB = Schema(
    {
        "type": "object",
        "required": ["name", "steps"],
        "properties": {
            "name": {"type": "string", "maxLength": 12},
            "steps": {"type": "array", "minItems": 1, "items": {"enum": ["a", "b"]}},
            "replicas": {"type": "integer", "minimum": 1, "maximum": 100},
            "startScript": {"type": "string"},
            "dataDir": {"type": "string"},
            "arguments": {"type": "array", "items": {"type": "string"}},
            "description": {"type": "string"},
            "serial": {"type": "string", "readOnly": True},
        },
    }
)
BODY = {"name": "job", "steps": ["a"]}


def test_each_violation_breaks_exactly_one_rule():
    violations = body_violations(JOB, [BODY])
    assert all(len({problem.path for problem in JOB.problems(found.value)}) == 1 for found in violations)
    assert {("name", "required"), ("name", "maxLength"), ("steps", "minItems"), ("steps", "enum")} <= {
        (found.field, found.keyword) for found in violations
    }


def test_a_count_is_pushed_below_its_bounds_but_never_above():
    sent = [found.value["replicas"] for found in body_violations(JOB, [BODY]) if found.field == "replicas"]
    assert 0 in sent
    assert not [value for value in sent if isinstance(value, int | float) and value > 2]


def test_unknown_fields_get_safe_values_by_their_names():
    examples = Examples(JOB)
    options = {spot.field: spot.value for spot in examples.options(BODY, examples.covered([BODY]))}
    assert options["startScript"] == "true"
    assert options["dataDir"].startswith("/nonexistent/")
    assert options["replicas"] == 1
    assert "serial" not in options


def test_only_fuzzable_fields_are_generated():
    assert list(fuzzable_schema(JOB, BODY).properties) == ["description"]


def test_a_recursive_schema_ends():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}, "size": {"type": "integer"}}}
    schema = Schema({"$ref": "#/$defs/node", "$defs": {"node": node}})
    assert 0 < len(body_violations(schema, [{}])) < 100


def test_parameter_violations_are_invalid_as_text():
    def texts(operation, name):
        return [found.value for found in parameter_violations(OPERATIONS[operation].parameter(name), "k")]

    assert {"0", "201", "seven"} <= set(texts("listInstances", "limit"))
    assert sorted(map(len, texts("createInstance", "Idempotency-Key"))) == [7, 256]
    assert texts("listInstances", "cursor") == texts("getInstance", "instanceId") == []


@pytest.mark.parametrize("valid", [True, False])
@pytest.mark.parametrize("id", ["createPool", "submitTurn", "createToolBundle", "createImageRecipe"])
async def test_generated_values_reach_no_field_that_a_target_acts_on(id, valid):
    body = BODIES[id]
    part, bodies = fuzzable_schema(OPERATIONS[id].body, body), []

    async def keep(value):
        bodies.append(overlay(part.json, body, value))

    await for_all(fuzzed_parts(part, valid=valid), keep, seed=0, examples=30)
    assert any(made != body for made in bodies)
    for made in bodies:
        assert list(sensitive_fields(made)) == list(sensitive_fields(body))
        assert [made.get(size) for size in CEILINGS] == [body.get(size) for size in CEILINGS]
