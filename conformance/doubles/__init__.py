"""The gateway, tool host, model and upstream that stand behind a target: the suites' one way to the mocks."""

from ...mocks.core.messages import Request, Response
from ...mocks.core.outbound import is_loopback

__all__ = ["Request", "Response", "is_loopback"]
