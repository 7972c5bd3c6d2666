import json
import re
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
        (thing("a", closed=True), thing("a", "b", closed=True), "strict"),
        (thing("a"), thing("a", "b", required="b"), "breaks"),
        (thing("a", "b"), thing("a"), "if-read"),
        (thing("a", "b", closed=True), thing("a", closed=True), "breaks if-read"),
        (thing("a", "b", required="b"), thing("a"), "if-read"),
        (thing("a"), thing("a", required="a"), "breaks"),
        (thing("a", required="a"), thing("a"), "if-read"),
        (thing("a"), thing("a", closed=True), "breaks"),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, "strict"),
        ({"enum": ["a", "b"]}, {"const": "a"}, "breaks"),
        (TEXT, {"anyOf": [TEXT, {"type": "null"}]}, "if-read"),
        (TEXT, {"type": "integer"}, "breaks if-read"),
        ({"type": "integer"}, {"type": "number"}, "if-read"),
        ({"type": "number"}, {"type": "integer"}, "breaks"),
        (TEXT | {"maxLength": 9}, TEXT | {"maxLength": 5}, "breaks"),
        (TEXT | {"minLength": 9}, TEXT, "strict"),
        (TEXT | {"pattern": "a"}, TEXT | {"pattern": "b"}, "breaks strict"),
        ({}, TEXT, "breaks"),
        (
            {"type": "array", "items": thing()},
            {"type": "array", "items": thing("a", required="a")},
            "breaks",
        ),
        (thing(), thing() | {"allOf": [{"if": {"required": ["a"]}, "then": {"required": ["b"]}}]}, "breaks"),
        (
            {"oneOf": [thing("a", required="a")]},
            {"oneOf": [thing("b", required="b"), thing("a", required="a")]},
            "if-read",
        ),
        (tree(TEXT), tree({"type": ["string", "null"]}), "if-read"),
    ],
)
def test_what_breaks_depends_on_direction(old, new, breaks):
    found = {way: compare_schemas(Schema(old), Schema(new), way) for way in ("request", "response")}
    assert all(found.values())
    request, response = ({item.tier for item in changes} - {"compatible"} for changes in found.values())
    assert request <= {"breaks"} and "breaks" not in response
    assert " ".join([*request, *response]) == breaks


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
        ("pet.cells", "renamed", True),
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


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (thing("userId"), {"properties": {"user_id": {"type": "integer"}}}, ["to user_id"]),
        (thing("tier"), thing("tier_name", "tier_route", "other"), ["to tier_name and tier_route"]),
        (thing("name"), thing("title"), []),
        (thing("name"), {"properties": {"name_length": {"type": "integer"}}}, []),
    ],
)
def test_a_renamed_field_is_recognised_by_its_words_and_schema(old, new, expected):
    found = compare_schemas(Schema(old), Schema(new), "response")
    assert [item.detail for item in found if item.kind == "renamed"] == expected


def test_an_operation_with_a_new_id_is_still_compared(drifted):
    file = drifted / "control-plane.json"
    file.write_text(file.read_text().replace('"listInstances"', '"findInstances"'))
    output = run("pinned", drifted).output
    assert "renamed operations: listInstances to findInstances" in output.partition("Compatible:")[2]
    assert "operation listInstances\n      query limit: maximum 200 became 100" in output


def test_0_21_4_to_0_22_2_by_tier():
    result = run("hermes-0.21.4", "hermes-0.22.2")
    _, breaks, if_read, strict, compatible = re.split(r"(?m)^\w.*:$", result.output)
    assert "params hidden: is now required" in breaks
    assert "params question, choices, multi_select: removed" in if_read
    assert "connectors[].connectionStatus: renamed to connection_status" in if_read
    assert "added (optional)" not in breaks + if_read
    assert "schema ConnectionOperationTarget, in connectors.connect, " in strict
    assert result.output.count("has_desktop_half") == 1
    assert "session.archive" in compatible
    assert (result.exit_code, len(result.output.splitlines()) < 200) == (1, True)


def catalog(path, *fields):
    method = {"name": "a", "params": [], "result": {"name": "result", "schema": thing(*fields, closed=True)}}
    path.write_text(json.dumps({"openrpc": "1.3.2", "methods": [method]}))
    return path


def test_only_strict_makes_an_added_field_a_break(tmp_path):
    files = catalog(tmp_path / "old.json"), catalog(tmp_path / "new.json", "more")
    lenient, strict = run(*files, "--breaking"), run(*files, "--breaking", "--strict")
    assert (lenient.exit_code, "more" in lenient.output) == (0, False)
    assert (strict.exit_code, "more" in strict.output) == (1, True)


def test_markdown_keeps_a_name_as_text(tmp_path):
    files = catalog(tmp_path / "old.json", "a`<b>\n# c"), catalog(tmp_path / "new.json")
    assert run(*files, "--markdown").output.endswith(
        "### Breaks if you read it\n\n- **method a**\n  - result `a'<b> # c`: removed (was optional)\n"
    )
    assert run(*files, "--markdown", "--json").exit_code == 2
