"""The guarded client for the operations of foreign contracts, which assumes nothing of EDITH."""

from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from ...contracts import Operation
from ...contracts.parameters import as_text, write_parameters
from ..safety.foreign_policy import admit_foreign
from ..safety.operation_call import OperationRequest
from .http import HttpClient
from .http_response import HttpResponse, SentRequest
from .target import Target, link_of
from .transport import SAFE_METHODS


@dataclass(frozen=True)
class ForeignRequest:
    """A request that has not been sent."""

    label: str  # what sets it apart from the operation's plainest request
    values: dict[str, Any] = field(default_factory=dict)  # by `Parameter.key`
    body: tuple[str, bytes] | None = None  # with its Content-Type
    is_valid: bool = True


class ForeignClient(HttpClient):
    """Calls foreign operations as the run's first principal."""

    @classmethod
    def of(cls, target: Target) -> Self:
        return cls(link_of(target), target.http.credential)

    async def send(self, operation: Operation, request: ForeignRequest) -> HttpResponse:
        """Send and judge a request. The contract's base path is used if the target's URL has no path."""
        state = self.state
        changes = operation.method not in SAFE_METHODS and operation.effect != "read"
        admit_foreign(state.guard, operation.id, operation.effect, changes=changes)
        path, headers = write_parameters(operation, request.values)
        root = state.options.url_for.get(operation.document) or self._base_url
        if operation.base_paths and not urlsplit(root).path:
            path = operation.base_paths[0] + path
        body = None
        if request.body:
            headers["Content-Type"], body = request.body
        in_path = [item.key for item in operation.parameters if item.location == "path"]
        ids = {name: as_text(request.values[name]) for name in in_path}
        call = OperationRequest(operation, ids, junk=not request.is_valid)
        sent = SentRequest(operation.method, path, headers, body, self.who)
        reply, stream = await self._send(root + path, sent, call, {}, state.options.timeout)
        if stream:
            stream.close()
        self._learn_secrets(reply.body, reply.json)
        state.coverage.operation(operation.id, succeeded=reply.status < 400)
        assert self._invariants
        self._invariants.response(reply, call)
        return reply
