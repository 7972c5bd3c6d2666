import json
import shutil

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.contracts import InputError, load
from hermes_testkit.contracts.loader import PINNED

THING = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Thing"}}}}
GET = {"operationId": "getThing", "responses": {"200": THING}}
SCHEMAS = {"schemas": {"Thing": {"type": "integer"}}}
PING = {"name": "ping", "params": []}


def api(paths, **more):
    return {"openapi": "3.1.0", "paths": paths, "components": SCHEMAS} | more


def save(folder, **documents):
    folder.mkdir(exist_ok=True)
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    return folder


def run(*args):
    return CliRunner().invoke(main, ["contracts", "import", *map(str, args)])


def edit(file, change):
    change(document := json.loads(file.read_text()))
    file.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "main_document",
    [
        api(
            {"/t": {"$ref": "#/components/pathItems/T"}},
            components=SCHEMAS | {"pathItems": {"T": {"get": GET}}},
        ),
        api({"/t": {"$ref": "parts.json#/item"}}, components={}),
        api({"/t": {"$ref": "parts.json#/chain"}}, components={}),
        api({"/t": {"get": {"$ref": "parts.json#/item/get"}}}, components={}),
        api({"$ref": "parts.json#/all"}, components={}),
    ],
)
def test_entries_behind_a_ref_are_read(tmp_path, main_document):
    chain = {"$ref": "#/item"}
    parts = {"item": {"get": GET}, "chain": chain, "all": {"/t": chain}, "components": SCHEMAS}
    run(save(tmp_path / "in", a=main_document, parts=parts), "--out", tmp_path / "out")
    for folder in ("in", "out"):
        (operation,) = load(tmp_path / folder).operations.values()
        assert (operation.path, operation.responses["200"].schema.json) == ("/t", {"type": "integer"})


def test_a_method_behind_a_ref_is_read(tmp_path):
    save(tmp_path, a={"openrpc": "1.3.2", "methods": [{"$ref": "ping.json"}]}, ping=PING)
    assert list(load(tmp_path).methods) == ["ping"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (api({}), "no operation is declared"),
        ({"openrpc": "1.3.2", "methods": []}, "no method is declared"),
        ({"openrpc": "1.3.2", "methods": [PING, PING]}, "ping is declared twice"),
        (api({"t": {"get": GET}}), "does not start with /"),
        (api({"/t": {"GET": GET}}), "has 'GET'"),
        (api({"/t": {"$ref": "#/paths/~1t"}}), "back to itself"),
        (api({"/t": {"get": GET}, "/u": {"$ref": "#/paths/~1t", "get": {}}}), "get is given both"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, document, message):
    with pytest.raises(InputError, match=rf"\ba[.#].*{message}"):
        load(save(tmp_path, a=document))


def test_what_is_not_used_is_named(tmp_path, caplog):
    body = {"content": {"application/json": {}, "text/csv": {"schema": {"type": "array"}}}}
    get = GET | {"callbacks": {"done": {}}, "requestBody": body}
    document = api({"/t": {"get": get}}, webhooks={"born": {}})
    load(source := save(tmp_path / "in", a=document, b={"openapi": "3.1.0"}))
    (source / "c.yaml").write_text("paths:\n  /u: {}\n")
    output = run(source, "--out", tmp_path / "out").output
    for part in ("webhook born", "callback done", "text/csv"):
        assert (part in caplog.text, part in output) == (True, True), part
    assert "Passed over c.yaml" in output


@pytest.mark.parametrize("first_release", [False, True])
def test_edited_labels_outlive_later_imports(tmp_path, first_release):
    source, out = save(tmp_path / "in", a=api({"/t": {"get": GET}})), tmp_path / "out"
    run(source, "--out", out)
    edit(out / "effects.json", lambda labels: labels["operations"].update(getThing="read"))
    if first_release:
        edit(out / "effects.json", lambda labels: labels.pop("format"))
        edit(out / "sources.json", lambda index: index.pop("written"))
    save(source, a=api({"/t": {"get": GET}, "/u": {"get": GET | {"operationId": "getOther"}}}))
    for _ in range(2):
        assert "import's: getThing" in run(source, "--out", out).output
        assert [item.effect for item in load(out).operations.values()] == ["read", "unlabelled"]


def test_unedited_labels_follow_the_source(tmp_path):
    for effect in ("read", "external"):
        save(tmp_path / "in", a=api({"/t": {"get": GET}}), effects={"operations": {"getThing": effect}})
        run(tmp_path / "in", "--out", tmp_path / "out")
        assert load(tmp_path / "out").operations["getThing"].effect == effect


@pytest.mark.parametrize("next_name", ["a", "b"])
def test_an_edited_document_is_neither_replaced_nor_removed(tmp_path, next_name):
    run(save(tmp_path / "in", a=api({"/t": {"get": GET}})), "--out", out := tmp_path / "out")
    edit(out / "a.json", lambda document: document.update(mine=1))
    result = run(save(tmp_path / "next", **{next_name: api({"/t": {"get": GET}})}), "--out", out)
    assert (result.exit_code, "a.json was edited" in result.output) == (2, True)
    assert "mine" in (out / "a.json").read_text()


def test_in_a_clone_the_pinned_set_is_not_the_default_folder(tmp_path, monkeypatch):
    shutil.copytree(PINNED.parent, tmp_path / "contracts")
    monkeypatch.chdir(tmp_path)
    result = run(save(tmp_path / "in", a=api({"/t": {"get": GET}})))
    assert (result.exit_code, "--out" in result.output) == (2, True)
    assert (tmp_path / "contracts/pinned/gateway.json").exists()
