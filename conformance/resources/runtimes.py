"""Which runtimes the target offers, and which the user named."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from ..clients.target import Target
from ..engine.check import Excluded
from ..safety.quota import runtime_option


def offers_external(target: Target) -> bool:
    """Whether the target can adopt a gateway that runs elsewhere, such as a double."""
    kinds = target.capabilities.get("runtimeProviders")
    return not isinstance(kinds, list) or "external" in kinds


def named_runtime(target: Target, kind: str | None = None) -> dict[str, Any]:
    """The runtime that `--runtime` names: the first, or the one of a kind."""
    runtimes = target.options.runtimes
    kind = kind or next(iter(runtimes), None)
    if kind not in runtimes:
        raise Excluded("no runtime is provisioned unless one is named", runtime_option(kind))
    if not (value := runtimes[kind]):
        return {"kind": kind}
    if kind != "external":
        return {"kind": kind, "executable" if kind == "process" else "image": value}
    url = urlsplit(value)
    if tokens := parse_qs(url.query).get("token"):
        endpoint = target.allow_literal(url._replace(query="").geturl())
        return {"kind": kind, "endpoint": endpoint, "authorization": {"scheme": "bearer", "token": tokens[0]}}
    return {"kind": kind, "endpoint": value}
