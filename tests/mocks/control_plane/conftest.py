"""Clients of a fresh control plane."""

import pytest

from tests.mocks.control_plane.helpers import client


@pytest.fixture(params=["memory", "sqlite"])
async def api(request, tmp_path):
    async with client(store="memory" if request.param == "memory" else str(tmp_path / "state.db")) as api:
        yield api


@pytest.fixture
async def edith():
    async with client(like="edith-0.4") as api:
        yield api
