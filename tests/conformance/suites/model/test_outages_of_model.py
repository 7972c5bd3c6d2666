"""A model server that goes down has broken no promise."""

import pytest

from hermes_testkit.conformance.clients.model_endpoint import Unanswered
from hermes_testkit.conformance.engine.check import Stopped
from hermes_testkit.conformance.suites.model.endpoint import Endpoint
from tests.conformance.clients.flaky_proxy import page, proxy_to
from tests.conformance.helpers import served


@pytest.fixture
async def reached():
    """An endpoint that has been served once, and the proxy before its server."""
    with served(tokens={}) as front:
        async with proxy_to(front.url) as proxy:
            endpoint = Endpoint(f"{proxy.url}/v1/pools", None, 1, None)
            assert (await endpoint.send(endpoint.url)).ok
            yield endpoint, proxy
            await endpoint.aclose()


@pytest.mark.parametrize("status", [502, 504])
async def test_a_short_outage_blocks_the_request_that_met_it(reached, status):
    endpoint, proxy = reached
    proxy.fail_for(0.4, status)
    with pytest.raises(Unanswered):
        await endpoint.send(endpoint.url, {"messages": []})
    assert proxy.lines.count("POST /v1/pools") == 1
    assert (await endpoint.send(endpoint.url)).ok


async def test_a_server_that_dies_under_a_request_ends_the_run(reached):
    endpoint, proxy = reached
    proxy.refuse = lambda _: proxy.die() or b""
    with pytest.raises(Stopped):
        await endpoint.send(endpoint.url, {"messages": []})


async def test_a_429_on_a_get_is_waited_out(reached):
    endpoint, proxy = reached
    answers = iter([page(429, Retry_After="Sun, 06 Nov 1994 08:49:44 GMT")])
    proxy.refuse = lambda _: next(answers, None)
    assert (await endpoint.send(endpoint.url)).ok
