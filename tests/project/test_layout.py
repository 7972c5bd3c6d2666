"""The shape of the source: its layers, import circles, class names, docstrings and dependencies."""

import ast
import subprocess
import sys
import tomllib
from collections import defaultdict
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lab import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
FOLDERS = PYPROJECT["tool"]["setuptools"]["package-dir"]
# Classes that play one role in sibling modules, each with the folder of those modules.
SAME_ROLE = {}


@pytest.fixture(scope="module")
def trees():
    files = sorted(file for folder in FOLDERS.values() for file in (ROOT / folder).rglob("*.py"))
    return {file.relative_to(ROOT): ast.parse(file.read_bytes()) for file in files}


@pytest.fixture(scope="module")
def imports():
    """What each module imports, inside functions and for typing too."""
    graph = grimp.build_graph(*FOLDERS, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def circles(edges):
    """Each largest group of nodes that all reach one another."""
    reach = {}
    for start in edges:
        reach[start], todo = set(), [start]
        while todo:
            new = edges.get(todo.pop(), set()) - reach[start]
            reach[start] |= new
            todo += new
    groups = {frozenset(node for node in reach[start] if start in reach.get(node, ())) for start in edges}
    return sorted(sorted(group) for group in groups if len(group) > 1)


def public(tree, *kinds):
    return [node for node in tree.body if isinstance(node, kinds) and not node.name.startswith("_")]


def test_circles_are_found():
    assert circles({"a": {"b"}, "b": {"c"}, "c": {"a", "d"}, "d": {"e"}}) == [["a", "b", "c"]]


def test_the_layers_hold():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_circle_has_more_than_three_files(imports):
    assert [circle for circle in circles(imports) if len(circle) > 3] == []


def test_no_circle_joins_folders(imports):
    folders = {module.rpartition(".")[0] for module in imports}
    edges = defaultdict(set)
    for importer, modules in imports.items():
        for imported in modules:
            ours, theirs = importer.split("."), imported.split(".")
            for depth in range(1, min(len(ours), len(theirs))):
                siblings = ".".join(ours[: depth + 1]), ".".join(theirs[: depth + 1])
                if ours[:depth] == theirs[:depth] and set(siblings) <= folders:
                    edges[siblings[0]].add(siblings[1])
    assert edges
    assert circles(edges) == []


def test_no_public_class_name_is_defined_twice(trees):
    homes = defaultdict(list)
    for file, tree in trees.items():
        for node in public(tree, ast.ClassDef):
            homes[node.name].append(file)
    twice = {name: {file.parent.as_posix() for file in files} for name, files in homes.items() if files[1:]}
    assert twice == {name: {folder} for name, folder in SAME_ROLE.items()}


def test_modules_and_public_names_have_docstrings(trees):
    """A decorated function is exempt, since a handler's decorator says what it serves."""
    bare = [str(file) for file, tree in trees.items() if not ast.get_docstring(tree)]
    bare += [
        f"{file}: {node.name}"
        for file, tree in trees.items()
        for node in public(tree, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
        if not ast.get_docstring(node) and (isinstance(node, ast.ClassDef) or not node.decorator_list)
    ]
    assert bare == []


def test_every_absolute_import_is_of_a_declared_library(trees):
    """Our own folders import each other relatively, since a checkout has no `hermes_testkit` folder."""
    project = PYPROJECT["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {canonicalize_name(Requirement(line).name) for group in groups for line in group}
    declared.add("trio")  # imported only for a caller that already runs on it
    imported = set()
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    assert [
        name
        for name in sorted(imported - sys.stdlib_module_names)
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    ] == []
