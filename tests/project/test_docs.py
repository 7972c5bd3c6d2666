"""The manual against the product: its commands run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.mocks import HermesServer
from lab import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TOKEN = "token-of-the-docs"
SETTINGS = '[tool.hermes-testkit.check]\nonly = ["{}"]\n'  # keeps each run short
# These need the lab or an installed Hermes, where the tests of `verify` and `plugin` run them.
ONLY_PARSED = re.compile(r"hermes-testkit (verify \w+ http|plugin|mock .*--provider)|.*--model-listen")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]


def parse(words):
    command, words = main.get_command(click.Context(main), words[1]), words[2:]
    _, extra, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert extra == []


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, tmp_path):
    for folder in ("contracts", "reports"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    cwd = tmp_path
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "OPENAI_API_KEY": TOKEN}
    scenario = ROOT / "examples/good-model.yaml" if page.name == "models.md" else None
    with HermesServer(tokens={TOKEN: ("acme", "ci")}, scenario=scenario) as server:
        for line in commands(page):
            line = re.sub(r"https://edith\.example|http://127\.0\.0\.1:8080", server.url, line)
            line = line.replace("ws://127.0.0.1:9119", server.url.replace("http", "ws"))
            words = shlex.split(line.removesuffix("&"), comments=True)
            if words[0] == "python3":
                assert words[-3:] == [".venv/bin/nox", "-s", words[-1]]
                assert f".venv/bin/nox -s {words[-1]}\n" in (ROOT / ".ci/run").read_text()
            elif words[0] == "cd":
                cwd = cwd / words[1]
            elif ONLY_PARSED.match(line) or line.endswith("&"):
                parse(words)
            elif words[0] not in ("export", "pip"):
                only = "rpc.batch" if "ws://" in line else "leases.exclusive"
                (tmp_path / "pyproject.toml").write_text(SETTINGS.format(only))
                # A token without a URL is refused; `cleanup` finds its URL in the ledger.
                token = {"HERMES_TESTKIT_TOKEN": TOKEN} if "://" in line or "cleanup" in words else {}
                done = subprocess.run(words, cwd=cwd, env=env | token, capture_output=True, text=True)
                expected = 1 if line.endswith("# fails") else 0
                assert done.returncode == expected, (line, done.stdout[-2000:], done.stderr[-2000:])


def test_the_readmes_example_passes(hermes_mock):
    defined = {}
    exec(blocks(ROOT / "README.md", "python")[0], defined)
    defined["test_a_turn"](hermes_mock)
    hermes_mock.assert_called("submitTurn", times=1)


def test_the_example_without_pytest_passes():
    defined = {}
    exec(blocks(ROOT / "docs/testing-clients.md", "python")[0], defined)
    assert defined["instance"]["name"] == "demo"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], link
