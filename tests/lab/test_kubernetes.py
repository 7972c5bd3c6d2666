"""`verify kubernetes`, on a real cluster."""

import contextlib
import os
import shlex
import subprocess

import pytest

from lab import cluster, images
from tests.lab.helpers import EXISTING, Verifier, assert_caught, defects, host_address, selected


@pytest.fixture(scope="module")
def verifier():
    with contextlib.nullcontext() if EXISTING else cluster.running(images.ARCHIVE):
        if EXISTING:
            subprocess.run([*shlex.split(os.environ["HERMES_TESTKIT_LAB_LOAD"]), images.ARCHIVE], check=True)
        yield Verifier(
            "kubernetes",
            images.HERMES,
            images.STANDIN,
            host_address(),
            {} if EXISTING else cluster.components(),
        )


@pytest.fixture(scope="module")
def seeded(verifier, request):
    # Each pod asks for 0.9 of a core, so a node with two cores has room for two.
    return verifier.seed_each(selected(request), at_once=2)


def test_every_check_passes_with_real_hermes(verifier):
    components = verifier.verify_real().target.components
    assert components["Hermes"].startswith("0.21.4")
    assert "Kubernetes" in components


@pytest.mark.parametrize("name", defects("runtime", "kubernetes"))
def test_finds(seeded, name):
    assert_caught(seeded[name], name)
