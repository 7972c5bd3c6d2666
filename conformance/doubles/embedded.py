"""The mock that is the target of a run which names no URL."""

import secrets
from contextlib import AsyncExitStack
from dataclasses import replace

from ...contracts import Contracts
from ...mocks.adapters.server import serve
from ...mocks.core.settings import Settings
from ...mocks.mock import Mock
from ...mocks.personalities import find_personality
from ..engine.options import Options


def embedded_contracts(like: str) -> Contracts:
    """Return the contracts that a personality serves."""
    return find_personality(like).contracts


async def embed_mock(options: Options, contracts: Contracts, stack: AsyncExitStack) -> Options:
    """Serve a mock with two owners until `stack` closes, and return the options that lead to it."""
    token, other_token = secrets.token_hex(16), secrets.token_hex(16)
    host = ["equipped-host"] if options.like == "contract" else []  # so that every method can succeed
    settings = Settings(
        like=options.like,
        seed=options.seed,
        contracts=contracts,
        tokens={token: ("acme", "alice"), other_token: ("acme", "bob")},
        defects=(*options.defects, *host),
        variant=options.variant,
        store=options.store,
    )
    server = await stack.enter_async_context(serve(Mock(settings)))
    return replace(
        options,
        url=server.url,
        token=token,
        token_command=None,
        owner="acme/alice",
        other_token=other_token,
        other_token_command=None,
        other_owner="acme/bob",
    )
