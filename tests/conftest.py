"""Keeps the tests independent of their order, and of how pytest was started."""

import logging
import signal

import pytest

from hermes_testkit.conformance import cli
from hermes_testkit.mocks.core.registry import import_all

# Commands load lazily. One that first loaded during a test would keep that test's patches for good.
import_all(cli.__name__)

# Under `nohup` the children that a test hangs up on would inherit a deaf ear.
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def logging_stays_on():
    """A run of mutants turns logging off for its whole process."""
    yield
    logging.disable(logging.NOTSET)
