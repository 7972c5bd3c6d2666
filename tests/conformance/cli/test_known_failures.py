"""Known-failures files and the labels of real releases go by check, subject and cause."""

from pathlib import Path

import pytest

from hermes_testkit.conformance import Options, run_check
from hermes_testkit.conformance.engine import known_failures
from hermes_testkit.conformance.engine.check import Failed, Stopped, check
from hermes_testkit.conformance.engine.known_failures import KnownFailure, KnownFailures
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.mocks import Mock, Settings, serve
from hermes_testkit.mocks.core.messages import Response
from hermes_testkit.reports import read_report
from lab import LabError, known
from tests.conformance.helpers import TOKEN, findings, list_pools, served, suite_of
from tests.reports import samples

SUBJECTS = ["getPool", "getInstance", "session.list"]


def failing(*subjects, expected="a refusal", ending=None):
    """A suite whose one check fails for these subjects. `ending` is raised by a last check."""
    suite = suite_of(lists=list_pools)

    @check("ids.unknown", source="a test", each=lambda _: SUBJECTS)
    async def unknown(target, subject):
        """An unknown id is refused."""
        if subject in subjects:
            raise Failed(expected.format(target.name()), "200")

    @check("demo.last", source="a test", phase=1)
    async def last(target):
        if ending:
            raise ending

    return suite.extended([unknown, last])


def report():
    return read_report(Path("hermes-report"))


def entries(name):
    return known_failures.read_known(Path(name)).entries


@pytest.mark.parametrize("name", ["known.yaml", "known.json"])
def test_known_failures_change_the_exit_code_but_not_the_verdict_and_expire(cli, name):
    assert cli("check", "--write-known-failures", name, suite=failing("getPool")).exit_code == 0
    file = Path(name)
    saved = file.read_bytes().replace(b"getPool", b"GETPOOL").replace(b"a refusal", b"A  Refusal")
    file.write_bytes(b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n\r\n"))
    assert cli("check", "--known-failures", name, suite=failing("getPool")).exit_code == 0
    assert report().verdict == "nonconformant"
    assert cli("check", "--known-failures", name, suite=failing("getPool", "getInstance")).exit_code == 1
    assert cli("check", "--known-failures", name, "--only", "demo", suite=failing()).exit_code == 0
    assert cli("check", "--known-failures", name, suite=failing()).exit_code == 1
    assert report().stale_failures == ["ids.unknown[getPool]"]

    cli("check", "--write-known-failures", name, "--only", "getInstance", suite=failing("getInstance"))
    assert {entry.subject for entry in entries(name)} == {"getInstance", "getPool"}


def test_an_entry_holds_in_the_next_run_but_not_for_another_cause(cli):
    suite = failing("getPool", expected="no pool named {}")
    cli("check", "--write-known-failures", "known.yaml", suite=suite)
    assert entries("known.yaml") == {KnownFailure("ids.unknown", "getPool", "no pool named …")}
    assert cli("check", "--known-failures", "known.yaml", "--seed", "7", suite=suite).exit_code == 0
    assert cli("check", "--known-failures", "known.yaml", suite=failing("getPool")).exit_code == 1


def test_a_version_1_file_accepts_any_cause_and_loses_nothing_when_rewritten(cli):
    Path("known.yaml").write_text("version: 1\nfailures:\n  ids.unknown: [getPool, getInstance]\n")
    suite = failing("getPool", "getInstance")
    assert cli("check", "--known-failures", "known.yaml", suite=suite).exit_code == 0
    cli("check", "--write-known-failures", "known.yaml", "--only", "getPool", suite=suite)
    assert entries("known.yaml") == {
        KnownFailure("ids.unknown", "getPool", "a refusal"),
        KnownFailure("ids.unknown", "getInstance", "*"),
    }
    assert cli("check", "--known-failures", "known.yaml", suite=suite).exit_code == 0


@pytest.mark.parametrize("subjects", ["getPool", "{getPool: a cause}", "{getPool: [success: it exists]}"])
def test_a_misshapen_entry_is_refused_by_name(cli, subjects):
    Path("known.yaml").write_text(f"version: 2\nfailures:\n  ids.unknown: {subjects}\n")
    result = cli("check", "--known-failures", "known.yaml")
    assert (result.exit_code, "known.yaml: ids.unknown must have" in result.output) == (2, True)


@pytest.mark.parametrize(("ending", "code"), [(Stopped("the target died"), 2), (KeyError("a bug"), 1)])
def test_a_run_that_is_not_whole_writes_no_known_failures(cli, ending, code):
    result = cli("check", "--write-known-failures", "known.yaml", suite=failing("getPool", ending=ending))
    assert (result.exit_code, "was not written" in result.output) == (code, True)
    assert not Path("known.yaml").exists()


def test_known_failures_are_summed_up_in_brief_and_new_ones_in_full(cli):
    known_failures.write_known(
        Path("known.yaml"), KnownFailures([KnownFailure("ids.unknown", "getPool", "a refusal")])
    )
    brief = cli("check", "--known-failures", "known.yaml", suite=failing("getPool")).output
    assert " ids.unknown (must, new, accepted)\n" in brief
    assert "FAILED" not in brief
    full = cli("check", "--known-failures", "known.yaml", suite=failing("getPool", "getInstance")).output
    assert "FAILED ids.unknown" in full and "Problems: 1 new, 0 known, 1 accepted" in full


def test_a_finding_is_labelled_with_the_release_whose_list_has_its_cause(cli, monkeypatch, tmp_path):
    lists = {
        "Hermes 0.21.4": [("session.list", "a refusal")],
        "EDITH 0.4.0": [("getPool", "a refusal"), ("getInstance", "another cause")],
    }
    for release, seen in lists.items():
        monkeypatch.setitem(known_failures.RELEASES, release, file := tmp_path / f"{release}.json")
        known_failures.write_known(file, KnownFailures(KnownFailure("ids.unknown", *pair) for pair in seen))
    result = cli("check", suite=failing(*SUBJECTS))
    assert (
        "  getInstance\n" in result.output
        and " ids.unknown, on getPool (must, known in EDITH 0.4.0)\n" in result.output
    )
    labels = {finding.subject: finding.known for finding in findings(report(), "ids.unknown")}
    assert labels == {"getPool": "EDITH 0.4.0", "session.list": "Hermes 0.21.4", "getInstance": ""}


def test_the_lists_of_releases_name_existing_checks_and_real_causes():
    for file in known_failures.RELEASES.values():
        assert {entry.check for entry in entries(file)} <= set(load_suite().checks)
        assert known_failures.ANY_CAUSE not in {entry.cause for entry in entries(file)}


def test_an_echo_of_the_callers_token_is_new_beside_the_echo_that_edith_has(cli):
    with served(like="edith-0.4") as front:

        async def echo(request):
            if request.method == "GET" and request.path.rpartition("/")[0] == "/v1/instances":
                response = await front.mock.handle(request)
                return Response(response.status, response.json() | {"description": TOKEN})

        front.spoil = echo
        only = "http.secrets.echo[getInstance]"
        cli("check", front.url, "--owner", "acme/alice", "--only", only, suite=load_suite())
    labels = {finding.cause: finding.known for finding in findings(report(), "http.secrets.echo")}
    assert labels["the caller's token is echoed"] == ""
    assert labels["the runtime's password is echoed"] == "EDITH 0.4.0"


def test_a_password_in_the_list_of_instances_is_found_without_another_cases_help(cli):
    with served(like="edith-0.4") as front:
        only = "http.secrets.echo[listInstances]"
        cli("check", front.url, "--owner", "acme/alice", "--only", only, suite=load_suite())
    labels = {finding.cause: finding.known for finding in findings(report(), "http.secrets.echo")}
    assert labels == {
        "the runtime's password is echoed": "EDITH 0.4.0",
        "the runtime's token is echoed": "EDITH 0.4.0",
    }


def test_the_list_of_a_release_is_made_only_from_a_real_target(cli, front, monkeypatch, tmp_path):
    monkeypatch.setitem(known_failures.RELEASES, "EDITH 0.4.0", tmp_path / "edith.json")
    known_failures.write_known(Path("edith.json"), KnownFailures())
    cli("check", suite=failing("getPool"))
    with pytest.raises(LabError, match="real target"):
        known.renew("EDITH 0.4.0", report())
    monkeypatch.setattr(known, "load_suite", failing)
    result = cli("check", front.url, suite=failing("getPool"))
    assert result.exit_code == 1, result.output
    known.renew("EDITH 0.4.0", report())
    assert entries("edith.json") == {KnownFailure("ids.unknown", "getPool", "a refusal")}


def test_rewriting_keeps_the_users_comments(tmp_path):
    kept, gone = (
        KnownFailure("a.b", "getPool", "the pool's # is wrong"),
        KnownFailure("c.d", "getPool", "it's odd"),
    )
    known_failures.write_known(file := tmp_path / "known.yaml", KnownFailures([kept, gone]))
    edited = file.read_text().replace("  a.b:", "  # OPS-1\n  a.b:").replace("odd\n", "odd  # OPS-2\n# end\n")
    file.write_text("\ufeff" + edited, "utf-8", newline="\r\n")
    known_failures.write_known(file, KnownFailures([kept]))
    text = file.read_text()
    assert text.startswith("# OPS-2\n") and "  # OPS-1\n  a.b:" in text and text.endswith("wrong'\n# end\n")
    assert set(known_failures.read_known(file).entries) == {kept}


@pytest.mark.parametrize("version", ["0.21.4", "0.22.2"])
@pytest.mark.parametrize("code", [-32603, -32000], ids=["socket", "stdio"])
def test_a_gateways_crash_is_known_in_its_own_release_over_either_transport(version, code):
    cause = f"a result or a refusal; got error {code}"
    made = samples.report(samples.check("native.no-crash", "failed", ["session.create"], cause=cause))
    made.target.components["Hermes"] = version
    known_failures.label_departures(made)
    assert made.checks[0].findings[0].known == f"Hermes {version}"


async def test_a_gateways_findings_name_the_release_that_it_says_it_is():
    async with serve(Mock(Settings(like="hermes-0.22.2"))) as server:
        made = await run_check(Options(url=f"ws{server.url[4:]}/api/ws", only=("rpc.notification",)))
    assert {finding.known for record in made.checks for finding in record.findings} == {"Hermes 0.22.2"}
