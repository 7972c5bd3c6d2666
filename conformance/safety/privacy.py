"""Keeps other people's data out of findings: of it, only the pointer, type and length remain."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import orjson

from ...contracts import Contracts
from ...reports import Redactor
from .fields import USERS_KEYS, dig, leaves
from .guard import Guard
from .operation_call import OperationRequest

_PROBLEM_FIELDS = ("type", "title", "status", "retryable")
_SHORTEST_WITHHELD = 8  # a shorter text would be found inside our own words
_OPEN = {"getControlPlaneCapabilities"}


def shape(value: Any) -> Any:
    """A value with each leaf replaced by its type and length, and so each map whose keys a user chose."""
    if isinstance(value, dict):
        return {
            key: f"<object of {len(child)}>"
            if key in USERS_KEYS and isinstance(child, dict)
            else shape(child)
            for key, child in value.items()
        }
    if isinstance(value, list):
        return [shape(child) for child in value]
    if isinstance(value, str):
        return f"<string of {len(value)}>"
    return None if value is None else "<boolean>" if isinstance(value, bool) else "<number>"


def excerpt(redactor: Redactor, value: Any, length: int, spell: Callable[[Any], str] = str) -> str:
    """Return the start of a value. Masking comes first, so that the cut leaves no half of a secret."""
    if not isinstance(value, dict | list) and len(text := spell(value)) <= length:
        return text  # masked with the rest of the report
    text = spell(redactor.value(value))
    return text if len(text) <= length else f"{text[:length]}…"


class Privacy:
    """Decides how much of a control plane's reply a finding may show."""

    def __init__(self, guard: Guard, contracts: Contracts) -> None:
        self.guard = guard
        self.contracts = contracts
        self._withheld: set[str] = set()

    def view(self, call: OperationRequest | None, status: int, document: Any) -> Any:
        """A reply's body as a finding may show it."""
        if call and call.operation.is_foreign and self.guard.embedded:
            return document
        if call is None or call.operation.is_foreign:
            return self._problem(document) if status >= 400 else shape(document)
        if call.operation.id in _OPEN:
            return document
        if status >= 400:
            return document if self._about_our_own(call) else self._problem(document)
        items = dig(document, "items")
        if isinstance(items, list) and call.operation.document != "providers":
            shown = [item if self._is_ours(item) else self.withhold(item) for item in items]
            return shape(document | {"items": None}) | {"items": shown}
        if self._is_ours(document):
            return document
        named = dig(document, "id")
        foreign = isinstance(named, str) and named in self.guard.foreign
        return (
            document if self._about_our_own(call, answered=True) and not foreign else self.withhold(document)
        )

    def withhold(self, value: Any) -> Any:
        """The shape of foreign data. Its texts are remembered, in case a check quotes one."""
        texts = (leaf for leaf in leaves(value) if isinstance(leaf, str))
        self._withheld.update(text for text in texts if len(text) >= _SHORTEST_WITHHELD)
        return shape(value)

    def scrub(self, text: str) -> str:
        """A check's own words, without the foreign texts that they quote."""
        quoted = [theirs for theirs in self._withheld if theirs in text] if text else []
        for theirs in sorted(quoted, key=len, reverse=True):
            if theirs not in self._vocabulary and self.guard.ledger.run_id not in theirs:
                text = text.replace(theirs, shape(theirs))
        return text

    @cached_property
    def _vocabulary(self) -> str:
        """Names and enum values are the contracts' words, whoever's object holds them."""
        return orjson.dumps(self.contracts.documents).decode()

    def _is_ours(self, document: Any) -> bool:
        return self.guard.ledger.owns(dig(document, "id"))

    def _about_our_own(self, call: OperationRequest, *, answered: bool = False) -> bool:
        """Whether a request can only have reached what the run made. An answered made-up id has not."""
        operation, ledger = call.operation, self.guard.ledger
        if operation.id in ("invokeHermesRpc", "streamSessionEvents") or operation.document == "providers":
            trust = self.guard.trust_in(call.ids["instanceId"])
            if trust.private or answered:  # a runtime of ours may still copy its operator's accounts
                return trust.double if operation.document == "providers" else trust.private
        ids = [id for name, id in call.ids.items() if name.endswith("Id") and name != "providerId"]
        if not ids:
            return operation.method != "GET" or not answered
        return ledger.owns(ids[-1]) or (not answered and self.guard.is_invented(ids[-1]))

    def _problem(self, document: Any) -> Any:
        """An error's title says what went wrong; its detail may quote what it is about."""
        if not isinstance(document, dict):
            return shape(document)
        return shape(document) | {field: document[field] for field in _PROBLEM_FIELDS if field in document}
