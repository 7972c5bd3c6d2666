"""What `hermes_mock` costs a test, beside a bare respx route."""

from collections.abc import Iterator

import httpx
import respx

from hermes_testkit.mocks import HermesMock

from .load import BUNDLE
from .measure import Row, medians, ratio

ROUNDS = 1000


def _fresh() -> None:
    with HermesMock():
        pass


def rows() -> Iterator[Row]:
    with httpx.Client() as client:
        with HermesMock() as mock:
            url = mock.instance()["url"]
            reply = client.get(url).json()
            works = (lambda: client.get(url), lambda: client.post(f"{mock.url}/v1/tool-bundles", json=BUNDLE))
            read, write = medians(*works, rounds=ROUNDS)
        (fresh,) = medians(_fresh, rounds=ROUNDS)
        with respx.mock:  # alone, so that our router adds nothing to it
            respx.get(url).respond(json=reply)
            (bare,) = medians(lambda: client.get(url), rounds=ROUNDS)
    yield ratio("A fresh `hermes_mock`, opened and closed", fresh, "one respx call", bare, "s", "≤ 5")
    yield ratio("A read through `hermes_mock`", read, "one respx call", bare, "s", "≤ 1.5")
    yield ratio("A write through `hermes_mock`", write, "one respx call", bare, "s", "≤ 1.5")
