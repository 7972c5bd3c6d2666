"""`verify docker`, on a real engine."""

import contextlib
import subprocess

import pytest

from lab import engine, images
from tests.lab.helpers import EXISTING, Verifier, assert_caught, defects, host_address, selected


@pytest.fixture(scope="module")
def verifier():
    with contextlib.nullcontext() if EXISTING else engine.running():
        subprocess.run(["docker", "load", f"--input={images.ARCHIVE}"], check=True)
        yield Verifier("docker", images.HERMES, images.STANDIN, host_address())


@pytest.fixture(scope="module")
def seeded(verifier, request):
    return verifier.seed_each(selected(request), at_once=4)


def test_every_check_passes_with_real_hermes(verifier):
    components = verifier.verify_real().target.components
    assert components["Hermes"].startswith("0.21.4")
    assert "Docker Engine" in components


@pytest.mark.parametrize("name", defects("runtime", "docker"))
def test_finds(seeded, name):
    assert_caught(seeded[name], name)
