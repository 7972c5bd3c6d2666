"""What has no effect label may do anything, so it needs both `exec` and `external`."""

import copy
import json

import pytest

from hermes_testkit.conformance.engine.check import Excluded
from hermes_testkit.conformance.engine.options import DISPOSABLE, Options
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.contracts import load, pinned
from hermes_testkit.contracts.importer import read_contracts
from hermes_testkit.contracts.saving import write_contracts
from tests.conformance.suites.gateway.helpers import outcomes, run_native
from tests.conformance.suites.gateway.recorder import calls_in, recording

METHOD, OPERATION = "accounts.delete", "deleteAccount"
BOTH = frozenset({"exec", "external"})


@pytest.fixture
def newer(tmp_path):
    """An imported set with one more method and one more operation."""
    documents = copy.deepcopy(pinned().documents)
    params = {"name": "params", "schema": {"type": "object", "additionalProperties": False}}
    result = {"name": "result", "schema": {"type": "object"}}
    documents["gateway"]["methods"].append({"name": METHOD, "params": [params], "result": result})
    id = {"name": "accountId", "in": "path", "required": True, "schema": {"type": "string"}}
    documents["control-plane"]["paths"]["/v1/accounts/{accountId}"] = {
        "delete": {"operationId": OPERATION, "parameters": [id], "responses": {"204": {}}}
    }
    (source := tmp_path / "source").mkdir()
    for name, document in documents.items():
        (source / f"{name}.json").write_text(json.dumps(document))
    write_contracts(read_contracts([source]), tmp_path / "imported")
    return tmp_path / "imported"


@pytest.mark.parametrize("allow", [DISPOSABLE, frozenset({"external"}), BOTH])
async def test_unlabelled_method_is_called_only_with_both(start_mock, newer, allow):
    _, url = await start_mock(contracts=load(newer))
    async with recording(url) as (proxied, sent):
        only = (f"native.method.succeeds[{METHOD}]",)
        report = await run_native(url=proxied, contracts=newer, allow=allow, only=only)
    assert (METHOD in dict(calls_in(sent))) == (allow == BOTH)
    assert METHOD in outcomes(report, "passed" if allow == BOTH else "excluded")["native.method.succeeds"]


async def test_unlabelled_operation_is_held_back_on_a_disposable_target(start_mock, newer):
    mock, _ = await start_mock(contracts=load(newer))
    options = Options(url=mock.env.url, token="sesame", owner="acme/alice", contracts=newer, allow=DISPOSABLE)
    async with open_target(options) as target:
        with pytest.raises(Excluded) as held:
            await target.http.call(OPERATION, {"accountId": target.unknown_id()})
    assert held.value.unlock == "--allow exec,external"


@pytest.mark.parametrize(("head", "effect"), [({}, "unlabelled"), ({"format": 2}, "exec")])
def test_exec_is_a_label_only_since_format_2(newer, head, effect):
    labels = {"operations": {OPERATION: "exec"}, "methods": {METHOD: {"effect": "exec"}}}
    (newer / "effects.json").write_text(json.dumps(head | labels))
    contracts = load(newer)
    assert contracts.methods[METHOD].effect == contracts.operations[OPERATION].effect == effect
    assert contracts.methods["shell.exec"].effect == "exec"
