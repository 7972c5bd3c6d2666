"""The refusals that several families share."""

from ..core.messages import Problem

__all__ = ["Problem", "not_found", "unavailable", "unsupported"]


def not_found(kind: str, id: object) -> Problem:
    return Problem(404, "Not found", f"{kind} {id} was not found")


def unavailable(detail: str, *, retryable: bool = True) -> Problem:
    """EDITH gives every failed outbound call this title, whoever was called."""
    return Problem(502, "Hermes runtime unavailable", detail, retryable=retryable)


def unsupported(feature: str, detail: str) -> Problem:
    """A valid request for something that EDITH documents as not supported."""
    return Problem(422, f"Unsupported {feature}", detail)
