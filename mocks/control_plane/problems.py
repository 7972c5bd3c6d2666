"""The refusals that several families share."""

from ..core.messages import Problem

__all__ = ["Problem", "internal_error", "not_found", "unavailable", "unsupported"]


def not_found(kind: str, id: object) -> Problem:
    """Return the 404 for an id."""
    return Problem(404, "Not found", f"{kind} {id} was not found")


def unavailable(detail: str, *, retryable: bool = True) -> Problem:
    """Return the 502 that EDITH gives for every failed outbound call, whoever was called."""
    return Problem(502, "Hermes runtime unavailable", detail, retryable=retryable)


def unsupported(feature: str, detail: str) -> Problem:
    """Return the 422 for a valid request that EDITH documents as not supported."""
    return Problem(422, f"Unsupported {feature}", detail)


def internal_error() -> Problem:
    """Return the 500 that EDITH gives for an exception; departures and defects raise it."""
    return Problem(500, "Internal server error", "The operation failed unexpectedly")
