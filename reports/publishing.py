"""Making a report fit for strangers: no secrets or home paths, and aliases for hosts and owners."""

import re
from collections.abc import Callable, Iterator
from ipaddress import ip_address
from typing import Any

import msgspec

from .model import Report
from .redaction import Redactor

_HOME = re.compile(
    r"""(?<![\w.])(?:/(?:home|Users)/[^/\s"']+|/root\b)|\b[A-Za-z]:[\\/]+Users[\\/]+[^\\/\s"']+"""
)
_CALLBACK = re.compile(r"""\bhttps?://[^\s"'<>]{1,300}?/callbacks/(?:\[redacted\]|[^\s"'<>]*)""")
_HOST = re.compile(
    r"""://(?:[^/\s@"']{1,300}@)?(\[[0-9a-f:.]+\]|[\w.-]*\w)"""
    r"|\bhost=([\w.-]*\w)"
    r"|(?<![\w.-])(\d{1,3}(?:\.\d{1,3}){3})(?![\w-]|\.\d)"
    r"|(?<![\w.-])([\w.-]{1,250}\.(?:svc|local|internal|corp|lan))(?![\w-]|\.\w)",
    re.IGNORECASE,
)
_PUBLIC = re.compile(
    r"(.*\.)?(localhost|invalid|example|example\.(com|org|net)|mock|githubusercontent\.com|nousresearch\.com)"
)
_OWNER_FIELDS = {
    "tenantid": "tenant",
    "x-edith-tenant": "tenant",
    "subjectid": "subject",
    "x-edith-subject": "subject",
}
_ALREADY_PUBLIC = re.compile(r"local|local-user|(tenant|subject)-\d+")


def with_outside_text(report: Report, change: Callable[[Any], Any]) -> Report:
    """A copy of the report, with `change` applied to each field that can hold a target's or a user's text."""

    def each(record: Any, *names: str) -> Any:
        return msgspec.structs.replace(record, **{name: change(getattr(record, name)) for name in names})

    report = each(report, "options", "stopped")
    report.target = each(report.target, "name", "url", "capabilities", "components", "notes")
    report.leftovers = [each(item, "id", "reason") for item in report.leftovers]
    report.checks = [each(check, "reason", "unlock", "evidence") for check in report.checks]
    for check in report.checks:
        texts = ("expected", "observed", "cause", "exchange", "repeat", "fix")
        check.findings = [each(finding, *texts) for finding in check.findings]
    return report


class Publisher:
    """One publisher gives a host or an owner the same alias in every report."""

    def __init__(self, keep_hosts: bool = False, keep_owners: bool = False) -> None:
        self._keep_hosts, self._keep_owners = keep_hosts, keep_owners
        self._aliases: dict[str, dict[str, str]] = {"host": {}, "tenant": {}, "subject": {}}

    def publish(self, report: Report) -> Report:
        redactor, owners = Redactor(), [owner.partition("/") for owner in report.target.owners]
        for tenant, _, subject in owners:
            self._learn_owner("tenant", tenant)
            self._learn_owner("subject", subject)
        with_outside_text(report, lambda value: self._learn(value, redactor))
        clean = self._cleaner(report.target.owners)
        public = with_outside_text(report, lambda value: _map_strings(redactor.value(value), clean))
        public.target.owners = [clean(owner) for owner in report.target.owners]
        return public

    def _cleaner(self, owners: list[str]) -> Callable[[str], str]:
        hosts, people = self._aliases["host"], self._aliases["tenant"] | self._aliases["subject"]
        pairs = {
            owner.lower(): "/".join(people.get(name, name) for name in owner.lower().split("/", 1))
            for owner in owners
        }
        aliases = people | pairs | hosts | {"hermes-testkit": "hermes-testkit"}

        def pattern(name: str) -> str:
            """A name that could be any word is replaced only where it must be the host or the owner."""
            text = re.escape(name)
            if name in hosts and "." not in name and name not in people:
                return rf"(?:(?<=//)|(?<=@)|(?<=host=)){text}|{text}(?=:\d)"
            return text if len(name) > 2 else rf'^{text}$|(?<=["=]){text}(?=["&]|$)'

        names = "|".join(map(pattern, sorted(aliases, key=len, reverse=True)))
        known = re.compile(rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}}))(?:{names})(?![^\W_])", re.IGNORECASE)

        def alias(match: re.Match[str]) -> str:
            name = match[0].lower()
            return match[0] if aliases.get(name) == name else aliases.get(name, "[alias]")

        return lambda text: known.sub(alias, _HOME.sub("~", _CALLBACK.sub("[callback]", text)))

    def _learn(self, value: Any, redactor: Redactor) -> Any:
        redactor.learn(value)
        for path, text in _strings(value):
            if path[-2:] == ("callback", "url") and "://" in text:
                redactor.add(text)
            if path and path[-1] in _OWNER_FIELDS:
                self._learn_owner(_OWNER_FIELDS[path[-1]], text)
            for match in _HOST.finditer(text) if "." in text or ":" in text or "=" in text else ():
                host = next(filter(None, match.groups())).lower()
                if self._keep_hosts:
                    self._aliases["host"][host] = host
                elif not _is_public(host):
                    self._alias("host", host, ".invalid")
        return value

    def _learn_owner(self, kind: str, name: str) -> None:
        if name.strip() and not self._keep_owners and not _ALREADY_PUBLIC.fullmatch(name):
            self._alias(kind, name.lower())

    def _alias(self, kind: str, name: str, suffix: str = "") -> None:
        table = self._aliases[kind]
        table.setdefault(name, f"{kind}-{len(table) + 1}{suffix}")


def _is_public(host: str) -> bool:
    """Only names that say nothing of a network count: which real ones are internal cannot be told."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return bool(_PUBLIC.fullmatch(host))
    return address.is_loopback or address.is_unspecified


def _strings(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, path)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield (), name
            yield from _strings(item, (*path[-1:], name.lower()))


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {change(name): _map_strings(item, change) for name, item in value.items()}
    return change(value) if isinstance(value, str) else value
