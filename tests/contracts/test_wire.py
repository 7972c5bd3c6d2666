"""Parameters and bodies on the wire, against texts that are written out here."""

import json

import httpx
import pytest

from hermes_testkit.contracts import InputError, load
from hermes_testkit.contracts.bodies import content_for, read_body, write_body
from hermes_testkit.contracts.parameters import read_parameters, write_parameters

INT, TEXT, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}
INTS, TEXTS = {"type": "array", "items": INT}, {"type": "array", "items": TEXT}
BOX = {"type": "object", "properties": {"w": INT, "tag": TEXT}}
A_BOX = {"w": 2, "tag": "x"}


def operation(tmp_path, path="/t", version="3.1.0", **node):
    document = {"openapi": version, "paths": {path: {"post": {"responses": {"204": {}}} | node}}}
    (file := tmp_path / "api.json").write_text(json.dumps(document))
    return next(iter(load(file).operations.values()))


@pytest.mark.parametrize(
    ("location", "how", "value", "wire"),
    [
        ("query", {"schema": {"anyOf": [INT, NULL]}}, 5, "n=5"),
        ("query", {"schema": {"anyOf": [{"type": "boolean"}, NULL]}}, False, "n=false"),
        ("query", {"schema": {"anyOf": [INT | {"minimum": 9}, TEXT]}}, "5", "n=5"),
        ("query", {"schema": {"allOf": [{"enum": [1, 2]}]}}, 2, "n=2"),
        ("query", {"schema": {"anyOf": [INTS, NULL]}}, [1], "n=1"),
        ("query", {"schema": TEXTS}, ["1", "a b"], "n=1&n=a%20b"),
        ("query", {"schema": TEXTS, "explode": False}, ["a,b", "c"], "n=a%2Cb,c"),
        ("query", {"schema": INTS, "style": "spaceDelimited"}, [1, 2], "n=1%202"),
        ("query", {"schema": INTS, "style": "pipeDelimited"}, [1, 2], "n=1%7C2"),
        ("query", {"schema": BOX}, A_BOX, "w=2&tag=x"),
        ("query", {"schema": BOX, "explode": False}, A_BOX, "n=w,2,tag,x"),
        ("query", {"schema": BOX, "style": "deepObject"}, A_BOX, "n%5Bw%5D=2&n%5Btag%5D=x"),
        ("query", {"content": {"application/json": {"schema": INTS}}}, [1], "n=%5B1%5D"),
        ("path", {"schema": TEXTS}, ["a,b", "c"], "a%2Cb,c"),
        ("path", {"schema": BOX, "explode": True}, A_BOX, "w=2,tag=x"),
        ("path", {"schema": INTS, "style": "label"}, [1, 2], ".1,2"),
        ("path", {"schema": BOX, "style": "label", "explode": True}, A_BOX, ".w=2.tag=x"),
        ("path", {"schema": INT, "style": "matrix"}, 1, ";n=1"),
        ("path", {"schema": INTS, "style": "matrix", "explode": True}, [1, 2], ";n=1;n=2"),
        ("header", {"schema": INTS}, [1, 2], "1,2"),
        ("cookie", {"schema": {"anyOf": [INT, NULL]}}, 3, "n=3"),
        ("cookie", {"schema": BOX, "explode": False}, A_BOX, "n=w,2,tag,x"),
    ],
)
def test_a_parameter_is_written_and_read_in_its_style(tmp_path, location, how, value, wire):
    in_path = location == "path"
    found = operation(
        tmp_path, "/t/{n}" if in_path else "/t", parameters=[{"name": "n", "in": location} | how]
    )
    path, query = f"/t/{wire}" if in_path else "/t", wire if location == "query" else ""
    headers = {"header": {"n": wire}, "cookie": {"Cookie": wire}}.get(location, {})
    assert write_parameters(found, {"n": value}) == (path + (query and f"?{query}"), headers)
    lower = {name.lower(): text for name, text in headers.items()}
    assert read_parameters(found, path, {"n": ""} if in_path else {}, query, lower) == {"n": value}


def test_one_name_in_two_locations_is_two_parameters(tmp_path):
    both = [{"name": "n", "in": location, "schema": INT} for location in ("query", "path")]
    found = operation(tmp_path, "/t/{n}", parameters=both)
    assert read_parameters(found, "/t/1", {"n": "1"}, "n=2", {}) == {"n": 1, "query:n": 2}


@pytest.mark.parametrize("files", [None, {"scan": ("a.bin", b"\xff\r\n")}])
def test_forms_and_uploads_are_read_as_httpx_writes_them(tmp_path, files):
    fields = {"ids": INTS, "box": BOX, "note": TEXT, "scan": TEXT | {"format": "binary"}}
    form = {"schema": {"type": "object", "properties": fields}}
    content = dict.fromkeys(["application/x-www-form-urlencoded", "multipart/form-data"], form)
    found = operation(tmp_path, requestBody={"content": content})
    data = {"ids": ["1", "2"], "box": '{"w": 2}', "note": "é +7"}
    request = httpx.Request("POST", "http://mock", data=data, files=files)
    declared = content_for(found.bodies, request.headers["content-type"])
    wanted = {"ids": [1, 2], "box": {"w": 2}, "note": "é +7"}
    sent = read_body(declared, request.headers["content-type"], request.read())
    assert sent == wanted | ({"scan": "ÿ\r\n"} if files else {})
    assert read_body(declared, *write_body(declared, wanted)) == wanted


def test_a_required_field_is_required_only_in_its_direction(tmp_path):
    fields = {"id": INT | {"readOnly": True}, "pin": INT | {"writeOnly": True}}
    schema = {"allOf": [{"properties": fields}, {"required": ["id", "pin"]}]}
    message = {"content": {"application/json": {"schema": schema}}}
    found = operation(tmp_path, requestBody=message, responses={"200": message})
    assert (found.body.required, found.responses["200"].schema.required) == (("pin",), ("id",))


def test_a_document_in_many_folders_is_read_from_its_root_file(tmp_path):
    schema = {"properties": {"a": {"$ref": "../a/part.json"}, "b": {"$ref": "../b/part.json"}}}
    files = {
        "api.json": {"openapi": "3.0.3", "paths": {"/t": {"$ref": "paths/t.json"}}},
        "paths/t.json": {"get": {"responses": {"200": {"content": {"*/*": {"schema": schema}}}}}},
        "a/part.json": INT | {"nullable": True},
        "b/part.json": {"type": "array", "items": {"$ref": "#"}},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    result = load(tmp_path / "api.json").operations["get_t"].responses["200"].schema
    assert [result.is_valid({"a": None, "b": b}) for b in ([[]], [1])] == [True, False]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"version": "3.2.0"}, "OpenAPI 3.2.0"),
        ({"parameters": [{"name": "n", "in": "header", "style": "form"}]}, "parameter n .* style form"),
        ({"parameters": [{"name": "n", "in": "query", "schema": {"$dynamicRef": "#x"}}]}, "dynamicRef"),
        ({"parameters": [{"$ref": "../elsewhere.json"}]}, "outside the given folder"),
        ({"requestBody": {"content": {"text/plain; charset=runes": {}}}}, "charset"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        operation(tmp_path, **more)


def test_an_earlier_import_opens_whatever_it_holds(tmp_path, caplog):
    (tmp_path / "sources.json").write_text("{}")
    assert operation(tmp_path, version="3.2.0").path == "/t"
    assert "OpenAPI 3.2.0" in caplog.text
