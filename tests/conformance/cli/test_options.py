"""Every option takes effect or is refused, in each command and under pytest.

A row of EFFECTS names a sign that a run shows with the option and lacks without it. Signs are looked for in
the exit code, the output, the files, the target's requests, and what the command hands to its engine.
"""

import importlib
import json
import shlex
from pathlib import Path

import certifi
import click
import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli import pytest_items
from hermes_testkit.conformance.cli.main import COMMANDS, main
from hermes_testkit.conformance.clients.target import Target
from hermes_testkit.conformance.engine.check import Blocked, Failed, Suite, check
from hermes_testkit.conformance.suites import contract_suite
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.reports import write_report
from tests.conformance.helpers import OTHER_TOKEN, TOKEN, list_pools, served
from tests.conformance.suites.model.servers import MINE
from tests.reports import samples

# "words that a row needs first | the option": the sign
CONNECTION = {
    "--owner acme/alice": "owner='acme/alice'",
    "--other-owner acme/bob": "other_owner='acme/bob'",
    "--token-command 'echo {other}'": f"Bearer {OTHER_TOKEN}",
    "--other-token-command 'echo {other}'": f"Bearer {OTHER_TOKEN}",
    "--header 'X-Key: k-1'": "'x-key': 'k-1'",
    "--ca-file known.yaml": "not usable as CA certificates",
    "--base-path under": "GET /under/v1/",
    "--url-for images={url}/far": "GET /far/v1/",
    "--url-for images={url}/far | --share-token images": "share_token=('images',)",
    "--wait 7": "wait=7",
    "--timeout 7": "timeout=7",
    "--rate 700": "rate=700",
    "--contracts {pinned}": f"contracts={PINNED!r}",
    "--config settings.toml": "timeout=9",
}
HAVE_SETTINGS = ("check", "verify", "model", "plugin", "cleanup")
EVERY_RUN = {
    "--out there": "file there/junit.xml",
    "--accept-partial": "exit 0",
    "--config settings.toml": "timeout=9",
    "--shard 1/2": "shard=(1, 2)",
    "--known-failures wider.json": "not a known-failures file",
    "--write-known-failures new.yaml": "file new.yaml",
}
RUN = (
    CONNECTION
    | EVERY_RUN
    | {
        "--list": "should  ",
        "--allow exec": "allow=frozenset({'exec'})",
        "--disposable": "'junk'",
        "--runtime process=my-hermes": "'process': 'my-hermes'",
        "--listen 127.0.0.1:7": "listen=('127.0.0.1', 7)",
        "--advertise http://127.0.0.1:7": "advertise='http://127.0.0.1:7'",
        "--model-listen 127.0.0.1:7": "model_listen=('127.0.0.1', 7)",
        "--only demo.lists": "exit 0",
        "--skip demo.blocked": "exit 0",
    }
)
CHECK = RUN | {
    "--plan": "A run would try",
    "--instance nobody": "GET /v1/instances/nobody",
    "--known-failures known.yaml": '"accepted": true',
    "--load no_such_module": "cannot load",
    "--max-runtimes 7": "max_runtimes=7",
    "--base-image mine:1": "base_image='mine:1'",
    "--image-repository mine": "image_repository='mine'",
    "--shard 3/3": "exit 0",
    "--seed 7": '"seed": 7',
    "--examples 7": "examples=7",
    "--concurrency 7": "concurrency=7",
}
EMBEDDED = {
    "--like edith-0.4": "embedded mock, like edith-0.4",
    "--defect no-such-defect": "no-such-defect",
    "--variant": "variant=True",
    "--store sqlite:///mock.db": "file mock.db",
}
LOGIN, STDIO = {"--login ann": "--login needs the password"}, {"--stdio 'exit 7'": "ended with status 7"}
NOT_UNDER_PYTEST = ("--list", "--plan", "--write-known-failures new.yaml", "--concurrency 7")
KEEP = {"--keep-hosts": "edith.corp.internal", "--keep-owners": "initech"}

EFFECTS = {
    "check {url}": CHECK,
    "check {gateway}": LOGIN,
    "check": EMBEDDED | STDIO,
    "pytest {url}": {row: sign for row, sign in CHECK.items() if row not in NOT_UNDER_PYTEST},
    "pytest {gateway}": LOGIN,
    "pytest": EMBEDDED | STDIO,
    "verify process {url}": RUN
    | {
        "--list": "runtime.delete",
        "--list | --only no-such-check": "exit 2",
        "--no-observer": "observe=False",
        "--start-timeout 7": "start_timeout=7",
        "--settle 7": "settle=7",
        "--model-url http://127.0.0.1:7/v1": "model_url='http://127.0.0.1:7/v1'",
        "--model-config known.yaml": "model_config={",
    },
    "verify kubernetes {url} --runtime kubernetes=mine:1 --no-observer": {"--namespace ns": "namespace='ns'"},
    "verify kubernetes {url} --runtime kubernetes=mine:1": {"--context kind": "context='kind'"},
    "verify postgres {url}": {
        "--dsn postgresql:///db": "dsn='postgresql:///db'",
        "--replica {url}/two": "/two'",
        "--restart-control-plane true": "restart_control_plane_command='true'",
        "--restart-database true": "restart_database_command='true'",
    },
    "cleanup {url} --run htk0123456789": CONNECTION
    | {"--dry-run": "would remove", "--instance nobody": "GET /v1/instances/nobody"},
    "cleanup {gateway} --run htk0123456789": LOGIN,
    "cleanup stdio: --run htk0123456789": STDIO,
    "cleanup {url}": {"--run htk0123456789": "Run htk0123456789"},
    "cleanup ledgers": {"--url {url}/moved": "GET /moved/v1/"},
    "model {url}/v1": {"--model mine": "model='mine'", "--list": "exit 0"},
    "model {url}/v1 --model other": {"--reasoning-echo": "reasoning_echo=True"},
    "model --list": {"--cases {cases}": "model-cases.yaml", "--only nothing": "exit 2", "--skip *": "exit 2"},
    "model {url}/v1 --model mine": EVERY_RUN
    | {
        "--timeout 7": "timeout=7",
        "--ca-file {ca}": "cacert.pem",
    },
    "plugin": {"--list": "exit 0", "--claims-schema": '"$defs"'},
    "plugin ./mine": EVERY_RUN
    | {
        "--claims known.yaml": "known.yaml",
        "--hermes my-venv": "hermes='my-venv'",
        "--with extra==1": "extras=('extra==1',)",
        "--timeout 7": "timeout=7",
        "--allow external": "external=True",
        "--only tools": "only=('tools',)",
        "--skip tools": "skip=('tools',)",
    },
    "mock": {
        "--host 127.0.0.2": "'127.0.0.2'",
        "--port 7": "('127.0.0.1', 7)",
        "--load no_such_module": "cannot load",
        "--stdio": "; None; None; ",
        "--login ann:a:b": "login=('ann', 'a:b')",
        "--allow-origin https://app.example": "app.example",
        "--now 2030-01-31": "now='2030-01-31'",
        "--token t=acme/ann": "('acme', 'ann')",
        "--oidc-audience us --oidc-jwks keys.json | --oidc-issuer http://127.0.0.1:7": "oidc_issuer='http",
        "--oidc-issuer http://127.0.0.1:7 --oidc-jwks keys.json | --oidc-audience us": "oidc_audience='us'",
        "--oidc-issuer http://127.0.0.1:7 --oidc-audience us | --oidc-jwks keys.json": "oidc_jwks='keys",
        "--like edith-0.4": "like='edith-0.4'",
        "--seed 7": "seed=7",
        "--contracts {pinned}": "contracts=Contracts",
        "--scenario known.yaml": "Path('known.yaml')",
        "--store sqlite:///mock.db": "store='sqlite:///mock.db'",
        "--stateless": "stateful=False",
        "--secret a=b": "secrets={'a': 'b'}",
        "--allow-host 127.0.0.2": "allow_hosts=('127.0.0.2',)",
        "--public-url http://127.0.0.1:7": "public_url='http",
        "--defect event-ids-repeat": "defects=('event-ids-repeat',)",
        "--variant": "variant=True",
        "--list-defects": "event-ids-repeat",
        "--provider process": "('process',)",
        "--provider process | --runtime-root homes": "Path('homes')",
        "--provider kubernetes=mine:1 | --runtime-namespace ns": "'ns'",
        "--provider kubernetes=mine:1 | --bridge-image bridge:1": "'bridge:1'",
    },
    "mock --seed 1": {
        "--replay known.yaml": "not a hermes-testkit recording",
        "--waive no-such-rule": "unknown rule",
        "--out there -- true": "file there/junit.xml",
        "--fail-under 5 -- true": "below 5%",
    },
    "proxy https://127.0.0.1:7": {
        "--port 7": "port=7",
        "--out there": "file there/junit.xml",
        "--record new.jsonl": "new.jsonl",
        "--waive params": "waive=('params',)",
        "--fail-under 5": "below 5%",
        "--contracts known.yaml": "exit 2",
        "--ca-file known.yaml": "not usable as CA certificates",
    },
    "manifest": {
        "--json": '"served"',
        "--report runs/one": "succeeded",
        "--contracts known.yaml": "exit 2",
        "--file new.json | --write": "file new.json",
        "--file absent.json | --check": "absent.json",
        "--check | --file absent.json": "absent.json",
    },
    "report render runs/one --out there": {"--format json": "file there/public.json"} | KEEP,
    "report render runs/one": {
        "--out there": "file there/report.md",
        "--name staging-7": "staging-7",
        "--github-summary": "file summary.md",
    },
    "report merge runs/one": {"--out there": "file there/junit.xml", "--accept-partial": "exit 0"},
    "report repeat a.b": {"--report runs/one": "no finding of a.b"},
    "report site runs": {"--out there": "file there/index.html", "--title Ours-7": "Ours-7"} | KEEP,
    "contracts import {pinned}/inference.json": {"--out there": "file there/sources.json"},
    "contracts import --out there": {"--hermes known.yaml": "known.yaml"},
    "contracts diff {pinned}/inference.json pinned": {
        "--json": "[]",
        "--markdown": "## Contract changes",
        "--coverage known.yaml": "exit 2",
    },
    "contracts diff closed.json more.json": {"--strict": "exit 1"},
    "contracts diff {pinned}/inference.json wider.json": {"--breaking": "output Operations"},
}

FOR_CONTROL_PLANE = ["--owner a/b", "--other-owner a/c", "--other-token-command true", "--base-path under"]
FOR_CONTROL_PLANE += ["--url-for images={url}", "--share-token images", "--instance one", "--runtime process"]
FOR_CONTROL_PLANE += ["--max-runtimes 7", "--base-image mine:1", "--image-repository mine"]
FOR_CONTROL_PLANE += ["--listen 127.0.0.1:0", "--advertise {url}"]
FOR_URL = [*FOR_CONTROL_PLANE, "--token-command true", "--header A:b", "--ca-file {ca}", "--wait 1"]
FOR_URL += ["--allow exec", "--disposable", "--model-listen 127.0.0.1:0", "--login ann"]
FOR_POSTGRES = ["--dsn x", "--replica {url}/2", "--restart-control-plane true", "--restart-database true"]

REFUSED = {
    "check": FOR_URL,
    "check {url}": [*EMBEDDED, "--share-token images", "--owner ''", "--only ,", "--instance ' '"],
    "check {url}/": ["--login ann", "--stdio true"],
    "check {gateway} --login ann": ["--token-command true"],
    "check {gateway}/": ["--stdio true"],
    "check --stdio true": ["--header A:b", "--ca-file {ca}", "--token-command true", "--instance one"],
    "cleanup ledgers": ["--stdio true", "--login ann"],
    "check {gateway}": [*FOR_CONTROL_PLANE, *EMBEDDED],
    "check --list": ["--plan", "--write-known-failures new.yaml"],
    "check --plan": ["--write-known-failures new.yaml"],
    "pytest": ["--owner a/b", "--disposable", "--help"],
    "pytest {url} --disposable": [*NOT_UNDER_PYTEST, "--like edith-0.4"],
    "verify process {url}": [*FOR_POSTGRES, "--context kind", "--namespace ns", "--runtime container=mine:1"],
    "verify process {url} --model-config known.yaml": ["--model-url {url}", "--model-listen 127.0.0.1:0"],
    "verify postgres {url}": ["--model-url {url}", "--model-config known.yaml", "--seed 7"],
    "verify postgres {url} --no-observer": ["--dsn x"],
    "plugin --claims-schema": ["--list", "--timeout 7"],
    "manifest": ["--file new.json"],
    "manifest --write": ["--file known.yaml"],
    "manifest --file new.json --write": ["--check"],
    "cleanup {url} --run htk0123456789": ["--url {url}", "--owner ''"],
    "mock": ["--runtime-root homes", "--runtime-namespace ns", "--bridge-image bridge:1"],
    "mock --stdio": ["--host 127.0.0.1", "--login a:b"],
    "mock --seed 1": ["--out there", "--fail-under 5"],
    "proxy http://127.0.0.1:7": ["--ca-file {ca}", "--waive ''"],
    "mock --list-defects": ["--seed 7"],
}


def small_suite(*_):
    async def blocked(_):
        raise Blocked("it needs a thing")

    async def advice(_):
        raise Failed("a", "b")

    async def lists(context):
        await list_pools(getattr(context, "target", context))

    levels = {blocked: "must", lists: "must", advice: "should"}
    return Suite("check", [check(f"demo.{f.__name__}", source="a test", level=levels[f])(f) for f in levels])


def blocked_report(**more):
    parts = samples.check("a.good"), samples.check("b.gap", "blocked", text="initech/annika may not")
    return samples.report(*parts, name="https://edith.corp.internal", owners=["initech/annika"], **more)


def described(value):
    """Like `repr`, with the fields that a dataclass hides from it."""
    names = getattr(value, "__dataclass_fields__", None)
    return " ".join(f"{name}={getattr(value, name)!r:.200}" for name in names) if names else repr(value)


def lay_out_files(url):
    Path("known.yaml").write_text("version: 1\nfailures:\n  demo.advice: []\n")
    Path("settings.toml").write_text(
        "".join(f"[tool.hermes-testkit.{name}]\ntimeout = 9\n" for name in HAVE_SETTINGS)
    )
    report = blocked_report(shard=(1, 1))
    report.target.url = "https://edith.corp.internal"
    write_report(report, Path("runs/one"))
    Path("ledgers").mkdir()
    header = f'{{"version": 1, "run": "htk0123456789", "url": "{url}"}}\n'
    Path("ledgers/ledger-htk0123456789.jsonl").write_text(header)
    added = '"paths": {"/more": {"get": {"operationId": "more", "responses": {"204": {}}}},'
    narrow = (PINNED / "inference.json").read_text("utf-8").replace('"paths":{', '"paths": {')
    Path("wider.json").write_text(narrow.replace('"paths": {', added, 1), "utf-8")
    for name, fields in (("closed.json", {}), ("more.json", {"more": {}})):
        schema = {"type": "object", "properties": fields, "additionalProperties": False}
        method = {"name": "a", "result": {"name": "result", "schema": schema}}
        Path(name).write_text(json.dumps({"openrpc": "1.3.2", "methods": [method]}))


@pytest.fixture(scope="module")
def target():
    with served() as front:
        yield front


@pytest.fixture
def observe(target, tmp_path_factory, monkeypatch, capsys):
    """Run a command line in a new folder, and return as text all that it showed and did."""
    handed = []

    def spy(module, name, then=None):
        holder = importlib.import_module(f"hermes_testkit.conformance.{module}") if module else Target
        then = then or getattr(holder, name)

        def record(*arguments, **more):
            handed.append(
                "".join(f"{described(value)}; " for value in arguments if type(value) is not Target)
            )
            return then(*arguments, **more)

        monkeypatch.setattr(holder, name, record)

    async def no_more(*_):
        return blocked_report()

    async def no_run(runner, *_):
        handed.append(described(runner.options))
        return blocked_report()

    spy(None, "__init__")
    spy("suites.deployment.run", "DeploymentRunner")
    for name in ("plugin.run.PluginRunner", "model.run.ModelRunner"):
        monkeypatch.setattr(f"hermes_testkit.conformance.suites.{name}.run", no_run)
    monkeypatch.setattr("hermes_testkit.conformance.proxy.run.ProxyRunner.run", no_run)
    spy("cli.mock", "_serve", no_more)
    spy("cli.mock", "build_providers", lambda *_, **__: {})
    monkeypatch.setattr("hermes_testkit.conformance.suites.deployment.run.suite_for", small_suite)
    for holder in (contract_suite, pytest_items):
        monkeypatch.setattr(holder, "load_suite", small_suite)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    for name in ("OPENAI_MODEL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    values = {"url": target.url, "gateway": f"ws{target.url[4:]}/api/ws", "other": OTHER_TOKEN}
    values |= {"pinned": PINNED.as_posix(), "cases": MINE.as_posix(), "ca": Path(certifi.where()).as_posix()}

    def run(line):
        monkeypatch.chdir(tmp_path_factory.mktemp("run"))
        lay_out_files(target.url)
        before = set(Path().rglob("*"))
        handed.clear()
        target.requests.clear()
        has_url = line.split()[1:2] in (["{url}"], ["{gateway}"]) or line.startswith(("verify", "cleanup"))
        monkeypatch.setenv("HERMES_TESTKIT_TOKEN", TOKEN if has_url and "--token-c" not in line else "")
        command, _, arguments = line.format(**values).partition(" ")
        if command == "pytest":
            option = f"--hermes-check={arguments}" if arguments.strip() else "--hermes-check"
            plugin = "hermes_testkit.conformance.cli.pytest_plugin"
            code = int(pytest.main(["-p", plugin, "-p", "no:cacheprovider", "--assert=plain", "-s", option]))
            output = capsys.readouterr().out
        else:
            result = CliRunner().invoke(main, [command, *shlex.split(arguments)])
            code, output = result.exit_code, result.output
        files = [file for file in set(Path().rglob("*")) - before if file.is_file()]
        seen = [f"exit {code}", f"output {output}", *handed]
        seen += [f"file {file.as_posix()} {file.read_text('utf-8', 'replace')}" for file in files]
        return "\n".join(seen + [f"{r.method} {r.path} {r.headers}" for r in target.requests])

    return run


def rows(table):
    return [(base, row) for base, its in table.items() for row in its]


def flag_of(row):
    return row.rpartition("|")[2].split()[0]


def leaves(command, path):
    if not isinstance(command, click.Group):
        return [(path, command)]
    return [leaf for name, sub in command.commands.items() for leaf in leaves(sub, f"{path} {name}")]


def test_every_option_has_a_row():
    commands = dict(leaf for name in COMMANDS for leaf in leaves(main.get_command(None, name), name))
    commands["pytest"] = commands["check"]
    tried = [*rows(EFFECTS), *(("pytest", row) for row in NOT_UNDER_PYTEST)]
    missing = [
        f"{path} {option.opts[0]}"
        for path, command in commands.items()
        for option in command.params
        if isinstance(option, click.Option)
        and not any(base.startswith(path) and flag_of(row) in option.opts for base, row in tried)
    ]
    assert missing == []


WITHOUT = {}  # what each command line shows before an option is added


@pytest.mark.parametrize(("base", "row"), rows(EFFECTS))
def test_an_option_takes_effect(observe, base, row):
    first, _, option = row.rpartition("|")
    line, sign = f"{base} {first}", EFFECTS[base][row]
    if line not in WITHOUT:
        WITHOUT[line] = observe(line)
    assert sign not in WITHOUT[line]
    seen = observe(f"{line} {option}")
    assert sign in seen, seen[:1500]
    assert "a fault in hermes-testkit" not in seen, seen[:1500]


@pytest.mark.parametrize(("base", "row"), rows(REFUSED))
def test_an_option_that_cannot_take_effect_is_refused_before_anything_is_done(observe, target, base, row):
    seen = observe(f"{base} {row}")
    assert (seen.startswith("exit 2"), target.requests, "\nfile " in seen) == (True, [], False), seen[:1500]
    assert flag_of(row) in seen
