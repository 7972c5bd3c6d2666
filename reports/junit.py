"""A report as JUnit XML, which has a failure or an error exactly if the exit code is not 0."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from .exit_code import fails_the_run
from .model import WORST_LAST, CheckResult, Report
from .outline import some
from .text import printable


class _Case(NamedTuple):
    name: str
    element: str = ""  # failure, error or skipped; none for a pass
    message: str = ""
    type: str = ""
    text: str = ""
    seconds: float = 0


def render_junit(report: Report) -> str:
    """Return a report as JUnit XML."""
    cases = list(_cases(report))
    counts = Counter(case.element for case in cases)
    sums = {
        "tests": len(cases),
        "failures": counts["failure"],
        "errors": counts["error"],
        "time": f"{report.seconds:.3f}",
    }
    root = ElementTree.Element("testsuites", {name: str(value) for name, value in sums.items()})
    suite = _add(
        root,
        "testsuite",
        name=f"hermes-testkit {report.runner}",
        skipped=counts["skipped"],
        timestamp=report.started_at,
        **sums,
    )
    properties = _add(suite, "properties")
    facts = {
        "verdict": report.verdict,
        "target": report.target.name,
        "seed": report.seed,
        "version": report.tool_version,
    }
    for name, value in facts.items():
        _add(properties, "property", name=name, value=value)
    for case in cases:
        classname = f"{report.runner}.{case.name.partition('.')[0]}"
        node = _add(suite, "testcase", classname=classname, name=case.name, time=f"{case.seconds:.3f}")
        if case.element:
            kind = {"type": case.type} if case.element == "failure" else {}
            _add(node, case.element, message=case.message, **kind).text = printable(case.text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _cases(report: Report) -> Iterator[_Case]:
    """One case for each check, named by its id alone, so that a CI system can follow it from run to run."""
    records: dict[str, list[CheckResult]] = defaultdict(list)
    for check in report.checks:
        records[check.id].append(check)
    for its in records.values():
        worst = max(its, key=lambda check: (fails_the_run(check, report), WORST_LAST.index(check.status)))
        text = "\n\n".join(filter(None, map(_details, reversed(its))))
        yield _case(worst, fails_the_run(worst, report))._replace(text=text, seconds=worst.seconds)
    if report.stale_failures:
        message = "These now pass, or are no checks: remove them from the known-failures file."
        yield _Case("run.known-failures", "failure", message, "stale", "\n".join(report.stale_failures))
    if report.command_code:
        yield _Case("run.command", "failure", f"The command exited with {report.command_code}.", "command")
    if report.covers_too_little:
        yield _Case("run.coverage", "failure", "The coverage is below --fail-under.", "coverage")
    if report.stopped:
        yield _Case("run.whole", "error", f"The run ended early: {report.stopped}")


def _case(check: CheckResult, fatal: bool) -> _Case:
    title = check.title or check.id
    if check.status == "passed":
        return _Case(check.id)
    if check.status != "failed":
        unlock = f" (needs {check.unlock})" if check.unlock else ""
        return _Case(check.id, "error" if fatal else "skipped", f"{check.status}: {check.reason}{unlock}")
    if fatal:
        return _Case(check.id, "failure", title, check.level)
    accepted = all(finding.accepted for finding in check.findings)
    why = "should" if check.level != "must" else "accepted" if accepted else "the target's fault"
    return _Case(check.id, "skipped", f"failed ({why}): {title}")


def _add(parent: ElementTree.Element, tag: str, /, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(
        parent, tag, {name: printable(str(value)) for name, value in attributes.items()}
    )


def _details(check: CheckResult) -> str:
    if not check.findings:
        return f"{check.status}: {some(check.subjects, 20)}" if check.subjects else ""
    fields = ("subject", "expected", "observed", "cause", "known", "accepted", "fix", "repeat")
    return "\n\n".join(
        "\n".join(f"{name}: {getattr(finding, name)}" for name in fields if getattr(finding, name))
        for finding in sorted(check.findings, key=lambda finding: finding.accepted)
    )
