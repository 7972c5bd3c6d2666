"""Whatever is in a user's file, reading it gives a value or an InputError, never a crash."""

import json
from contextlib import suppress
from copy import deepcopy

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hermes_testkit.contracts import InputError, load, read_document
from hermes_testkit.contracts.diff import diff
from hermes_testkit.contracts.loader import read_pinned
from hermes_testkit.mocks import HermesMock
from hermes_testkit.reports import read_report
from hermes_testkit.reports.files import FORMATS, render
from hermes_testkit.reports.publishing import Publisher
from tests.reports.samples import hostile

seeded = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        1e300,
        "",
        "x",
        "#/",
        "#/paths",
        [],
        [[]],
        [None],
        {},
        {"$ref": 1},
        {"$ref": "#"},
        {"a": []},
    ]
)
YAML = [
    "a",
    "1",
    ": ",
    "- ",
    "\n",
    "  ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a ",
    "<<: ",
    "? ",
    "!!set ",
    "!!int ",
    "!!binary ",
    "!!timestamp ",
    "!!bool ",
    "'",
    '"',
    "\\u",
    "\x00",
    "---\n",
    "9" * 30,
    "1e999",
]
CATALOG = {
    "openrpc": "1.3.2",
    "info": {"version": "1"},
    "methods": [
        {
            "name": "a.b",
            "params": [{"name": "n", "schema": {"$ref": "#/components/schemas/N"}}],
            "result": {"schema": {}},
        }
    ],
    "x-notifications": [{"name": "e", "params": [{"name": "payload", "schema": {"type": "object"}}]}],
    "components": {"schemas": {"N": {"allOf": [{"type": "integer"}]}}},
}
SCENARIO = {
    "version": 1,
    "steps": [
        {"session": {"title": "t"}},
        {"profile": {"name": "p", "config": {"a": 1}}},
        {
            "script": {
                "steps": [
                    "Hi",
                    {"tool": "t", "arguments": {}},
                    {"event": "message.delta"},
                    {"request": "sudo"},
                ]
            }
        },
        {"stub": {"target": "listInstances", "reply": {"items": []}, "status": 200, "match": {"limit": 1}}},
        {"fault": {"target": "ping", "error": 1, "rate": 0.5}},
        {"emit": {"type": "message.delta", "payload": {"text": "x"}}},
        {"advance": {"seconds": 5}},
    ],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def spoiled(data, document, file):
    """Write the document with one part removed or replaced."""
    document = deepcopy(document)
    found = list(places(document))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    if data.draw(st.booleans()):
        holder[key] = data.draw(JUNK)
    else:
        del holder[key]
    file.write_text(json.dumps(document))
    return file


@seeded
@given(st.lists(st.sampled_from(YAML), max_size=10))
def test_yaml_gives_json_values(folder, pieces):
    (file := folder / "a.yaml").write_text("".join(pieces))
    with suppress(InputError):
        value = read_document(file)
        assert json.loads(json.dumps(value, allow_nan=False)) == value


@pytest.mark.parametrize("document", [CATALOG, read_pinned("providers")], ids=["openrpc", "openapi"])
@seeded
@given(data=st.data())
def test_a_contract_that_loads_can_be_compared(folder, document, data):
    with suppress(InputError):
        contracts = load(spoiled(data, document, folder / "c.json"), complete=False)
        diff(load(), contracts)
        assert diff(contracts, contracts) == []


@seeded
@given(data=st.data())
def test_a_scenario_that_plays_leaves_a_working_mock(folder, data):
    with suppress(InputError), HermesMock(scenario=spoiled(data, SCENARIO, folder / "s.json")) as mock:
        assert mock.client().get("/v1/instances").status_code == 200


@seeded
@given(data=st.data())
def test_a_report_that_reads_renders(folder, data):
    document = msgspec.json.decode(msgspec.json.encode(hostile())) | {
        "coverage": {"methods": {"ping": "probed"}}
    }
    with suppress(InputError):
        report = read_report(spoiled(data, document, folder / "r.json"))
        assert all(render(Publisher().publish(report), FORMATS).values())
