"""What HTTP, JSON-RPC and model responses have in common: the assertions that checks make about them."""

from abc import ABC, abstractmethod
from typing import Any, Self

from ...contracts import parse_json
from ..engine.check import Failed


class BaseResponse(ABC):
    """One answer of a target. Each failure that is made from it carries the exchange."""

    @property
    @abstractmethod
    def ok(self) -> bool: ...

    @property
    @abstractmethod
    def summary(self) -> str:
        """The outcome in a few words that a finding may show."""

    @property
    @abstractmethod
    def exchange(self) -> dict[str, Any]:
        """The request and the response as a finding may show them."""

    @property
    def subject(self) -> str | None:
        """The operation or method that was called."""
        return None

    def failure(self, expected: str, observed: str | None = None, **more: Any) -> Failed:
        """Return a failure to raise. `more` are keywords of `Failed`."""
        more.setdefault("subject", self.subject)
        return Failed(expected, observed or self.summary, exchange=self.exchange, **more)

    def require(self, condition: object, expected: str, observed: str | None = None, **more: Any) -> Self:
        """Fail the check unless the condition holds."""
        if not condition:
            raise self.failure(expected, observed, **more)
        return self


def json_or(text: str | bytes, otherwise: Any = None) -> Any:
    """Return the parsed text, or `otherwise` if it is not JSON."""
    try:
        return parse_json(text)
    except ValueError:
        return otherwise
