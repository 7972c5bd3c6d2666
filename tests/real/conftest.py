"""Fixtures for tests against real components: `python -m lab.isolated pytest tests/real`."""

import contextlib

import pytest

import lab.hermes


@pytest.fixture(scope="session")
def hermes():
    """One Hermes 0.21.4 without a model, shared by all tests: leave it as you found it."""
    with lab.hermes.running() as running:
        yield running


@pytest.fixture
def start_hermes():
    """Starts a Hermes for this test alone. Takes the arguments of `lab.hermes.running`."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(lab.hermes.running(*args, **options))
