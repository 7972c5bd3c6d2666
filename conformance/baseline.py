"""Lists of failures by check and subject: a user's known failures, and the known departures of releases."""

from collections.abc import Iterable
from pathlib import Path

import orjson

from ..contracts import InputError, read_document, write_atomically
from ..reports import Report
from .registry import Suite

VERSION = 1
# Both are made with --write-known-failures: from the mock's edith-0.4 personality, and from real Hermes.
DEPARTURES = Path(__file__).with_name("known_departures.json")
SEEN_IN_HERMES = Path(__file__).with_name("known_in_hermes.json")

Key = tuple[str, str]  # a check and a subject, which is empty for a check that has none


def read_failures(file: Path) -> set[Key]:
    document = read_document(file)
    if isinstance(document, dict):
        document = {str(key).strip().lower(): value for key, value in document.items()}
    if not isinstance(document, dict) or "version" not in document:
        raise InputError(f"{file}: not a known-failures file; write one with --write-known-failures")
    if str(document["version"]) != str(VERSION):
        raise InputError(f"{file}: format {document['version']!r}; this version reads {VERSION}")
    if unknown := document.keys() - {"version", "failures"}:
        raise InputError(f"{file}: unknown key {min(unknown)!r}; the list goes under `failures`")
    failures = document.get("failures") or {}
    if not isinstance(failures, dict) or not all(isinstance(v, list | None) for v in failures.values()):
        raise InputError(f"{file}: `failures` must map each check to a list of subjects")
    return {
        (str(check).strip().lower(), str(subject).strip())
        for check, subjects in failures.items()
        for subject in subjects or [""]
    }


def write_failures(file: Path, keys: Iterable[Key]) -> None:
    """Write JSON or, for any other suffix, YAML."""
    failures: dict[str, list[str]] = {}
    for check, subject in sorted(keys):
        failures.setdefault(check, []).append(subject)
    document = {"version": VERSION, "failures": failures}
    if file.suffix.lower() == ".json":
        write_atomically(file, orjson.dumps(document, option=orjson.OPT_INDENT_2) + b"\n")
    else:
        import yaml

        write_atomically(file, yaml.safe_dump(document, sort_keys=False))


def failures_of(report: Report) -> set[Key]:
    return {(check.id, finding.subject) for check in report.checks for finding in check.findings}


def spelled_as(keys: set[Key], report: Report) -> set[Key]:
    """The keys in the report's own letter case."""
    seen = {(check.id, subject) for check in report.checks for subject in check.subjects or [""]}
    spelling = {(check.lower(), subject.lower()): (check, subject) for check, subject in seen}
    return {spelling.get((check.lower(), subject.lower()), (check, subject)) for check, subject in keys}


def now_passing(keys: set[Key], report: Report, suite: Suite) -> set[Key]:
    """The entries that this run has shown to be cured, or whose check no longer exists."""
    statuses = {(c.id, subject): c.status for c in report.checks for subject in c.subjects or [""]}
    # A watch sees only the traffic of the checks that ran, so a part of a run cannot clear it.
    whole = not (report.shard or report.stopped or {"only", "skip"} & report.options.keys())
    unfinished = {check.id for check in report.checks if check.status not in ("passed", "failed")}

    def is_cured(id: str, subject: str) -> bool:
        check = suite.checks.get(id)
        if check is None:
            return True
        if (id, subject) in statuses:
            return statuses[id, subject] == "passed" and (whole or check.body is not None)
        return whole and check.body is not None and id in report.statuses and id not in unfinished

    return {key for key in keys if is_cured(*key)}


def accept(report: Report, keys: set[Key], suite: Suite) -> None:
    """Mark the listed findings, and the entries that now pass. The verdict stays as it is."""
    keys = spelled_as(keys, report)
    for check in report.checks:
        for finding in check.findings:
            finding.accepted = (check.id, finding.subject) in keys
    stale = sorted(now_passing(keys, report, suite))
    report.stale_failures = [f"{check}[{subject}]" if subject else check for check, subject in stale]


def label_departures(report: Report, suite: Suite) -> None:
    """Name the release in which each finding is already known."""
    known = spelled_as(read_failures(DEPARTURES) | read_failures(SEEN_IN_HERMES), report)
    for check in report.checks:
        for finding in check.findings:
            if (check.id, finding.subject) in known and check.id in suite.checks:
                native = finding.subject in report.coverage.methods or suite.checks[check.id].is_native
                finding.known = "Hermes 0.21.4" if native else "EDITH 0.4.0"
