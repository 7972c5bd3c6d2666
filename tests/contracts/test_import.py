import json
import shutil

import pytest
import yaml
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.contracts import InputError, load, pinned, read_document, sample
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.contracts.repairs import REPAIRS


def api(schema, components=None, version="3.1.0", **operation):
    response = {"description": "Some prose", "content": {"application/json": {"schema": schema}}}
    return {
        "openapi": version,
        "info": {"title": "Some prose", "version": "1", "description": "Some prose"},
        "paths": {
            "/things": {"get": {"operationId": "getThing", "responses": {"200": response}, **operation}}
        },
        "components": {"schemas": components or {}},
    }


def ref(name, file=""):
    return {"$ref": f"{file}#/components/schemas/{name}"}


@pytest.fixture
def write(tmp_path):
    def write(name, document):
        (file := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(document) if name.endswith(".json") else yaml.safe_dump(document))
        return tmp_path / "in"

    return write


def run(*args):
    return CliRunner().invoke(main, ["contracts", "import", *map(str, args)])


def result_schema(contracts, name="getThing"):
    return contracts.operations[name].responses["200"].schema


def test_the_pinned_set_is_whole_and_labelled():
    contracts = pinned()
    tables = (contracts.operations, contracts.methods, contracts.server_requests, contracts.notifications)
    assert [len(table) for table in tables] == [72, 219, 12, 69]
    assert [contracts.methods[name].effect for name in ("ping", "shell.exec")] == ["read", "exec"]
    assert "exec" not in {operation.effect for operation in contracts.operations.values()}
    assert sum(method.takes_profile for method in contracts.methods.values()) == 195


def test_the_traps_of_the_pinned_set():
    operations = pinned().operations
    assert operations["getInstanceCapabilities"].twins == ("getInstanceRuntimeCapabilities",)
    assert operations["createChatCompletion"].path == "/v1/inference/chat/completions"
    problem = {"type": "about:blank", "title": "t", "status": 700}
    assert [operations[name].response(500).schema.is_valid(problem) for name in ("getPool", "getTurn")] == [
        False,
        True,
    ]
    assert result_schema(pinned(), "createCompletion").is_valid({"choices": [{"logprobs": None}]})
    assert "token" not in sample(result_schema(pinned(), "getInstanceConnection"))["authorization"]


def test_importing_the_pinned_set_changes_no_document(tmp_path):
    assert run(PINNED, "--out", tmp_path).exit_code == 0
    for file in set(PINNED.glob("*.json")) - set(PINNED.glob("hermes-*")):
        if file.name != "sources.json":
            assert (tmp_path / file.name).read_bytes() == file.read_bytes(), file.name


def test_prose_goes_and_fields_named_like_prose_stay(write, tmp_path):
    properties = {
        "description": {"type": "string", "description": "Some prose"},
        "title": {"default": {"title": "t"}},
    }
    source = write("a.yaml", api({"title": "Some prose", "properties": properties}, summary="Some prose"))
    run(source, "--out", tmp_path / "out")
    assert "prose" not in (tmp_path / "out/a.json").read_text()
    kept = result_schema(load(tmp_path / "out")).properties
    assert kept == {"description": {"type": "string"}, "title": {"default": {"title": "t"}}}


def test_an_sdk_checkout_is_read_as_it_is_laid_out(write):
    write("openapi/b.openapi.yaml", api(True, {"Thing": {"type": "integer"}}, operationId="other"))
    write("vendor/lock.json", {"commit": "abc"})
    source = write(
        "openapi/a.openapi.yaml", api(ref("Thing", "./b.openapi.yaml"), {"Thing": {"type": "string"}})
    )
    contracts = load(source)
    assert (result_schema(contracts).json, contracts.methods) == ({"type": "integer"}, {})
    assert contracts.operations["getThing"].effect == "unlabelled"


def test_a_lone_catalog_gets_the_pinned_operations_and_labels(tmp_path):
    shutil.copy(PINNED / "gateway.json", tmp_path / "mine.json")
    contracts = load(tmp_path)
    assert (len(contracts.operations), contracts.methods["ping"].effect) == (72, "read")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("#/components/schemas/Gone", "points at nothing"),
        ("./gone.yaml#/components/schemas/Thing", "points at nothing"),
        ("http://127.0.0.1:9/a.json#/x", "is remote"),
    ],
)
def test_a_bad_ref_is_refused_with_its_file_and_pointer(write, tmp_path, target, message):
    result = run(
        write("a.yaml", api(ref("Thing"), {"Thing": {"items": {"$ref": target}}})), "--out", tmp_path / "out"
    )
    assert result.exit_code == 2
    assert f"a.yaml#/components/schemas/Thing/items: the $ref {target} {message}" in result.output
    assert not (tmp_path / "out").exists()


def test_a_recursive_schema_validates_and_samples(write):
    tree = {
        "type": "object",
        "required": ["kids"],
        "properties": {"kids": {"type": "array", "items": ref("Tree")}},
    }
    schema = result_schema(load(write("a.json", api(ref("Tree"), {"Tree": tree}))))
    assert [str(problem) for problem in schema.problems({"kids": [{"kids": [{}]}]})] == [
        "kids.0.kids.0.kids is required"
    ]
    assert sample(schema)["kids"]


def test_references_that_double_at_each_level_stay_small(write):
    levels = {f"L{n}": {"properties": {"a": ref(f"L{n + 1}"), "b": ref(f"L{n + 1}")}} for n in range(60)}
    schema = result_schema(load(write("a.json", api(ref("L0"), levels | {"L60": {"type": "string"}}))))
    assert len(json.dumps(schema.json)) < 2_000_000


def test_a_3_0_document_is_respelled(write):
    node = {"type": "number", "nullable": True, "minimum": 0, "exclusiveMinimum": True}
    contracts = load(write("a.json", api(node, version="3.0.3")))
    assert [result_schema(contracts).is_valid(value) for value in (None, 0, 1)] == [True, False, True]
    assert contracts.sources[0].repairs == ("openapi-3-0-as-3-1",)


def test_every_repair_is_documented(pytestconfig):
    page = (pytestconfig.rootpath / "docs/contracts.md").read_text()
    assert [name for name in REPAIRS if f"`{name}`" not in page] == []


def test_an_import_never_overwrites_the_users_documents(write):
    source = write("a.json", api(True))
    result = run(source, "--out", source)
    assert (result.exit_code, "Some prose" in (source / "a.json").read_text()) == (2, True)


def test_a_file_as_windows_saves_it_imports_the_same(write, tmp_path):
    file = write("a.yaml", api({"enum": ["on", "2026-01-01"]})) / "a.yaml"
    clean = load(file)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"'", b"").replace(b"\n", b"\r\n"))
    assert result_schema(load(file)).json == result_schema(clean).json == {"enum": ["on", "2026-01-01"]}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", BOMB.encode(), "aliases expand"),
        ("a.yaml", b"a: &a [*a]", "refers to itself"),
        ("a.yaml", b"[" * 200_000, "(64 levels|nesting depth)"),
        ("a.yaml", b"a: 1\na: 2", "line 2: the key 'a' is given twice"),
        ("a.yaml", b"a: !!python/name:os.system", "line 1"),
        ("a.json", b"[" * 100 + b"]" * 100, "64 levels"),
        ("a.json", b'{"a": ', "line 1"),
        ("a.json", "{}".encode("utf-16"), "save the file as UTF-8"),
        ("a.json", b" " * (32 * 2**20 + 1), "limit of 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_document(tmp_path / name)
