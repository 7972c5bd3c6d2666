"""Hosted connectors, on a host that has no connector service."""

from ...messages import RpcError
from ...rpc.answers import PLAIN_ANSWERS, PROFILE, SESSION, Answer, Lack, each, needs
from ...rpc.call import MethodCall

NO_OPERATION = Lack(4004, "no open operation has that op_id", {"reason": "UNKNOWN_OPERATION"})
NO_CONNECTORS = Lack(4031, "this host has no connector service", {"reason": "CONNECTORS_UNAVAILABLE"})
OF_ACCOUNT = "accounts accounts.remove accounts.rename catalog policy.get policy.set tools"


def _owner(call: MethodCall) -> None:
    """From 0.21.5 on, an `owner` names a session or the account in place of `session_id`."""
    schema = call.env.contracts.methods[call.method].params
    if "owner" in schema.properties:
        if not schema.is_valid(call.params):
            raise RpcError(4000, "the params do not fit the method", {"reason": "INVALID_PARAMS"})
        owner = call.params["owner"]
        if "session_id" not in owner:
            call.profile()
        elif owner["session_id"] not in call.gateway.sessions:
            raise RpcError(4001, "session not found", {"reason": "NOT_OWNER"})


OWNED = (needs(4000, "session_id"), SESSION, _owner)

PLAIN_ANSWERS.update(
    {
        "connectors.list": Answer({"available": False, "connectors": []}, *OWNED),
        "connectors.connect": Answer(NO_CONNECTORS, *OWNED),
        **each(
            "connection.respond connectors.operation.status connectors.operation.wake",
            Answer(NO_OPERATION, *OWNED),
        ),
        **{f"connectors.{name}": Answer(NO_CONNECTORS, PROFILE) for name in OF_ACCOUNT.split()},
    }
)
