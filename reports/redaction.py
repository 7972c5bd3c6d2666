"""Masking secrets: by the name of their field, by their place in a URL or header, and by value."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
MIN_SECRET_LENGTH = 6  # a shorter value is masked only where it stands as a whole word

_SECRET_NAME = re.compile(
    r"(token|password|passwd|passphrase|secret|api[-_]?key|private[-_]?key|ticket|cookie|signature"
    r"|authorization|user_?code|device_?code)$",
    re.IGNORECASE,
)
_PLACEHOLDER = "string"  # what generic mocks put in every field
_SECRET_MAPS = {"environment", "env"}  # every value in these may be a credential
_IN_TEXT = re.compile(
    r"""([?&](?:\w*token|ticket|password|api_?key)=)[^&\s"'#]+"""
    r"""|(://[^/\s:@"']*:)[^/\s"']+(?=@)"""
    r"""|(\bpassword=)[^&\s"']+"""
    r"""|(\bBearer\ )(?=[\w.~+/=-]*[\d_.-][\w])[\w.~+/=-]{8,}"""
    r"""|(/callbacks/)[\w-]{8,}""",
    re.IGNORECASE,
)


class Redactor:
    """Masks secrets in text and in JSON values."""

    def __init__(self, secrets: Iterable[str | None] = ()) -> None:
        self._forms: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        self.add(*secrets)

    def add(self, *secrets: str | None) -> None:
        """Mask these values wherever they appear: plain, URL-encoded or JSON-escaped."""
        for secret in filter(None, secrets):
            if secret not in self._forms:
                encoded = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
                lowered = {re.sub("%..", lambda match: match[0].lower(), form) for form in encoded}
                self._forms |= {secret, json.dumps(secret)[1:-1], *encoded, *lowered}
                self._pattern = None

    def learn(self, value: Any) -> None:
        """Remember the values of secret fields in a message, to mask them elsewhere too."""
        if isinstance(value, list):
            for item in value:
                self.learn(item)
        elif isinstance(value, dict):
            for name, item in value.items():
                if not isinstance(item, str):
                    self.learn(item)
                elif len(item) >= MIN_SECRET_LENGTH and item != _PLACEHOLDER and _SECRET_NAME.search(name):
                    self.add(item.removeprefix("Bearer "))

    def text(self, text: str) -> str:
        if self._forms:
            self._pattern = self._pattern or re.compile(
                "|".join(
                    re.escape(form)
                    if len(form) >= MIN_SECRET_LENGTH
                    else rf"(?<![\w.-]){re.escape(form)}(?![\w-])"
                    for form in sorted(self._forms, key=len, reverse=True)
                )
            )
            text = self._pattern.sub(MASK, text)
        return _IN_TEXT.sub(lambda match: next(filter(None, match.groups())) + MASK, text)

    def value(self, value: Any, secret: bool = False) -> Any:
        """A masked copy of any JSON value."""
        if isinstance(value, str):
            return MASK if secret and value else self.text(value)
        if isinstance(value, list | tuple):
            return [self.value(item, secret) for item in value]
        if isinstance(value, dict):
            return {
                self.text(str(name)): self.value(item, secret or _holds_secrets(str(name), item))
                for name, item in value.items()
            }
        return self.value(value.decode(errors="replace"), secret) if isinstance(value, bytes) else value


def _holds_secrets(name: str, value: Any) -> bool:
    return name in _SECRET_MAPS if isinstance(value, dict) else bool(_SECRET_NAME.search(name))
