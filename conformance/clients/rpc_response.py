"""A JSON-RPC response, with the assertions that checks make about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from ..engine.check import Blocked
from ..safety.fields import dig
from ..safety.track_rpc import created_by
from .response import BaseResponse

Frame = dict[str, Any]

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
CRASHES = (-32603, -32000)  # Hermes's codes for an exception in an inline and in a pooled handler
# Refusals that are about the state of the host, whatever was asked.
_NOT_READY = {5032: "the gateway cannot start an agent", 5035: "the gateway is shutting down"}


@dataclass(frozen=True)
class RpcResponse(BaseResponse):
    """A gateway's response to one call."""

    method: str
    params: Any
    frame: Frame
    view: Callable[[Any], Any]  # a value as a finding may show it

    @property
    def subject(self) -> str:
        return self.method

    @property
    def ok(self) -> bool:
        return "result" in self.frame and self.frame.get("error") is None

    @property
    def result(self) -> Any:
        return self.frame.get("result")

    @property
    def code(self) -> int | None:
        code = dig(self.frame, "error", "code")
        return code if isinstance(code, int) else None

    @property
    def crashed(self) -> bool:
        return self.code in CRASHES

    @property
    def summary(self) -> str:
        return "a result" if self.ok else f"error {self.code}"

    @property
    def exchange(self) -> dict[str, Any]:
        request = {"method": self.method, "params": self.params}
        return {"request": request, "response": self.view(self.frame)}

    @property
    def created(self) -> tuple[str, str] | None:
        """The id and ledger kind of what the call has created."""
        return created_by(self.method, self.params, self.result) if self.ok else None

    def names(self, key: str) -> bool:
        """Whether it is an error that mentions `key`."""
        return not self.ok and key in str(self.frame.get("error"))

    def get(self, *keys: str) -> Any:
        return dig(self.result, *keys)

    def __getitem__(self, key: str) -> Any:
        """Return a field that the check needs. The schema's invariant has reported one that is absent."""
        if (value := self.get(key)) is None:
            raise Blocked(f"the result of {self.method} has no {key}")
        return value

    def rows(self, key: str) -> list[Frame]:
        """The objects in a list of the result."""
        found = self.get(key)
        return [row for row in found if isinstance(row, dict)] if isinstance(found, list) else []

    def handled(self) -> Self:
        """Block the check if the call never got a proper hearing. Other checks report why."""
        if self.code == NO_SUCH_METHOD:
            raise Blocked("the gateway lacks a method that this needs")
        if self.code in _NOT_READY:
            raise Blocked(_NOT_READY[self.code])
        return self

    def expect_ok(self) -> Self:
        return self.handled().require(self.ok, "a result")

    def expect_refusal(self, what: str) -> Self:
        return self.handled().require(not self.ok, f"an error for {what}")

    def need(self) -> Self:
        """For set-up: a refusal blocks the check."""
        if not self.handled().ok:
            raise Blocked(f"{self.method} answered {self.summary}")
        return self
