"""The manual against the product: each page is followed from top to bottom, and its links lead somewhere.

- A code block whose first line is a comment with a file's name is saved as that file.
- Each line of an `sh` block is run, and must exit 0, or N if it ends in `# exits N`.
- So is each `$` line of a `console` block, and it must print the lines below it. `...` stands for any text.
- A server is started on a free port, which later lines get in place of the page's.
"""

import doctest
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.mocks import HermesServer
from lab import ROOT, reference

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
TOKEN = "token-of-the-docs"
DEADLINE = 180
# These need the lab or an installed Hermes, where the tests of `verify`, `plugin` and `check` run them.
ONLY_PARSED = re.compile(
    r"hermes-testkit (verify \w+ http|plugin|.*--(provider|model-listen|login|stdio|hermes) )"
    r"|hermes-testkit check .*--contracts my-catalog"
)
# Stands for the reader's own test command, after `--`.
CLIENT = "import httpx, os; httpx.get(os.environ['HERMES_TESTKIT_URL'] + '/v1/pools', trust_env=False)"


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


def parse(words):
    """Fail if the command line has a command, an option or an argument that does not exist."""
    command, words = main, words[1 : words.index("--") if "--" in words else None]
    while isinstance(command, click.Group):
        named = command.get_command(click.Context(command), words[0])
        command, words = (named, words[1:]) if named else (command.commands["render"], words)
    _, extra, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert extra == []


def shortened(words, folder):
    """Narrow a run of the whole suite to one check, and put a client in place of a foreign test runner."""
    narrowed = {"--only", "--list"} & {*words} or (folder / "pyproject.toml").exists()
    if words[1:2] == ["check"] and not narrowed:
        return [*words, "--only", "rpc.batch" if "ws://" in " ".join(words) else "leases.exclusive"]
    if any(word.startswith("--hermes-check") for word in words):
        return [*words, "-k", "leases.exclusive", *(["-n", "1"] if "-n" in words else [])]
    if words[-3:] in (["--", "npm", "test"], ["--", "gradle", "test"]):
        return [*words[:-2], sys.executable, "-c", CLIENT]
    return words


class Reader:
    """Does what a page says, in a folder of its own."""

    def __init__(self, folder, url, exits):
        self.folder, self.exits = folder, exits
        self.env = os.environ | {"OPENAI_API_KEY": TOKEN, "COLUMNS": "100"}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env["PYTEST_ADDOPTS"] = (
            "-p no:schemathesis -p no:hypothesispytest -p no:asyncio"  # only for a quick start
        )
        self.addresses = dict.fromkeys(
            ("https://edith.example", "http://127.0.0.1:8080", "http://127.0.0.1:9119"), url
        )
        self.addresses["ws://127.0.0.1:9119"] = url.replace("http", "ws")

    def located(self, text):
        return re.sub("|".join(map(re.escape, self.addresses)), lambda found: self.addresses[found[0]], text)

    def follow(self, language, block):
        if file := re.match(r"# ([\w.-]+\.\w+)\n", block):
            (self.folder / file[1]).write_text(self.located(block), encoding="utf-8")
        elif language == "sh":
            for line in block.replace("\\\n", " ").splitlines():
                self.do(line)
        elif language == "console":
            for step in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                self.do(*step.split("\n", 1))
        elif language == "yaml":
            for line in re.findall(r"run: (hermes-testkit .*)", block):
                parse(shlex.split(line))

    def do(self, line, shown=""):
        words = shlex.split(self.located(line), comments=True)
        if words[0] == "python3":
            assert words[-3:] == [".venv/bin/nox", "-s", words[-1]]
            assert f".venv/bin/nox -s {words[-1]}\n" in (ROOT / ".ci/run").read_text()
        elif words[0] == "cd":
            self.folder /= words[1]
        elif words[0] == "export":
            self.env.update(word.replace("…", TOKEN).split("=", 1) for word in words[1:])
        elif words[0] == "pip":
            assert words[1] == "install"
        elif ONLY_PARSED.match(line):
            assert not shown, f"output that nothing compares: {line}"
            parse(words)
        elif unknown := set(re.findall(r"\w+://[\w.:-]+", " ".join(words))) - {*self.addresses.values()}:
            pytest.fail(f"no server of this test stands for {unknown}: {line}")
        elif words[1:2] in (["mock"], ["proxy"]) and not {"--", "--list-defects"} & {*words}:
            assert not shown, f"output that nothing compares: {line}"
            self.serve([word for word in words if word != "&"])
        else:
            self.run(shortened(words, self.folder), int((re.findall(r"# exits (\d)", line) or [0])[0]), shown)

    def start(self, words, stderr):
        process = subprocess.Popen(
            words,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            start_new_session=True,
        )
        self.exits.enter_context(process)
        self.exits.callback(kill, process)
        return process

    def serve(self, words):
        port = words[words.index("--port") + 1] if "--port" in words else 8080
        reading = self.exits.enter_context(ThreadPoolExecutor(1))
        process = self.start([*words, "--port", "0"], subprocess.DEVNULL)
        url = reading.submit(process.stdout.readline).result(DEADLINE).strip()
        assert url.startswith("http://127.0.0.1:"), words
        self.addresses[f"http://127.0.0.1:{port}"] = url
        self.addresses[f"ws://127.0.0.1:{port}"] = url.replace("http", "ws")

    def run(self, words, code, shown):
        if words[0] == "hermes-testkit" and not {"--", "--load"} & {*words}:
            with chdir(self.folder):  # in this process, which saves a second of imports each time
                result = CliRunner().invoke(main, words[1:], env=self.env, prog_name=words[0])
            printed, returned = result.output, result.exit_code
        else:
            process = self.start(words, subprocess.STDOUT)
            printed, returned = process.communicate(timeout=DEADLINE)[0], process.returncode
        assert returned == code, f"{shlex.join(words)}\n{printed[-4000:]}"
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        # The marks let a leading `...` and the space after it stand for nothing.
        same = doctest.OutputChecker().check_output(f"<\n{self.located(shown)}", f"<\n\n{printed}", flags)
        assert same or not shown, f"{shlex.join(words)} printed:\n{printed[-4000:]}"


def kill(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh|console")], ids=name_of)
def test_a_page_can_be_followed(page, tmp_path):
    for folder in ("contracts", "reports"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    settings = {
        "README.md": {"like": "edith-0.4"},
        "models.md": {"scenario": ROOT / "examples/good-model.yaml"},
    }.get(page.name, {})
    with HermesServer(tokens={TOKEN: ("acme", "ci")}, **settings) as server, ExitStack() as exits:
        reader = Reader(tmp_path, server.url, exits)
        for language, block in blocks(page, r"\w+"):
            reader.follow(language, block)


def test_wrong_output_and_a_wrong_option_are_noticed(tmp_path):
    with ExitStack() as exits:
        reader = Reader(tmp_path, "http://127.0.0.1:1", exits)
        reader.follow("console", "$ hermes-testkit --version\n... version ...\n")
        with pytest.raises(AssertionError, match="printed"):
            reader.follow("console", "$ hermes-testkit --version\n... edition ...\n")
        with pytest.raises(click.NoSuchOption):
            reader.follow("sh", "hermes-testkit plugin --no-such-option\n")


def test_the_example_without_pytest_passes():
    defined = {}
    exec(blocks(ROOT / "docs/testing-clients.md", "python")[0][1], defined)
    assert defined["instance"]["name"] == "demo"


def test_the_reference_is_current():
    stored = {file.name: file.read_text("utf-8") for file in reference.FOLDER.iterdir()}
    assert stored == reference.pages(), "run `nox -s generate`"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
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


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [name_of(page) for page in PAGES[1:] if f"({name_of(page)}" not in readme] == []
