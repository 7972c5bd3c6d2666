"""A host that has what a fresh one lacks, so that every method can be seen to succeed."""

from typing import Any

from ..core.generated import generated_result
from ..core.registry import Handler, variant
from ..gateway.messages import Json
from ..gateway.methods.foreign import foreign_conversations
from ..gateway.rpc.answers import SESSION, Lack, host_lacks
from ..gateway.rpc.call import MethodCall

MESSAGES = [
    {"role": "user", "content": "Rename utils.py to text.py."},
    {"role": "assistant", "content": "Renamed it, and updated three imports."},
]
ROW = {
    "id": "5f0c1d2e",
    "source": "codex",
    "label": "Codex",
    "title": "Rename a module",
    "mtime": 1_767_225_600,
}


@variant("equipped-host", of=host_lacks)
def has_everything(_inner: Handler, call: MethodCall, _lack: Lack) -> Any:
    """Every process, pet or connector that a call names is there, with generated details."""
    method = call.env.contracts.methods[call.method]
    if method.needs_session:
        SESSION(call)
    return generated_result(call.env, method)


@variant("equipped-host", of=foreign_conversations, also=True)
def has_a_conversation(_inner: Handler, _call: MethodCall) -> list[tuple[Json, list[Json]]]:
    return [(ROW, MESSAGES)]
