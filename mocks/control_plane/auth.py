"""Who is calling: the local user, the holder of a static token, or the subject of a JWT."""

from ..core.messages import Problem, Request
from ..core.registry import rule
from ..core.tokens import is_one_of
from .core import ControlPlane
from .stores import Principal

LOCAL = Principal("local", "local-user")


@rule
def unauthorized(plane: ControlPlane, detail: str) -> Problem:
    """Return the 401 for a missing or refused token."""
    return Problem(401, "Unauthorized", detail, headers={"www-authenticate": "Bearer"})


@rule
def authenticate(plane: ControlPlane, request: Request) -> Principal:
    """Return the caller, or raise a 401."""
    if plane.authentication == "none":
        tenant, subject = request.headers.get("x-edith-tenant"), request.headers.get("x-edith-subject")
        return Principal(tenant or LOCAL.tenant, subject or LOCAL.subject) if tenant or subject else LOCAL
    token = request.bearer
    if not token or not request.headers["authorization"].startswith("Bearer "):  # as EDITH spells it
        raise unauthorized(plane, "Send the header Authorization: Bearer TOKEN")
    if plane.issuer:
        try:
            return plane.issuer.principal(token)
        except ValueError as error:
            raise unauthorized(plane, f"The token is not valid: {error}") from None
    for known, pair in plane.env.settings.tokens.items():
        if is_one_of(token, [known]):
            return Principal(*pair)
    raise unauthorized(plane, "The bearer token is not known")
