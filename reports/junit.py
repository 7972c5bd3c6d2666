"""A report as JUnit XML, which has a failure or an error exactly if the exit code is not 0."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from .exit_code import fails_the_run
from .model import CheckResult, Report
from .outline import some
from .text import printable


class _Case(NamedTuple):
    name: str
    element: str = ""  # failure, error or skipped; none for a pass
    message: str = ""
    type: str = ""
    text: str = ""


def render_junit(report: Report) -> str:
    """Return a report as JUnit XML."""
    cases = list(_cases(report))
    counts = Counter(case.element for case in cases)
    sums = {
        "tests": len(cases),
        "failures": counts["failure"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
    }
    root = ElementTree.Element("testsuites", {name: str(count) for name, count in sums.items()})
    suite = _add(
        root,
        "testsuite",
        name=f"hermes-testkit {report.runner}",
        time=report.seconds,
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
        family = case.name.partition(".")[0]
        node = _add(suite, "testcase", classname=f"{report.runner}.{family}", name=case.name)
        if case.element:
            kind = {"type": case.type} if case.element == "failure" else {}
            _add(node, case.element, message=case.message, **kind).text = printable(case.text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _cases(report: Report) -> Iterator[_Case]:
    records = Counter(check.id for check in report.checks)
    for check in report.checks:
        name = (
            check.id if records[check.id] == 1 else f"{check.id} [{some(check.subjects, 2) or check.status}]"
        )
        fatal, title = fails_the_run(check, report), check.title or check.id
        if check.status == "passed":
            yield _Case(name)
        elif check.status != "failed":
            unlock = f" (needs {check.unlock})" if check.unlock else ""
            yield _Case(name, "error" if fatal else "skipped", f"{check.status}: {check.reason}{unlock}")
        elif fatal:
            yield _Case(name, "failure", title, check.level, _findings(check))
        else:
            why = "accepted" if check.level == "must" else "should"
            yield _Case(name, "skipped", f"failed ({why}): {title}", text=_findings(check))
    for entry in report.stale_failures:
        message = "It now passes, or is no check: remove it from the known-failures file."
        yield _Case(f"run.known-failures [{entry}]", "failure", message, "stale")
    if report.stopped:
        yield _Case("run.whole", "error", f"The run ended early: {report.stopped}")


def _add(parent: ElementTree.Element, tag: str, /, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(
        parent, tag, {name: printable(str(value)) for name, value in attributes.items()}
    )


def _findings(check: CheckResult) -> str:
    fields = ("subject", "expected", "observed", "cause", "known", "accepted", "fix", "repeat")
    return "\n\n".join(
        "\n".join(f"{name}: {getattr(finding, name)}" for name in fields if getattr(finding, name))
        for finding in sorted(check.findings, key=lambda finding: finding.accepted)
    )
