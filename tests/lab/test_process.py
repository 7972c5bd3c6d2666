"""`verify process`, on real child processes."""

import pytest

from lab import images
from lab.isolated import require_isolation
from tests.lab.helpers import Bench, assert_all_passed, assert_caught, defects

DEFECTS = defects("runtime", "process")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    require_isolation("Real Hermes")
    real, quick = (images.executable(tmp_path_factory.mktemp("bin"), real=real) for real in (True, False))
    return Bench("process", str(real), str(quick))


@pytest.fixture(scope="module")
def seeded(bench):
    return bench.seed_each(DEFECTS, at_once=4)


def test_every_check_passes_with_real_hermes(bench):
    assert bench.verify_real().target.components["Hermes"].startswith("0.21.4")


async def test_every_check_passes_with_the_mock_gateway(bench):
    assert_all_passed(await bench.verify_quick(), "process")


@pytest.mark.parametrize("name", DEFECTS)
def test_finds(seeded, name):
    assert_caught(seeded[name], name)
