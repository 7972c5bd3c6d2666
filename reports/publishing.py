"""Making a report fit for strangers: no secrets, and an alias for each word not known to be safe."""

import re
from collections.abc import Callable, Iterator
from ipaddress import ip_address
from typing import Any

import msgspec

from .model import Report
from .redaction import Redactor
from .repeat import short_repeat
from .text import digest
from .vocabulary import WORD, contract_words, is_known, words_of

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
_BEFORE_OWNER = r"""(?:owner|tenant|subject)(?:[-_]?id)?(?:\\?["']:\ ?\\?["']|=|:\ )"""
# An escape, an IPv6 or hardware address, or a word.
_PIECE = re.compile(
    r"(?P<escape>\\[nrt]|%[0-9a-f]{2})"
    r"|(?P<address>(?:[0-9a-f]{0,4}(?::|%3a)){2,8}(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{0,4})(?!\w))"
    rf"|{WORD.pattern}",
    re.IGNORECASE,
)
_NO_ADDRESS = re.compile(r":*|\d{0,2}:\d\d:\d{0,2}|::1")  # such as the time of day
_ALIAS = re.compile(r"(name|tenant|subject)-\d+")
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
    """Makes reports public, giving a host, an owner or an unknown word the same alias in each."""

    def __init__(self, keep_hosts: bool = False, keep_owners: bool = False) -> None:
        self._keep_hosts, self._keep_owners = keep_hosts, keep_owners
        self._aliases: dict[str, dict[str, str]] = {"host": {}, "tenant": {}, "subject": {}, "name": {}}

    def publish(self, report: Report) -> Report:
        redactor, owners = Redactor(), [owner.partition("/") for owner in report.target.owners]
        for tenant, _, subject in owners:
            self._learn_owner("tenant", tenant)
            self._learn_owner("subject", subject)
        with_outside_text(report, lambda value: self._learn(value, redactor))
        rename, hide = self._renamer(report), self._hider(report)

        def clean(text: str, field: str = "") -> str:
            if kind := _OWNER_FIELDS.get(field.lower()):
                text = self._aliases[kind].get(text.lower(), text)
            return hide(rename(text))

        public = with_outside_text(report, lambda value: _map_strings(redactor.value(value), clean))
        public.directory = ""
        if public.target.name != report.target.name:
            public.target.key = report.target.key or digest(report.target.name)
        for check in public.checks:
            for finding in check.findings:
                finding.repeat = finding.repeat and short_repeat(check.id, finding.subject)
        public.target.owners = [clean(owner) for owner in report.target.owners]
        public.public = report.public or not (self._keep_hosts or self._keep_owners)
        return public

    def _hider(self, report: Report) -> Callable[[str], str]:
        """Returns what replaces each word that is not known to be safe, since any word could be a host."""
        if self._keep_hosts or report.public:
            return lambda text: text
        named = [*report.coverage.operations, *report.coverage.methods]
        named += [text for check in report.checks for text in (check.id, check.title, *check.subjects)]
        if "://" not in report.target.name:  # the model or plugin that the user named
            named += [
                word for word in words_of(report.target.name) if not re.search(r"\.[a-z]|(\..*){3}", word)
            ]
        safe = words_of(" ".join([*named, *(report.target.owners if self._keep_owners else ())]))

        def hide(match: re.Match[str]) -> str:
            word = match[0].lower()
            if match["address"]:
                return word if _NO_ADDRESS.fullmatch(word) else self._alias("host", word, ".invalid")
            if (
                match["escape"]
                or word in safe
                or _ALIAS.fullmatch(word)
                or _is_public(word)
                or is_known(word)
            ):
                return match[0]
            return self._alias("name", word)

        return lambda text: _PIECE.sub(hide, text)

    def _renamer(self, report: Report) -> Callable[[str], str]:
        """Returns what replaces the hosts and owners that are known as such, home folders and callbacks."""
        hosts, people = self._aliases["host"], self._aliases["tenant"] | self._aliases["subject"]
        pairs = {
            f"{tenant}/{subject}": f"{self._aliases['tenant'].get(tenant, tenant)}/"
            + self._aliases["subject"].get(subject, subject)
            for tenant, _, subject in (owner.lower().partition("/") for owner in report.target.owners)
        }
        ids = {check.id.lower() for check in report.checks}
        ours = {id: id for id in ids if any(name in id for name in people)}
        aliases = people | pairs | hosts | ours | {"hermes-testkit": "hermes-testkit"}
        plain = {name for name in people if len(name) < 3 or name in contract_words()}

        def pattern(name: str) -> str:
            """A name that could be any word is replaced only where it must be the host or the owner."""
            text = re.escape(name)
            if name in hosts and "." not in name and name not in people:
                return rf"(?:(?<=//)|(?<=@)|(?<=host=)){text}|{text}(?=:\d)"
            return text

        names = "|".join(map(pattern, sorted(aliases.keys() - plain, key=len, reverse=True)))
        known = re.compile(rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}}))(?:{names})(?![^\W_])", re.IGNORECASE)
        as_owner = re.compile(rf"""({_BEFORE_OWNER})([^\s"'&,/\\]+)""", re.IGNORECASE)

        def owner(match: re.Match[str]) -> str:
            return match[1] + (people[name] if (name := match[2].lower()) in plain else match[2])

        def alias(match: re.Match[str]) -> str:
            name = match[0].lower()
            return match[0] if aliases.get(name) == name else aliases.get(name, "[alias]")

        return lambda text: as_owner.sub(
            owner, known.sub(alias, _HOME.sub("~", _CALLBACK.sub("[callback]", text)))
        )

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

    def _alias(self, kind: str, name: str, suffix: str = "") -> str:
        table = self._aliases[kind]
        return table.setdefault(name, f"{kind}-{len(table) + 1}{suffix}")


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


def _map_strings(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    if isinstance(value, list):
        return [_map_strings(item, change, field) for item in value]
    if isinstance(value, dict):
        return {change(name, ""): _map_strings(item, change, name) for name, item in value.items()}
    return change(value, field) if isinstance(value, str) else value
