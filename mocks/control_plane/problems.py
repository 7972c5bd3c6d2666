"""Refusals, raised by any step of a request and sent as application/problem+json."""

from typing import Any


class Problem(Exception):
    def __init__(
        self, status: int, title: str, detail: str = "", *, retryable: bool = False, **extra: Any
    ) -> None:
        super().__init__(f"{title}: {detail}" if detail else title)
        self.status = status
        self.title = title
        self.detail = detail or title
        self.body: dict[str, Any] = {
            "type": "about:blank",
            "title": title,
            "status": status,
            "detail": self.detail,
            "retryable": retryable,
            **extra,
        }


def not_found(kind: str, id: object) -> Problem:
    return Problem(404, "Not found", f"{kind} {id} was not found")


def unsupported(feature: str, detail: str) -> Problem:
    """A valid request for something that EDITH documents as not supported."""
    return Problem(422, f"Unsupported {feature}", detail)
