"""HTTP replies per CPU-second of the server, after a warm-up."""

from collections.abc import Callable, Iterator

from .load import Request, http_mix, with_new_instances, wrk
from .measure import Row, ratio
from .servers import Server, running

SECONDS = 4


def rate(server: Server, send: Callable[[int], int]) -> float:
    """Return how many replies the server gives per CPU-second. `send` loads it for some seconds."""
    send(2)
    before = server.cpu
    return send(SECONDS) / (server.cpu - before)


def http_rate(name: str, mix: list[Request]) -> float:
    with running(name) as server:
        return rate(server, lambda seconds: wrk(server.url, mix, seconds))


def rows() -> Iterator[Row]:
    with running("ours") as server:
        mix = http_mix(server.url)
        ours = rate(server, lambda seconds: wrk(server.url, mix, seconds))
    work = f"HTTP requests per CPU-second, {len(mix)} operations"
    yield ratio(work, ours, "Prism", http_rate("Prism", mix), "", "≥ 13")
    yield ratio(work, ours, "floor", http_rate("floor", mix), "")
    with running("ours") as server:
        mix = with_new_instances(http_mix(server.url))
        ours = rate(server, lambda seconds: wrk(server.url, mix, seconds))
    yield ratio(
        "The same, with one request in three `createInstance`",
        ours,
        "Prism",
        http_rate("Prism", mix),
        "",
        "≥ 6",
    )
