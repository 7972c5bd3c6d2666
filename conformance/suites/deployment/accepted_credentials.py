"""Test which credentials a runtime's WebSocket accepts."""

from functools import partial

from ...clients.runtime_login import WRONG, is_admitted
from .observers.base import RuntimeAccess


async def accepted_callers(access: RuntimeAccess, timeout: float) -> list[str]:
    """Return which of three callers the runtime admits."""
    dial = partial(is_admitted, access.origin, access.path, timeout)

    async def admits(secret: str | None) -> bool:
        if secret and access.login:
            return await dial(login=(access.login[0], secret))
        return await (dial(token=secret) if access.bearer is None else dial(bearer=secret))

    own = access.login[1] if access.login else access.bearer or access.token
    callers = {"no credential": None, "a wrong credential": WRONG, "its own credential": own}
    return [caller for caller, secret in callers.items() if await admits(secret)]
