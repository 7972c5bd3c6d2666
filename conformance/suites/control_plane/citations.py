"""The sections of EDITH's docs that checks cite, each by its path in EDITH's repository and its heading."""

_EDITH = "EDITH 0.4.0"

AUTHENTICATION = f"{_EDITH} docs/configuration.md: Authentication modes"
RUNTIME_PROVIDERS = f"{_EDITH} docs/configuration.md: Runtime providers"
STATE_AND_IMAGES = f"{_EDITH} docs/configuration.md: State backends, Image policy"
CONNECTIONS = f"{_EDITH} docs/configuration.md: Native connection ownership"
OWNERSHIP = (
    "control-plane contract: its description; "
    f"{_EDITH} deploy/control-plane/README.md: Failure and scaling behavior"
)
LOGIN_STEPS = f"{_EDITH} docs/provider-auth.md: Discovery, polling, cancellation and accounts"
CUSTODY = f"{_EDITH} docs/provider-auth.md: Credential custody and status"
LOGIN_FLOWS = f"{_EDITH} docs/provider-auth.md: Compatibility and extensibility"
RELAY_ACCESS = f"{_EDITH} contracts/websocket/gateway.md: Endpoints and authorization"
RELAY_MESSAGES = f"{_EDITH} contracts/websocket/gateway.md: Messages"
ADAPTER_FIXES = f"{_EDITH} docs/verification-2026-09-25.md: Implemented fixes with regression coverage"
LEASES = f"{_EDITH} docs/verification-2026-09-30.md: Bugs fixed, Lease allocation"
CLEANUP = f"{_EDITH} docs/verification-2026-09-30.md: Bugs fixed, Failure cleanup"
