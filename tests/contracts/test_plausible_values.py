"""Made-up values that a real server or a generated client would take: tags, patterns and formats."""

import ipaddress
import json
import uuid

import pytest

from hermes_testkit.contracts import InputError, Schema, load, sample
from hermes_testkit.contracts.schema_diff import compare_schemas


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.fixture
def loaded(tmp_path):
    def read(schema, **components):
        content = {"content": {"application/json": {"schema": schema}}}
        operation = {"operationId": "put", "requestBody": content, "responses": {"200": content}}
        document = {"openapi": "3.0.3", "paths": {"/it": {"put": operation}}}
        (file := tmp_path / "api.json").write_text(
            json.dumps(document | {"components": {"schemas": components}})
        )
        return load(file).operations["put"].body

    return read


def shapes(kind=None, **parent):
    kind = {"type": "string"} | (kind or {})
    return {
        "Shape": {"type": "object", "required": ["kind"], "properties": {"kind": kind}} | parent,
        "Disc": {"allOf": [ref("Shape"), {"properties": {"radius": {"type": "integer"}}}]},
        "Box": {"allOf": [ref("Shape"), {"properties": {"side": {"type": "integer"}}}]},
    }


UNION = {"oneOf": [ref("Disc"), ref("Box")]}
BY_NAME = {"discriminator": {"propertyName": "kind"}}
MAPPED = {
    "discriminator": {"propertyName": "kind", "mapping": {"round": ref("Disc")["$ref"], "square": "Box"}}
}
LISTED = {"enum": ["square", "round"]}


@pytest.mark.parametrize(
    ("schema", "components", "kind", "field"),
    [
        (UNION | BY_NAME, shapes(), "Disc", "radius"),
        (UNION | MAPPED, shapes(), "round", "radius"),
        (UNION | MAPPED, shapes(LISTED), "round", "radius"),
        (ref("Box"), shapes(**BY_NAME), "Box", "side"),
        (ref("Disc"), shapes(LISTED, **MAPPED), "round", "radius"),
        (ref("Shape"), shapes(**MAPPED), "round", "radius"),
        (UNION, shapes(**MAPPED), "round", "radius"),
        (ref("Shape"), shapes(**UNION, **MAPPED), "round", "radius"),
        (ref("Box"), shapes(**UNION, **MAPPED), "square", "side"),
    ],
)
def test_a_sample_has_the_tag_of_its_type(loaded, schema, components, kind, field):
    value = sample(loaded(schema, **components))
    assert (value["kind"], value.keys()) == (kind, {"kind", field})


@pytest.mark.parametrize(
    ("schema", "components"), [(UNION | MAPPED, shapes()), (ref("Shape"), shapes(**UNION, **MAPPED))]
)
def test_the_tag_settles_branches_that_overlap(loaded, schema, components):
    schema = loaded(schema, **components)
    assert schema.is_valid({"kind": "square", "side": 1})
    assert schema.is_valid({"kind": "other", "side": 1, "radius": "wide"})  # it fits one branch alone
    assert not schema.is_valid({"kind": "other"})
    assert not schema.is_valid({"kind": "round", "side": "long", "radius": "wide"})


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[+-\d]+$", "-1", ","),
        (r"^{[a-f]{2}}$", "{ab}", "ab"),
        (r"^a[^]b$", "a\nb", "ab"),
        (r"^[a-z]{,2}\Z", "ab", "abc"),
        (r"^[a\uD800\uDC00-\uDBFF\uDFFF]+$", "a\U0001f600", "b"),
    ],
)
def test_a_lenient_pattern_keeps_its_meaning(loaded, pattern, good, bad):
    schema = loaded({"type": "string", "pattern": pattern})
    assert (schema.is_valid(good), schema.is_valid(bad), schema.is_valid(sample(schema))) == (
        True,
        False,
        True,
    )


def test_what_is_no_pattern_is_still_refused(loaded):
    with pytest.raises(InputError, match="regex"):
        loaded({"type": "string", "pattern": "(a{"})


@pytest.mark.parametrize(
    "rules",
    [
        {"pattern": r"^\p{Lu}\p{Ll}+$"},
        {"pattern": r"^[\p{Han}]{2}$"},
        {"pattern": r"^(?i)abc$"},
        {"pattern": r"^(?=.*\d)(?=.*[A-Z])(?=.*[!@#]).{8,}$"},
        {"pattern": r"^https://git\.example/[a-z]+$", "format": "uri"},
        *({"format": name} for name in ("iri", "idn-email", "json-pointer", "relative-json-pointer")),
    ],
)
def test_a_value_is_found(rules):
    schema = Schema({"type": "string"} | rules)
    assert schema.is_valid(sample(schema))


def test_formats_that_only_the_server_checks():
    def text(name):
        return sample(Schema({"type": "string", "format": name}))

    assert [uuid.UUID(text(name)).version for name in ("uuid", "uuid1", "uuid4")] == [4, 1, 4]
    assert ipaddress.ip_network(text("ipvanynetwork")).num_addresses > 1
    assert text("int64").isdigit()


def test_a_parent_that_holds_its_own_kind_is_validated_once_at_each_level(loaded):
    components = shapes(**MAPPED)
    components["Shape"]["properties"]["inner"] = ref("Shape")
    schema, value = loaded(ref("Shape"), **components), {"kind": "round"}
    for _ in range(60):
        value = {"kind": "round", "inner": value}
    assert schema.is_valid(value)
    assert sample(schema)["inner"]["kind"] == "round"


@pytest.mark.parametrize("schema", [UNION, ref("Shape"), ref("Box")])
@pytest.mark.parametrize("kind", [None, LISTED])
def test_an_import_without_the_discriminator_shows_no_difference(loaded, schema, kind):
    old, new = loaded(schema, **shapes(kind)), loaded(schema, **shapes(kind, **MAPPED))
    assert old.json != new.json
    assert compare_schemas(old, new, "request") == []
