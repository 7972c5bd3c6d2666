"""A mock gateway that the suite takes for someone else's."""

import contextlib

import pytest

from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock


@pytest.fixture
async def start_mock():
    """Gives the mock and its gateway's URL. Takes the fields of `Settings`."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(**settings):
            mock = Mock(Settings(tokens={"sesame": ("acme", "alice")}, **settings))
            server = await stack.enter_async_context(serve(mock))
            return mock, f"{server.gateway_url}?token=sesame"

        yield start
