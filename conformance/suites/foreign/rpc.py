"""The checks of a foreign OpenRPC catalog."""

from collections.abc import Iterator
from typing import Any

from ....contracts import Contracts, InputError, Method, sample
from ...clients.foreign_rpc import call_foreign
from ...clients.rpc_response import INVALID_PARAMS, INVALID_REQUEST, NO_SUCH_METHOD
from ...clients.target import Target
from ...engine.check import Blocked, Unsupported, check

_CATALOG = "gateway catalog"


def _every_method(contracts: Contracts) -> list[str]:
    return list(contracts.methods)


def _structures(target: Target, name: str) -> Iterator[Any]:
    """Yield valid params in each structure that the method takes."""
    method: Method = target.contracts.methods[name]
    if not method.has_result:
        raise Unsupported("it is a notification, which nothing answers")
    try:
        params = sample(method.params, direction="request")
        if method.takes_names:
            yield params
        if method.positions is not None:
            every = sample(method.params.part(method.params.json | {"required": [*method.positions]}))
            yield [(every | params)[name] for name in method.positions]
    except InputError as error:
        raise Unsupported(str(error)) from None


@check("native.method.exists", source=_CATALOG, each=_every_method, applies_to="gateway")
async def method_exists(target: Target, name: str) -> None:
    """Every method of the catalog is served."""
    answer = await call_foreign(target, name, next(_structures(target, name)))
    if answer.code == NO_SUCH_METHOD:
        raise answer.failure("the method to be served", "-32601: no such method", cause="missing method")


@check("native.method.succeeds", source=_CATALOG, each=_every_method, applies_to="gateway")
async def method_succeeds(target: Target, name: str) -> None:
    """Every method gives a result for valid params, by name and by position as it declares."""
    for params in _structures(target, name):
        answer = await call_foreign(target, name, params)
        if answer.code in (INVALID_PARAMS, INVALID_REQUEST):
            how = f"valid params by {'position' if isinstance(params, list) else 'name'} are refused"
            raise answer.failure("a result", answer.summary, cause=how)
        if not answer.ok:
            raise Blocked(f"it answered {answer.summary} to values that were made up from its schemas")
