import json
import shutil

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.contracts import Schema, pinned
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.contracts.schema_diff import compare_schemas
from hermes_testkit.reports import CheckResult, Coverage, Report, write_report

TEXT = {"type": "string"}


def thing(*names, required=(), closed=False):
    return {
        "type": "object",
        "properties": dict.fromkeys(names, TEXT),
        "required": [*required],
        "additionalProperties": not closed,
    }


def tree(leaf):
    node = {"properties": {"value": leaf, "next": {"$ref": "#/$defs/node"}}}
    return {"$ref": "#/$defs/node", "$defs": {"node": node}}


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        (thing("a"), thing("a", "b"), ""),
        (thing("a", closed=True), thing("a", "b", closed=True), "response"),
        (thing("a"), thing("a", "b", required="b"), "request"),
        (thing("a", "b"), thing("a"), ""),
        (thing("a", "b", closed=True), thing("a", closed=True), "request"),
        (thing("a", "b", required="b"), thing("a"), "response"),
        (thing("a"), thing("a", required="a"), "request"),
        (thing("a", required="a"), thing("a"), "response"),
        (thing("a"), thing("a", closed=True), "request"),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, "response"),
        ({"enum": ["a", "b"]}, {"const": "a"}, "request"),
        (TEXT, {"anyOf": [TEXT, {"type": "null"}]}, "response"),
        (TEXT, {"type": "integer"}, "request response"),
        ({"type": "integer"}, {"type": "number"}, "response"),
        ({"type": "number"}, {"type": "integer"}, "request"),
        (TEXT | {"maxLength": 9}, TEXT | {"maxLength": 5}, "request"),
        (TEXT | {"minLength": 9}, TEXT, "response"),
        (TEXT | {"pattern": "a"}, TEXT | {"pattern": "b"}, "request response"),
        ({}, TEXT, "request"),
        (
            {"type": "array", "items": thing()},
            {"type": "array", "items": thing("a", required="a")},
            "request",
        ),
        (thing(), thing() | {"allOf": [{"if": {"required": ["a"]}, "then": {"required": ["b"]}}]}, "request"),
        (
            {"oneOf": [thing("a", required="a")]},
            {"oneOf": [thing("b", required="b"), thing("a", required="a")]},
            "response",
        ),
        (tree(TEXT), tree({"type": ["string", "null"]}), "response"),
    ],
)
def test_what_breaks_depends_on_direction(old, new, breaks):
    found = {way: compare_schemas(Schema(old), Schema(new), way) for way in ("request", "response")}
    assert all(found.values())
    assert " ".join(way for way, changes in found.items() if any(item.breaking for item in changes)) == breaks


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"type": ["string", "null"]}, {"anyOf": [{"type": "null"}, TEXT]}),
        (
            {"oneOf": [thing("a", required="a"), thing("b", required="b")]},
            {"oneOf": [thing("b", required="b"), thing("a", required="a")]},
        ),
        (thing("a", "b"), {"allOf": [thing("b"), thing("a")]}),
    ],
)
def test_another_spelling_is_no_change(old, new):
    assert compare_schemas(Schema(old), Schema(new), "request") == []


@pytest.fixture
def drifted(tmp_path):
    folder = shutil.copytree(PINNED, tmp_path / "new")
    catalog, plane = (
        json.loads((folder / name).read_text()) for name in ("gateway.json", "control-plane.json")
    )
    catalog["methods"] = [
        item | {"name": item["name"].replace("pet.cells", "pet.grid")} for item in catalog["methods"]
    ]
    catalog["components"]["schemas"]["ClarifyResult"]["required"] = ["answer"]
    plane["components"]["parameters"]["PageLimit"]["schema"]["maximum"] = 100
    (folder / "gateway.json").write_text(json.dumps(catalog))
    (folder / "control-plane.json").write_text(json.dumps(plane))
    return folder


def run(*args):
    return CliRunner().invoke(main, ["contracts", "diff", *map(str, args)])


def test_the_command_lists_changes_and_exits_1_on_a_break(drifted):
    result = run("pinned", drifted, "--json")
    assert result.exit_code == 1
    assert [(item["subject"], item["kind"], item["breaking"]) for item in json.loads(result.output)] == [
        ("listInstances", "changed", True),
        ("pet.cells", "removed", True),
        ("pet.grid", "added", False),
        ("clarify", "changed", True),  # the client sends a server request's result
    ]
    assert "query limit: maximum 200 became 100" in run("pinned", drifted).output


def test_one_file_is_compared_with_its_own_document():
    result = run("pinned", PINNED / "tools.json")
    assert (result.exit_code, result.output) == (0, "No changes\n")


@pytest.mark.parametrize(
    ("used", "subjects"), [("listPools", []), ("pet.cells", ["pet.cells"]), ("session.create", ["clarify"])]
)
def test_coverage_narrows_the_diff_to_one_client(drifted, tmp_path, used, subjects):
    coverage = Coverage.of(pinned(), {used: "succeeded"})
    write_report(
        Report(
            verdict="partial",
            runner="client",
            tool_version="1",
            started_at="2027-01-01T00:00:00+00:00",
            checks=[CheckResult("client.body", "must", "passed", [])],
            coverage=coverage,
        ),
        tmp_path / "r",
    )
    result = run("pinned", drifted, "--json", "--coverage", tmp_path / "r")
    assert ([item["subject"] for item in json.loads(result.output)], result.exit_code) == (
        subjects,
        int(bool(subjects)),
    )
