"""Contracts that are not EDITH's or Hermes's, in the mock and in `check`."""

import json
import shutil

import pytest

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import load, pinned
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks import HermesMock
from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock

INT, TEXT = {"type": "integer"}, {"type": "string"}
BOOK = {"type": "object", "required": ["pages"], "properties": {"pages": INT, "owner": TEXT}}
FAULT = {"type": "object", "required": ["message"], "properties": {"message": TEXT}}
EVERYTHING = frozenset({"exec", "external", "write", "junk"})


def holding(schema, media_type="application/json"):
    return {"required": True, "content": {media_type: {"schema": schema}}}


def library(book=BOOK, count=INT, reply=BOOK):
    answers = {"2XX": holding(reply, "application/json; charset=utf-8"), "default": holding(FAULT)}
    parameters = [
        {"name": "n", "in": "query", "schema": {"anyOf": [count, {"type": "null"}]}},
        {"name": "ids", "in": "query", "required": True, "schema": {"type": "array", "items": INT}},
    ]
    card = {"name": "card", "in": "cookie", "required": True, "schema": INT}
    form = holding(book, "application/x-www-form-urlencoded")
    paths = {
        "/books": {
            "get": {"operationId": "listBooks", "parameters": parameters, "responses": answers},
            "post": {"operationId": "addBook", "requestBody": form, "responses": answers},
        },
        "/motto": {
            "get": {"parameters": [card], "responses": {"default": holding(TEXT, "text/*")}},
            "put": {"requestBody": holding(TEXT | {"maxLength": 20}, "text/plain"), "responses": {"405": {}}},
        },
        "/sign": {"put": {"requestBody": holding(TEXT), "responses": {"200": holding(reply, "*/*")}}},
    }
    return {"openapi": "3.1.0", "servers": [{"url": "https://{host}/lib/v2/"}], "paths": paths}


def catalog(structure="either"):
    params = [
        {"name": name, "required": True, "schema": schema} for name, schema in (("a", INT), ("b", TEXT))
    ]
    method = {"name": "ping", "params": params, "paramStructure": structure}
    return {"openrpc": "1.3.2", "methods": [method | {"result": {"name": "r", "schema": INT}}]}


@pytest.fixture
def saved(tmp_path):
    def save(document, name="api"):
        (file := tmp_path / f"{name}.json").write_text(json.dumps(document))
        return file

    return save


async def check_other(saved, promised, served, path="", allow=EVERYTHING):
    """Check a mock of one document against another."""
    async with serve(Mock(Settings(contracts=load(saved(served, "served"))))) as server:
        url = server.url.replace("http", "ws") + path if path else server.url
        return await run_check(Options(url=url, contracts=saved(promised), allow=allow))


def test_the_mock_serves_what_is_declared_and_refuses_in_the_declared_words(saved):
    with HermesMock(contracts=load(saved(library()))) as mock:
        client = mock.client()
        reply = client.get("/lib/v2/books?n=5&ids=1&ids=2")
        assert (reply.status_code, reply.headers["content-type"]) == (200, "application/json; charset=utf-8")
        assert client.post("/lib/v2/books", data={"pages": 7, "owner": "me"}).json()["pages"] == 7
        assert client.get("/motto", headers={"cookie": "card=1"}).headers["content-type"] == "text/plain"
        assert mock.violations() == []
        assert "pages must be of type integer" in client.post("/books", data={"pages": "x"}).json()["message"]
        assert client.post("/books", json={"pages": 7}).status_code == 415
        assert client.get("/motto").status_code == 400


@pytest.mark.parametrize("document", [library(), catalog(), catalog("by-position")])
async def test_only_the_checks_that_apply_run_and_they_pass(saved, document):
    report = await run_check(Options(contracts=saved(document)))
    assert {check.status for check in report.checks} == {"passed"}
    assert {*report.coverage.operations.values(), *report.coverage.methods.values()} == {"succeeded"}


@pytest.mark.parametrize(
    ("served", "failed"),
    [
        (library(count={}), "http.parameters.invalid"),
        (library(count=INT | {"minimum": 100}), "http.options"),
        (library(book={"type": "object"}), "http.body.invalid"),
        (library(reply=FAULT), "http.schema"),
    ],
)
async def test_a_server_that_breaks_the_document_fails(saved, served, failed):
    assert (await check_other(saved, library(), served)).failed == {failed}


async def test_a_server_that_takes_no_params_by_position_fails(saved):
    report = await check_other(saved, catalog(), catalog("by-name"), "/api/ws")
    assert report.failed == {"native.method.succeeds"}


async def test_nothing_is_changed_on_a_target_that_is_not_disposable(saved):
    report = await check_other(saved, library(), library(), allow=frozenset({"exec", "external"}))
    reached = {id for id, depth in report.coverage.operations.items() if depth != "untried"}
    assert reached == {"listBooks", "get_motto"}


async def test_new_operations_among_ediths_are_checked_too(saved, tmp_path):
    ids = tuple(load(saved(library())).operations)
    shutil.copytree(PINNED, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("hermes-*"))
    report = await run_check(Options(contracts=tmp_path, only=ids))
    assert {report.coverage.operations[id] for id in ids} == {"succeeded"}
    assert not report.ids("error")
    assert not report.failed & {"http.succeeds", "http.options", "http.parameters.invalid"}


def test_ediths_routes_without_their_bodies_are_foreign_and_get_no_catalog(saved):
    routes = [pinned().operations[id] for id in ("createInstance", "invokeHermesRpc")]
    paths = {item.path: {"post": {"operationId": item.id, "responses": {"200": {}}}} for item in routes}
    contracts = load(saved({"openapi": "3.1.0", "paths": paths}))
    assert (contracts.has_edith_operations, contracts.methods) == (False, {})


def test_a_shared_name_brings_neither_a_handler_nor_a_label(saved):
    document = library()
    document["paths"]["/books"]["get"]["operationId"] = "listSessions"
    contracts = load(saved(document))
    assert contracts.operations["listSessions"].effect == "unlabelled"
    with HermesMock(contracts=contracts) as mock:
        assert "pages" in mock.client().get("/books?ids=1").json()
