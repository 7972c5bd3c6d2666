"""The direction of imports between the source folders."""

import ast
from importlib.util import resolve_name

import pytest

from lab import ROOT

MAY_IMPORT = {
    "contracts": set(),
    "reports": {"contracts"},
    "coverage_manifest": {"contracts", "reports"},
    "mocks": {"contracts", "reports", "coverage_manifest"},
    "conformance": {"contracts", "reports", "coverage_manifest", "mocks"},
}


def imports(folder):
    """Each file under a folder, with each module or name of ours that it imports."""
    for file in (ROOT / folder).rglob("*.py"):
        package = ".".join(("top", *file.relative_to(ROOT).parent.parts))
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((file.name, f"{module}.{name.name}".removeprefix("top.")) for name in node.names)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                modules = (
                    [node.module] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
                )
                ours = {*MAY_IMPORT, "hermes_testkit", "lab", "benchmarks", "tests"}
                yield from (
                    (file.name, f"absolutely {name}") for name in modules if name.split(".")[0] in ours
                )


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way_and_are_relative(folder):
    found = list(imports(folder))
    assert found
    assert [item for item in found if item[1].split(".")[0] not in {folder, *MAY_IMPORT[folder]}] == []


def test_checks_share_no_behaviour_with_the_mock_control_plane():
    assert [
        item
        for item in imports("conformance")
        if item[1].startswith(("mocks.control_plane", "mocks.overrides"))
    ] == []
