"""Whole runs of the derived checks, on mocks that are healthy, varied, quirky or someone else's."""

import json
import shutil

from benchmarks.mutants import mutants
from hermes_testkit.conformance.engine.known_failures import RELEASES, entries_of, read_known
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import load
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock
from hermes_testkit.mocks.personalities import find_personality
from tests.conformance.helpers import findings

SEEDED_INPUT = {"http.generated.invalid"}


def unwell(report, *fair):
    """The checks that ran and neither passed nor had one of the fair outcomes."""
    ran = [check for check in report.checks if "--only" not in check.reason]
    fine = ("passed", "unsupported", *fair)
    return [
        (check.id, check.status, check.reason, check.findings) for check in ran if check.status not in fine
    ]


def assert_agrees_with_real_edith(report):
    """By check, subject and cause. What the list has beyond the mock depends on a seed or a stub."""
    real, seen = read_known(RELEASES["EDITH 0.4.0"]).entries, entries_of(report)
    of_hermes = {id for item in find_personality("hermes-0.21.4").departures.values() for id in item.found_by}
    assert {entry for entry in seen - real if entry.check not in {*of_hermes, *SEEDED_INPUT}} == set()
    assert {entry.check for entry in real - seen} <= {*SEEDED_INPUT, "http.body.invalid"}
    fixed = {entry for entry in real if entry.check not in SEEDED_INPUT}
    assert len(fixed & seen) >= 0.97 * len(fixed)


async def test_like_edith_every_departure_is_reported_and_every_operation_reached():
    report = await run_check(Options(like="edith-0.4"))
    departures = [mutant for mutant in mutants() if mutant.kind == "departure"]
    assert [item.name for item in departures if not report.failed >= set(item.found_by)] == []
    assert list(report.coverage.operations.values()) == ["succeeded"] * 72
    assert not report.ids("error")
    assert report.leftovers == []
    assert_agrees_with_real_edith(report)


async def test_other_permitted_choices_raise_no_alarm():
    report = await run_check(Options(variant=True, only=("http",), skip=("http.generated",)))
    assert unwell(report) == []
    assert report.leftovers == []


async def test_an_object_that_one_fault_deleted_is_not_held_against_the_next_check():
    only = ("http.ids.path-wins[deleteToolBundle]", "http.owner.private[deleteToolBundle]")
    report = await run_check(Options(defects=("query-overrides-path",), only=only, concurrency=1))
    assert report.failed == {"http.ids.path-wins"}
    assert "http.owner.private" in report.ids("passed")


async def test_a_list_that_undoes_writes_fails_only_the_check_that_is_about_it():
    only = ("listPools", "createPool", "updatePool", "deletePool")
    report = await run_check(Options(defects=("list-rewrites-pools",), only=only, skip=("http.generated",)))
    assert report.failed == {"pools.list.race"}
    assert {finding.cause for finding in findings(report, "pools.list.race")} == {
        "a patch is undone",
        "a delete is undone",
    }


async def test_a_query_that_overrides_the_path_shows_though_an_unknown_id_crashes():
    only = ("http.ids.path-wins[streamImageBuildLogs]",)
    alone = await run_check(Options(defects=("unknown-log-500",), only=only))
    both = await run_check(Options(defects=("unknown-log-500", "query-overrides-path"), only=only))
    assert "http.ids.path-wins" in both.failed - alone.failed


async def test_unreachable_doubles_block_checks_and_fail_none():
    options = Options(advertise="http://unreachable.invalid", only=("http",), skip=("http.generated",))
    report = await run_check(options)
    assert unwell(report, "blocked") == []
    assert "http.succeeds" in report.ids("blocked") & report.ids("passed")


async def test_a_named_runtime_is_used_where_no_double_can_be():
    settings = Settings(tokens={"secret-token": ("acme", "alice")}, providers={"external": None})
    async with serve(Mock(settings)) as server:
        who = {"url": server.url, "token": "secret-token", "owner": "acme/alice"}
        report = await run_check(Options(**who, runtimes={"process": None}, only=("http.succeeds",)))
    assert unwell(report, "excluded") == []
    assert report.coverage.operations["createSession"] == "succeeded"
    assert report.leftovers == []


WIDGET = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string"},
        "colour": {"enum": ["red"]},
        "description": {"type": "string"},
    },
}
STORED = {"allOf": [WIDGET, {"required": ["id"], "properties": {"id": {"type": "string"}}}]}


def json_of(schema):
    return {"description": "", "content": {"application/json": {"schema": schema}}}


async def test_operations_of_a_users_own_contract_get_the_generic_checks(tmp_path):
    create = {
        "operationId": "createWidget",
        "requestBody": json_of(WIDGET),
        "responses": {"201": json_of(STORED)},
    }
    id = {"name": "widgetId", "in": "path", "required": True, "schema": {"type": "string"}}
    read = {"operationId": "getWidget", "parameters": [id], "responses": {"200": json_of(STORED)}}
    delete = {"operationId": "deleteWidget", "parameters": [id], "responses": {"204": {"description": ""}}}
    paths = {"/widgets": {"post": create}, "/widgets/{widgetId}": {"get": read, "delete": delete}}
    file = tmp_path / "widgets.json"
    file.write_text(json.dumps({"openapi": "3.1.0", "info": {"title": "", "version": "1"}, "paths": paths}))

    widgets = tuple(load(file).operations)
    shutil.copytree(PINNED, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("hermes-*"))

    report = await run_check(Options(contracts=tmp_path, only=widgets))
    assert {report.coverage.operations[id] for id in widgets} == {"succeeded"}
    assert report.leftovers == []
    assert not report.ids("error")
    assert "http.body.invalid" in report.ids("passed") - report.failed
    # The mock generates its answers to operations that it does not know, so it keeps no widget.
    assert {"http.read-back", "http.ids.unknown", "http.deleted-is-gone"} <= report.failed
