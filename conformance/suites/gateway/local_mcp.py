"""Whether a gateway can be given an MCP server of the run's own."""

from ...clients.target import Target
from ...doubles.listener import is_local
from .scripted import learn_model
from .under_test import gateway_of


async def shares_loopback(target: Target) -> bool:
    """Whether the gateway is a double of ours, or has called the scripted model on our loopback."""
    if (await gateway_of(target)).policy.trust.double:
        return True
    host, _ = target.options.model_listen or ("", 0)
    return is_local(f"http://{host}") and await learn_model(target)
