"""A report as JUnit XML. Whatever did not run is skipped, never passed."""

from collections import Counter
from xml.etree import ElementTree

from .model import CheckResult, Report
from .outline import some
from .text import printable

_ELEMENTS = {
    "failed": "failure",
    "error": "error",
    "unsupported": "skipped",
    "blocked": "skipped",
    "excluded": "skipped",
}


def render_junit(report: Report) -> str:
    counts = Counter(_ELEMENTS.get(check.status) for check in report.checks)
    sums = {
        "tests": len(report.checks),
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
    records = Counter(check.id for check in report.checks)
    for check in report.checks:
        name = (
            check.id if records[check.id] == 1 else f"{check.id} [{some(check.subjects, 2) or check.status}]"
        )
        case = _add(suite, "testcase", classname=f"{report.runner}.{check.id.partition('.')[0]}", name=name)
        if check.status == "failed":
            _add(case, "failure", message=check.title or check.id, type=check.level).text = printable(
                _findings(check)
            )
        elif check.status != "passed":
            unlock = f" (needs {check.unlock})" if check.unlock else ""
            _add(case, _ELEMENTS[check.status], message=f"{check.status}: {check.reason}{unlock}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add(parent: ElementTree.Element, tag: str, /, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(
        parent, tag, {name: printable(str(value)) for name, value in attributes.items()}
    )


def _findings(check: CheckResult) -> str:
    fields = ("subject", "expected", "observed", "fix", "repeat")
    return "\n\n".join(
        "\n".join(f"{name}: {getattr(finding, name)}" for name in fields if getattr(finding, name))
        for finding in check.findings
    )
