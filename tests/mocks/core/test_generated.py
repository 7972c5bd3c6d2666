import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.contracts import pinned, sample
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks import HermesMock

COMMAND = [sys.executable, "-m", "hermes_testkit.conformance", "mock"]


@contextmanager
def started(*args):
    with subprocess.Popen([*COMMAND, "--port", "0", *args], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.hermes(stateful=False)
def test_every_operation_is_served_validly_with_no_code_of_its_own(hermes_mock):
    client = hermes_mock.client()
    for operation in pinned().operations.values():
        values = {item.name: sample(item.schema) for item in operation.parameters if item.required}
        headers = {
            item.name: values[item.name]
            for item in operation.parameters
            if item.required and item.location == "header"
        }
        body = operation.body and sample(operation.body, direction="request")
        reply = client.request(operation.method, operation.path.format(**values), headers=headers, json=body)
        assert reply.status_code in operation.success_statuses, (operation.id, reply.text)
        declared = operation.response(reply.status_code)
        assert reply.headers.get("content-type") == declared.media_type
        if declared.media_type == "application/json":
            assert declared.schema.problems(reply.json()) == [], operation.id


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "detail"),
    [
        ("GET", "/v1/instances?limit=201", None, 400, "query limit .*200"),
        ("GET", "/v1/instances?limit=many", None, 400, "query limit must be of type integer"),
        ("POST", "/v1/instances/i/actions/explode", None, 422, "path action must be one of: start, stop"),
        ("POST", "/v1/instances/i/actions/stop", None, 400, "header Idempotency-Key is required"),
        (
            "POST",
            "/v1/pools",
            {"name": "p", "template": {"runtime": {}}},
            422,
            "template.runtime.kind is required",
        ),
        ("POST", "/v1/pools", None, 400, "body is required"),
        ("PUT", "/v1/pools", None, 405, "GET, POST"),
    ],
)
def test_errors_name_the_field_and_say_what_to_send(hermes_mock, method, path, body, status, detail):
    reply = hermes_mock.client().request(method, path, json=body)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert re.search(detail, reply.json()["detail"])


def test_replies_follow_the_seed_in_any_process():
    with started("--stateless", "--seed", "7") as url:
        outside = httpx.get(f"{url}/v1/images/abc").json()
    with HermesMock(stateful=False, seed=7) as same, HermesMock(stateful=False, seed=8) as other:
        assert (
            same.client().get("/v1/images/abc").json()
            == outside
            != other.client().get("/v1/images/abc").json()
        )
    assert outside["id"] == "abc"


def test_a_changed_contract_is_served_at_once_over_stdio(tmp_path):
    folder = shutil.copytree(PINNED, tmp_path / "contracts")
    catalog = json.loads((folder / "gateway.json").read_text())
    params = [{"name": "sides", "required": True, "schema": {"type": "integer"}}]
    catalog["methods"].append(
        {"name": "dice.roll", "params": params, "result": {"name": "r", "schema": {"const": 4}}}
    )
    listing = catalog["components"]["schemas"]["ProfilesListResult"]
    listing["properties"]["total"], listing["required"] = {"const": 9}, ["total"]
    (folder / "gateway.json").write_text(json.dumps(catalog))
    calls = [("dice.roll", {"sides": 6}), ("dice.roll", {}), ("profiles.list", {})]
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": n, "method": name, "params": sent})
        for n, (name, sent) in enumerate(calls)
    ]
    output = subprocess.check_output(
        [*COMMAND, "--stdio", "--contracts", folder], input="\n".join(lines), text=True
    )
    replies = {frame.get("id"): frame for frame in map(json.loads, output.splitlines())}
    assert replies[0]["result"] == 4
    assert "sides is required" in replies[1]["error"]["message"]
    assert (replies[2]["result"]["total"], replies[2]["result"]["profiles"][0]["name"]) == (9, "default")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--token", "just-a-secret"], "TOKEN=TENANT/SUBJECT"),
        (["--oidc-issuer", "https://issuer.example"], "all three"),
    ],
)
def test_unsafe_or_mistaken_options_are_refused(args, message):
    result = CliRunner().invoke(main, ["mock", *args])
    assert (result.exit_code, message in result.output, "just-a-secret" in result.output) == (2, True, False)


def test_starting_the_mock_imports_nothing_heavy():
    modules = "hermes_testkit.conformance.cli.mock, hermes_testkit.mocks.controls.workspaces"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {
        "aiohttp",
        "httpx",
        "hypothesis",
        "jsonrpcserver",
        "jwt",
        "msgspec",
        "psycopg",
        "rich",
        "yaml",
    }
