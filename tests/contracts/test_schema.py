import pytest

from hermes_testkit.contracts import InputError, Schema, pinned, sample
from hermes_testkit.contracts.sampling import fitted


def every_schema():
    contracts = pinned()
    yield from contracts.notifications.values()
    for method in (*contracts.methods.values(), *contracts.server_requests.values()):
        yield from (method.params, method.result)
    for operation in contracts.operations.values():
        yield from filter(None, [operation.body, *(item.schema for item in operation.responses.values())])


def test_every_pinned_schema_samples_validly_by_another_validator():
    from jsonschema import Draft202012Validator

    for schema in every_schema():
        for optional in (True, False):
            Draft202012Validator(schema.json).validate(sample(schema, 3, optional=optional))


@pytest.mark.parametrize(
    "node",
    [
        {"type": "string", "pattern": r"^[A-Z]{2}-\d{3,5}(x|y)?[^a-z]$"},
        {"type": "string", "minLength": 40, "maxLength": 41},
        {"type": "string", "format": "uuid"},
        {"type": "integer", "exclusiveMinimum": 100, "multipleOf": 25},
        {"type": "integer", "maximum": -5},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "array", "minItems": 3, "uniqueItems": True, "items": {"type": "string"}},
        {"type": "object", "minProperties": 2, "additionalProperties": {"type": "integer"}},
    ],
)
def test_samples_keep_constraints(node):
    assert all(Schema(node).is_valid(sample(Schema(node), seed)) for seed in range(20))


def test_an_impossible_schema_is_named():
    with pytest.raises(InputError, match="thing: found no value"):
        sample(Schema({"type": "integer", "minimum": 2, "maximum": 1}, "thing"))


@pytest.mark.parametrize(
    ("body", "problems"),
    [
        (
            {"type": "approval", "decision": "no"},
            ["decision must be one of: allow_once, allow_session, deny", "requestId is required"],
        ),
        ({"type": "steer", "content": 5}, ["content must be of type string"]),
        ([], ["the value must be of type object"]),
    ],
)
def test_problems_are_those_of_the_branch_that_was_meant(body, problems):
    assert sorted(map(str, pinned().operations["actOnTurn"].body.problems(body))) == problems


def test_a_problem_never_quotes_the_value():
    assert "hunter2" not in str(
        Schema({"pattern": "^x", "maxLength": 2, "format": "uri"}).problems("hunter2")
    )


def test_fitting_changes_only_what_does_not_fit():
    row = {
        "required": ["id", "new"],
        "additionalProperties": False,
        "properties": {"id": {}, "new": {"const": 1}},
    }
    schema = Schema({"properties": {"rows": {"anyOf": [{"type": "array", "items": row}, {"type": "null"}]}}})
    assert fitted(schema, {"rows": [{"id": "kept", "old": 0}]}) == {"rows": [{"id": "kept", "new": 1}]}


@pytest.mark.parametrize(
    ("node", "value", "wanted"),
    [
        ({"format": "date-time"}, "noon", 'to be a "date-time"'),
        ({"required": ["id"]}, {}, "to be present"),
        ({"properties": {"id": {}}, "additionalProperties": False}, {"di": 1}, "to be absent"),
        ({"type": "string"}, 1, "to be of type string"),
        ({"enum": ["a", "b"]}, "c", "to be one of: a, b"),
        ({"const": "a"}, "c", 'to be "a"'),
        ({"pattern": "^a"}, "b", 'to match "^a"'),
        ({"minimum": 2}, 1, "not to be less than the minimum of 2"),
        ({"maxLength": 2}, "abc", "not to be longer than 2 characters"),
        ({"minItems": 2}, [], "not to have less than 2 items"),
        ({"uniqueItems": True}, [1, 1], "not to have non-unique elements"),
        ({"multipleOf": 2}, 3, "to be a multiple of 2"),
        ({"not": {"type": "string"}}, "a", "to satisfy `not`"),
    ],
)
def test_a_problem_says_what_was_wanted(node, value, wanted):
    assert [problem.wanted for problem in Schema(node).problems(value)] == [wanted]
