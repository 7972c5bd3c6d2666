"""What the handler of a dashboard route is given, and how it refuses."""

from dataclasses import dataclass
from typing import Any, TypeVar

from ...core.messages import Problem, Request, Response
from ..home.profile import Profile
from ..live.state import GatewayState
from ..transports.local import LocalConnection

T = TypeVar("T")


class DashboardError(Problem):
    """A refusal in the dashboard's own form, `{"detail": …}`, where the control plane sends problem+json."""

    def __init__(self, status: int, detail: Any, **extra: Any) -> None:
        super().__init__(status, str(detail))
        self.extra = {"detail": detail} | extra

    def response(self) -> Response:
        return Response(self.status, self.extra, headers=self.headers)


@dataclass
class DashboardCall:
    """One request that was let in."""

    gateway: GatewayState
    request: Request
    path: dict[str, str]

    def profile(self, name: str | None = None) -> Profile:
        """Return the profile of this name, or else the one that the query names, or else the default."""
        name = name or self.request.query.get("profile")
        if profile := self.gateway.home.find(name):
            return profile
        raise DashboardError(404, f"There is no profile {name!r}")

    def query(self, kind: type[T]) -> T:
        """Return the query as a dataclass, or refuse with 422."""
        return _converted(self.request.query, kind, "query")

    def body(self, kind: type[T]) -> T:
        """Return the JSON body as a dataclass, or refuse with 422."""
        try:
            sent = self.request.json()
        except Problem as problem:
            raise invalid("body", problem.detail) from None
        return _converted(sent, kind, "body")

    async def rpc(self, method: str, **params: Any) -> Any:
        """Call a gateway method, so that both sides show one state."""
        reply = await LocalConnection(self.gateway).request(method, params)
        if "error" in reply:
            raise DashboardError(400, reply["error"]["message"])
        return reply["result"]


def _converted(sent: Any, kind: type[T], place: str) -> T:
    import msgspec  # not at start-up, which it would slow

    try:
        return msgspec.convert(sent, kind, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(place, str(error)) from None


def invalid(place: str, message: str) -> DashboardError:
    """Return the 422 for a query or a body."""
    return DashboardError(422, [{"type": "value_error", "loc": [place], "msg": message, "input": None}])
