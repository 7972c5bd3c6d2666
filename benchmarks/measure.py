"""Timing, and the rows that the benchmarks print."""

import resource
import time
from collections.abc import Callable
from statistics import median

Row = tuple[str, str, str, str, str]


def children_cpu() -> float:
    """Return the CPU seconds of the child processes that have ended: a clock for whole commands."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def medians(
    *works: Callable[[], object], rounds: int, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Median seconds of each, run in turns so that all meet the same noise. One round is a warm-up."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            start = clock()
            work()
            taken.append(clock() - start)
    return [median(taken[1:]) for taken in times]


def show(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()


def ratio(work: str, ours: float, name: str, theirs: float, unit: str, target: str = "") -> Row:
    return work, show(ours, unit), f"{name}: {show(theirs, unit)}", f"{ours / theirs:.2f}", target
