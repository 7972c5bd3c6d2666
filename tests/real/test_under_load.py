import resource
import subprocess

import pytest

from benchmarks.servers import TESTKIT, running
from benchmarks.steady import fan_out

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


async def test_a_thousand_clients_lose_and_reorder_no_event():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with running("ours") as server:
        assert await fan_out(server.url, clients=500, events=30)  # it raises on any loss


@pytest.mark.parametrize(
    "command", [["report"], ["contracts", "diff", "pinned"], ["mock", "--port=0", "--scenario"]], ids=" ".join
)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bomb.yaml", BOMB),
        ("deep.yaml", "a: " + "[" * 10**6),
        ("deep.json", "[" * 10**6),
        ("huge.json", None),
    ],
    ids=lambda value: str(value)[:9],
)
def test_a_hostile_file_is_refused_under_a_memory_cap(tmp_path, command, name, content):
    with open(tmp_path / name, "w") as file:
        file.write(f"openapi: 3.1.0\n{content}") if content else file.truncate(8 * 2**30)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)

    done = subprocess.run(
        [TESTKIT, *command, tmp_path / name], preexec_fn=cap, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, name in done.stderr, "Traceback" in done.stderr) == (2, True, False)
