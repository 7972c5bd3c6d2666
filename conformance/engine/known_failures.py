"""Lists of failures by check, subject and cause: a user's known failures, and those of real releases."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...contracts import InputError, read_document, write_atomically
from ...contracts.documents import read_text
from ...reports import Finding, Report
from ...reports.causes import cause_of
from .check import Suite

VERSION = 2
ANY_CAUSE = "*"  # what an entry of version 1 stands for
# `python -m lab.known` makes each list from reports of the real release. The target's own release names a
# finding, or else the first that has it, since a control plane passes on the faults of the Hermes behind it.
RELEASES = {
    "Hermes 0.21.4": Path(__file__).with_name("known_in_hermes.json"),
    "Hermes 0.22.2": Path(__file__).with_name("known_in_hermes_0_22_2.json"),
    "EDITH 0.4.0": Path(__file__).with_name("known_departures.json"),
}
# The same for `verify`, whose checks are not those of `check`.
DEPLOYMENTS = {"EDITH 0.4.0": Path(__file__).with_name("known_in_edith_deployments.json")}


class KnownFailure(NamedTuple):
    """One entry of a list."""

    check: str
    subject: str  # empty for a check that has none
    cause: str = ANY_CAUSE


class KnownFailures:
    """A set of entries, which match in any letter case and spacing."""

    def __init__(self, entries: Iterable[KnownFailure] = ()) -> None:
        self._entries = {_folded(entry): entry for entry in entries}
        self._subjects = {key[:2] for key in self._entries}

    @property
    def entries(self) -> set[KnownFailure]:
        return set(self._entries.values())

    def covers(self, check: str, finding: Finding) -> bool:
        causes = (cause_of(finding), ANY_CAUSE)
        return any(_folded(KnownFailure(check, finding.subject, cause)) in self._entries for cause in causes)

    def lists(self, check: str, subject: str) -> bool:
        """Return whether the subject is listed for the check, with whatever cause."""
        return _folded(KnownFailure(check, subject))[:2] in self._subjects


def _folded(entry: KnownFailure) -> KnownFailure:
    return KnownFailure(*(" ".join(part.lower().split()) for part in entry))


def read_known(file: Path) -> KnownFailures:
    """Read a list of version 1 or 2."""
    document = read_document(file)
    if isinstance(document, dict):
        document = {str(key).strip().lower(): value for key, value in document.items()}
    if not isinstance(document, dict) or "version" not in document:
        raise InputError(f"{file}: not a known-failures file; write one with --write-known-failures")
    if str(document["version"]) not in ("1", str(VERSION)):
        raise InputError(f"{file}: format {document['version']!r}; this version reads 1 and {VERSION}")
    if unknown := document.keys() - {"version", "failures"}:
        raise InputError(f"{file}: unknown key {min(unknown)!r}; the list goes under `failures`")
    failures = document.get("failures") or {}
    if not isinstance(failures, dict):
        raise InputError(f"{file}: `failures` must map each check to its subjects")
    return KnownFailures(
        KnownFailure(str(check).strip().lower(), str(subject).strip(), str(cause).strip())
        for check, subjects in failures.items()
        for subject, causes in _causes_by_subject(subjects, f"{file}: {check}").items()
        for cause in causes
    )


def _causes_by_subject(subjects: Any, place: str) -> dict[Any, list[Any]]:
    if isinstance(subjects, list | None) and _are_texts(listed := subjects or [""]):
        return {subject: [ANY_CAUSE] for subject in listed}
    if isinstance(subjects, dict) and all(map(_are_texts, subjects.values())):
        return subjects
    raise InputError(
        f"{place} must have a list of subjects, or map each subject to a list of causes; "
        "put a cause that has a colon in quotes"
    )


def _are_texts(items: Any) -> bool:
    return isinstance(items, list) and not any(isinstance(item, dict | list) for item in items)


def write_known(file: Path, known: KnownFailures) -> None:
    """Write JSON or, for any other suffix, YAML."""
    failures: dict[str, dict[str, list[str]]] = {}
    for check, subject, cause in sorted(known.entries):
        failures.setdefault(check, {}).setdefault(subject, []).append(cause)
    document = {"version": VERSION, "failures": failures}
    if file.suffix.lower() == ".json":
        write_atomically(file, orjson.dumps(document, option=orjson.OPT_INDENT_2) + b"\n")
    else:
        import yaml

        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)
        write_atomically(file, _with_comments(text, read_text(file)) if file.exists() else text)


def _with_comments(new: str, old: str) -> str:
    """Put each comment of the old YAML above the line that it was about, or first if that line is gone."""
    import yaml

    scalars = (token.end_mark for token in yaml.scan(old) if isinstance(token, yaml.ScalarToken))
    ends = {mark.line: mark.column for mark in scalars}
    about: dict[str, list[str]] = {}
    waiting: list[str] = []
    for number, line in enumerate(old.splitlines()):
        start = line.find("#", ends.get(number, 0))
        waiting += [line[start:]] if start >= 0 else []
        if content := (line[:start] if start >= 0 else line).strip():
            about.setdefault(content, []).extend(waiting)
            waiting = []
    lines = []
    for line in new.splitlines():
        indent = line[: len(line) - len(line.lstrip())]
        lines += [*(indent + comment for comment in about.pop(line.strip(), ())), line]
    return "\n".join([*(comment for rest in about.values() for comment in rest), *lines, *waiting, ""])


def entries_of(report: Report) -> set[KnownFailure]:
    """Return an entry for each finding."""
    return {
        KnownFailure(check.id, finding.subject, cause_of(finding))
        for check in report.checks
        for finding in check.findings
    }


def why_not_whole(report: Report) -> str:
    """Return why a run's failures are no basis for a list, or nothing if they are."""
    if report.stopped:
        return "the run ended early"
    return "a check ended in error" if report.ids("error") else ""


def _spelled_as(known: KnownFailures, report: Report) -> set[KnownFailure]:
    """Return the entries with their subjects in the report's own letter case."""
    spelling = {subject.lower(): subject for check in report.checks for subject in check.subjects}
    return {
        entry._replace(subject=spelling.get(entry.subject.lower(), entry.subject)) for entry in known.entries
    }


def _now_passing(entries: set[KnownFailure], report: Report, suite: Suite) -> set[KnownFailure]:
    """Return the entries that this run has shown to be cured, or whose check no longer exists.

    Only a pass cures: a check that stops at one cause says nothing of the subject's other causes.
    """
    statuses = {(c.id, subject): c.status for c in report.checks for subject in c.subjects or [""]}
    # An invariant sees only the traffic of the checks that ran, so a part of a run cannot clear it.
    whole = not (report.shard or why_not_whole(report) or {"only", "skip"} & report.options.keys())
    ran = report.statuses.keys() - {c.id for c in report.checks if c.status not in ("passed", "failed")}

    def is_cured(id: str, subject: str) -> bool:
        check = suite.checks.get(id)
        if check is None:
            return True
        if (id, subject) in statuses:
            return statuses[id, subject] == "passed" and (whole or check.body is not None)
        return whole and check.body is not None and id in ran

    return {entry for entry in entries if is_cured(entry.check, entry.subject)}


def mark_accepted(report: Report, known: KnownFailures, suite: Suite) -> None:
    """Mark the listed findings, and the entries that now pass. The verdict stays as it is."""
    for check in report.checks:
        for finding in check.findings:
            finding.accepted = known.covers(check.id, finding)
    stale = sorted({entry[:2] for entry in _now_passing(_spelled_as(known, report), report, suite)})
    report.stale_failures = [f"{check}[{subject}]" if subject else check for check, subject in stale]


def renewed(known: KnownFailures, report: Report, suite: Suite) -> KnownFailures:
    """Return the list with a run's failures added and what it cured removed. After a broken run, as it was.

    An entry for any cause gives way to the causes that the run saw.
    """
    if why_not_whole(report):
        return known
    entries, seen = _spelled_as(known, report), entries_of(report)
    entries -= _now_passing(entries, report, suite) | {
        KnownFailure(check, subject) for check, subject, _ in seen
    }
    return KnownFailures([*entries, *seen])


def save(file: Path, known: KnownFailures, report: Report) -> str:
    """Write the list if the run was whole. Return a line that says what was done."""
    if reason := why_not_whole(report):
        return f"Known failures: {file} was not written, since {reason}"
    write_known(file, known)
    return f"Known failures: {len(known.entries)} written to {file}"


def label_departures(report: Report) -> None:
    """Give each finding its cause as the lists spell it, and name the release in which that was seen."""
    lists = DEPLOYMENTS if report.runner == "verify" else RELEASES
    own = f"Hermes {report.target.components.get('Hermes')}"
    releases = {name: read_known(lists[name]) for name in sorted(lists, key=lambda name: name != own)}
    for check in report.checks:
        for finding in check.findings:
            finding.cause = cause_of(finding)
            names = (name for name, known in releases.items() if known.covers(check.id, finding))
            finding.known = next(names, "")
