"""The refusals that several families share."""

from ..messages import Problem

__all__ = ["Problem", "not_found", "unsupported"]


def not_found(kind: str, id: object) -> Problem:
    return Problem(404, "Not found", f"{kind} {id} was not found")


def unsupported(feature: str, detail: str) -> Problem:
    """A valid request for something that EDITH documents as not supported."""
    return Problem(422, f"Unsupported {feature}", detail)
