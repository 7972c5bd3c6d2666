"""Time to the first reply, and memory at rest."""

import time
from collections.abc import Iterator
from statistics import median

from .measure import Row, ratio
from .servers import running

ROUNDS = 5


def rows() -> Iterator[Row]:
    starts: dict[str, list[float]] = {name: [] for name in ("ours", "floor", "Prism", "Mockoon", "open-rpc")}
    memory = {}
    for _ in range(ROUNDS):
        for name, taken in starts.items():
            with running(name) as server:
                taken.append(server.started_in)
                if name not in memory:
                    time.sleep(2)
                    memory[name] = server.megabytes
    seconds = {name: median(taken) for name, taken in starts.items()}
    quickest = min(("Prism", "Mockoon", "open-rpc"), key=seconds.__getitem__)
    yield ratio("Start to first reply", seconds["ours"], quickest, seconds[quickest], "s", "≤ 0.5")
    yield ratio("Start to first reply", seconds["ours"], "floor", seconds["floor"], "s")
    yield ratio("Memory at rest", memory["ours"], "Prism", memory["Prism"], "MB", "≤ 0.5")
