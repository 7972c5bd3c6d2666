"""A served mock with one agent on it."""

import pytest

from tests.mocks.control_plane.runtime.sdk import served, tool_host


@pytest.fixture
def like():
    return "contract"


@pytest.fixture
async def sdk(like):
    async with served(like=like, secrets={"hook": "hook-secret"}) as sdk:
        yield sdk


@pytest.fixture
async def agent(sdk):
    return await sdk.create_instance()


@pytest.fixture
async def host():
    async with tool_host(multiply=lambda a, b: a * b) as host:
        yield host
