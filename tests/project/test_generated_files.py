import json

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.coverage_manifest import CHECKED_IN
from lab import check_list

MANIFEST = json.loads(CHECKED_IN.read_bytes())


def run(*args):
    return CliRunner().invoke(main, ["manifest", "--check", *map(str, args)])


def test_the_manifest_is_current():
    result = run()
    assert result.exit_code == 0, result.output
    assert "Operations: 72 of 72 stateful, 72 checked" in result.output
    assert sum(entry["served"] == "stateful" for entry in MANIFEST["methods"].values()) >= 100


def test_a_stale_or_incomplete_manifest_fails(tmp_path):
    methods = MANIFEST["methods"] | {"ping": MANIFEST["methods"]["ping"] | {"checks": []}, "old.one": {}}
    del methods["shell.exec"]
    (file := tmp_path / "m.json").write_text(json.dumps(MANIFEST | {"methods": methods}))
    result = run("--file", file)
    assert result.exit_code == 1
    assert {"ping is stale", "old.one is in no contract", "shell.exec has no entry"} < set(
        result.output.splitlines()
    )


@pytest.mark.parametrize(
    ("name", "ending", "resource"),
    [
        ("submitTurn", "sessions(id).turns.submit", "TurnsResource.submit"),
        ("getControlPlaneCapabilities", "capabilities", "RootResource.capabilities"),
        ("actOnMcpServer", "tools.mcp_servers(id).action", "McpServerResource.action"),
        ("removeProviderAccount", "accounts(n).remove", "ProviderAccountResource.remove"),
        ("mcp.servers.add", "native.mcp.servers.add", "NativeMcpServersResource.add"),
        ("ping", "native.ping", "NativeResource.ping"),
        ("pet.info", "native.pet.info_call", "NativePetResource.info_call"),
        ("session.foreign.import", "foreign.method_import", "NativeSessionForeignResource.method_import"),
    ],
)
def test_sdk_paths_are_spelled_as_the_sdk_does(name, ending, resource):
    entry = (MANIFEST["operations"] | MANIFEST["methods"])[name]
    assert (entry["sdk"].endswith(ending), entry["sdk_resource"]) == (True, resource)


def test_the_list_of_checks_is_current():
    assert check_list.PAGE.read_text("utf-8") == check_list.page(), "run `nox -s generate`"
