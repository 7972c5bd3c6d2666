"""Small reports for the tests of this folder."""

from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.contracts import pinned
from hermes_testkit.reports import CheckResult, Coverage, Finding, Report, TargetInfo, verdict_of

HOSTILE = "<script>window.hit=1</script><img src=x onerror=window.hit=1>]]> "
HOSTILE += "\x00\x1b[31m\u202e `@me` [a](http://localhost) |\n# h"


def check(id, status="passed", subjects=(), text="seen", level="must", **more):
    findings = (
        [Finding(subject, "wanted", text, **more) for subject in subjects or [""]]
        if status == "failed"
        else []
    )
    reason = "" if status in ("passed", "failed") else text
    return CheckResult(id, level, status, list(subjects), f"Title of {id}", reason=reason, findings=findings)


def report(*checks, name="target", environment="control-plane", day=1, reached=(), owners=(), **more):
    return Report(
        verdict=verdict_of(checks),
        runner="check",
        tool_version="1",
        started_at=f"2027-01-{day:02}T00:00:00+00:00",
        target=TargetInfo(name, environment=environment, owners=list(owners)),
        checks=list(checks),
        coverage=Coverage.of(pinned(), dict.fromkeys(reached, "succeeded")),
        **more,
    )


def hostile():
    failed = check(
        "a.bad", "failed", ["getPool"], HOSTILE, exchange={HOSTILE: [HOSTILE]}, repeat=HOSTILE, cause=HOSTILE
    )
    made = report(
        failed, check("b.gap", "blocked", text=HOSTILE), check("c.good"), name=HOSTILE, reached=["getPool"]
    )
    made.target.components, made.target.notes, failed.title = {HOSTILE: HOSTILE}, [HOSTILE], HOSTILE
    return made


def run(*args):
    return CliRunner().invoke(main, ["report", *map(str, args)])
