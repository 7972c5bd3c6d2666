"""`hermes-testkit check`: selection, known failures, settings, the plan and exit codes."""

import shlex
from pathlib import Path

import pytest

from hermes_testkit.conformance.engine.check import Blocked, Failed, Suite, check
from hermes_testkit.reports import read_report
from tests.conformance.helpers import TOKEN, findings, list_pools, suite_of

SUBJECTS = ["getPool", "getInstance", "session.list"]


def varied(broken=()):
    suite = suite_of(lists=list_pools)

    @check("ids.unknown", source="a test", each=lambda _: SUBJECTS)
    async def unknown(target, subject):
        """An unknown id is refused."""
        if subject in broken:
            raise Failed("a refusal", "200")

    return suite.extended([unknown])


def report():
    return read_report(Path("hermes-report"))


def ran():
    checks = [check for check in report().checks if check.status != "excluded" and "http" not in check.id]
    return {subject for check in checks for subject in check.subjects}


@pytest.mark.parametrize(
    ("arguments", "subjects"),
    [
        ("--only ids.unknown", set(SUBJECTS)),
        ("--only IDS --skip session", {"getPool", "getInstance"}),
        ("--only pools", {"getPool", "listPools"}),
        ("--only getInstance,demo.*", {"getInstance", "listPools"}),
        ("--only ids.unknown[session.list]", {"session.list"}),
    ],
)
def test_selection_makes_the_verdict_partial_and_leaves_the_exit_code(cli, arguments, subjects):
    assert cli("check", *arguments.split(), suite=varied()).exit_code == 0
    assert (ran(), report().verdict) == (subjects, "partial")


def test_shards_split_the_cases_between_them(cli):
    parts = []
    for index in (1, 2, 3):
        assert cli("check", "--shard", f"{index}/3", suite=varied()).exit_code == 0
        assert (report().shard, report().verdict) == ((index, 3), "partial")
        parts += ran()
    assert sorted(parts) == sorted([*SUBJECTS, "listPools"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only ids.unknwn", "did you mean ids.unknown"),
        ("--skip *", "no check is selected"),
        ("--shard 3/2", "I from 1 to N"),
        ("--allow everything", "none of: write"),
        ("--runtime docker", "container"),
        ("--header no-colon-s3cret", "NAME: VALUE"),
        ("--listen 8080x", "HOST:PORT"),
        ("--owner alice URL", "TENANT/SUBJECT"),
        ("--instance nobody URL", "--instance nobody"),
        ("--url-for image=URL URL", "images"),
        ("--like edith-0.4 URL", "embedded mock"),
        ("--known-failures missing.yaml", "missing.yaml"),
        ("--timeout nan", "not a number"),
        ("--advertise nowhere URL", "--advertise takes a URL"),
        ("--url-for images=URL", "need the target's URL"),
        ("--runtime external=URL", "need the target's URL"),
        ("--token-command false URL", "status 1"),
    ],
)
def test_bad_usage_is_named_and_exits_2(cli, front, arguments, message):
    result = cli(
        "check",
        *arguments.replace("URL", front.url).split(),
        suite=varied(),
        token=TOKEN if " URL" in arguments and "false" not in arguments else None,
    )
    assert (result.exit_code, message in result.output, "s3cret" in result.output) == (2, True, False), (
        result.output
    )


def test_a_blocked_check_exits_3_unless_partial_is_accepted(cli):
    async def blocked(_):
        raise Blocked("it needs a thing")

    assert cli("check", suite=suite_of(blocked=blocked)).exit_code == 3
    assert cli("check", "--accept-partial", suite=suite_of(blocked=blocked)).exit_code == 0


def test_list_runs_nothing(cli, front):
    result = cli("check", front.url, "--list", "--only", "ids", suite=varied())
    assert result.output.split() == [
        "ids.unknown",
        "must",
        "An",
        "unknown",
        "id",
        "is",
        "refused.",
        "(a",
        "test)",
    ]
    assert front.requests == []


def test_the_plan_only_reads(cli, front):
    front.populate()
    result = cli("check", front.url, "--plan", "--allow", "write")
    assert (result.exit_code, front.writes, Path("hermes-report").exists()) == (0, [], False)
    for line in ("write: allowed", "(--allow junk)", "shell.exec", "spare the 5 objects", "image builds"):
        assert line in result.output


def test_the_repeat_command_repeats_the_finding_and_holds_no_secret(cli, front):
    suite = varied(broken=["getPool"])
    result = cli("check", front.url, "--seed", "7", "--disposable", "-H", "X-Key: s3cret-1", suite=suite)
    [finding] = findings(report(), "ids.unknown")
    assert (result.exit_code, finding.repeat in result.output, "s3cret" in result.output) == (1, True, False)
    assert cli(*shlex.split(finding.repeat)[1:], suite=suite).exit_code == 1
    again = read_report(Path("hermes-report/repeat"))
    assert (again.options["only"], again.seed) == (["ids.unknown[getPool]"], 7)
    assert again.options["allow"] == ["exec", "junk", "write"]
    assert ran() == {*SUBJECTS, "listPools"}  # the whole run's report stays


def test_settings_come_from_pyproject_and_the_command_line_wins(cli, front):
    settings = (
        f'url = "{front.url}"\nseed = 3\nOnly = "ids"\nallow = ["write"]\naccept_partial = true\nexamples = 2'
    )
    Path("pyproject.toml").write_text(
        f"\ufeff[tool.hermes-testkit.check]\n{settings}\n", "utf-8", newline="\r\n"
    )
    assert cli("check", "--seed", "4", suite=varied(), token=TOKEN).exit_code == 0
    assert (report().target.url, report().seed, report().options["allow"], ran()) == (
        front.url,
        4,
        ["write"],
        set(SUBJECTS),
    )


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--config", "[tool.hermes-testkit.check]\nalow = 'write'", "no setting 'alow'"),
        ("--config", "[tool.hermes-testkit]\nurl = 'http://127.0.0.1'", "'url' is no command's table"),
        ("--config", "[tool.hermes_testkit.chek]\nseed = 1", "'chek' is no command's table"),
        ("--config", "seed = 1", "no settings under"),
        ("--known-failures", "version: 1\nfailure: {}", "unknown key 'failure'"),
    ],
)
def test_a_misplaced_key_in_a_file_is_refused(cli, option, text, message):
    Path("file").write_text(text)
    result = cli("check", option, "file")
    assert (result.exit_code, message in result.output) == (2, True), result.output


def test_what_the_settings_allow_on_their_url_is_not_allowed_on_another(cli, front):
    settings = f'url = "{front.url}/staging"\ndisposable = true\nheader = ["X-Key: staging"]\nseed = 3'
    Path("pyproject.toml").write_text(f"[tool.hermes-testkit.check]\n{settings}\n")
    result = cli("check", front.url)
    assert "not using their --disposable, --header" in result.output
    assert ("allow" in report().options, report().seed) == (False, 3)
    assert not any("x-key" in request.headers for request in front.requests)


@pytest.mark.parametrize(
    ("option", "name"),
    [
        (("--like", "contract"), "embedded mock, like contract"),
        (("--stdio", "hermes-testkit mock --stdio", "--contracts", "pinned"), "stdio:"),
    ],
)
def test_a_typed_target_takes_the_place_of_the_settings_url(cli, front, option, name):
    @check("demo.nothing", source="a test", applies_to="gateway")
    async def nothing(_):
        """Nothing is asked."""

    settings = f'url = "{front.url}"\nowner = "acme/alice"\ndisposable = true'
    Path("pyproject.toml").write_text(f"[tool.hermes-testkit.check]\n{settings}\n")
    result = cli("check", *option, suite=Suite("check", [nothing]))
    assert (result.exit_code, "not using their URL, --disposable" in result.output) == (0, True), (
        result.output
    )
    assert (report().target.name, "allow" in report().options, front.requests) == (name, False, [])
    assert cli("check", front.url, *option).exit_code == 2


@pytest.mark.parametrize(
    ("typed", "meant"), [("chek", "check"), ("Mock", "mock"), ("report sites runs", "site")]
)
def test_a_mistyped_command_is_answered_with_the_nearest(cli, typed, meant):
    result = cli(*typed.split())
    assert (result.exit_code, f"did you mean {meant}?" in result.output) == (2, True), result.output


def test_a_shared_fixture_is_made_once_and_its_failure_reported_once(cli):
    attempts = []

    async def fixture(_):
        attempts.append(1)
        raise Failed("a fixture", "none", subject="createInstance")

    @check("demo.needs", source="a test", each=lambda _: SUBJECTS)
    async def needs(target, _):
        await target.once(fixture)

    assert cli("check", suite=Suite("check", [needs])).exit_code == 1
    not_passed = {id: status for id, status in report().statuses.items() if status != "passed"}
    assert (attempts, not_passed) == ([1], {"demo.needs": "blocked", "run.set-up": "failed"})
