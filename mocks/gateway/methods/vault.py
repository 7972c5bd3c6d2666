"""`vault.*`: saved logins, cards and addresses, and two simulated password managers.

No method returns a secret, so the mock keeps none.
"""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ...core.registry import method
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

REFUSED = 5095
MANAGERS = {"onepassword": "1Password", "bitwarden": "Bitwarden"}
REQUIRED_FIELDS = {
    "login": ("identifier_type", "identifier", "password"),
    "payment": ("card_number", "exp_month", "exp_year", "cvc"),
    "address": ("address_line1", "city", "postal_code", "country"),
}
IDENTIFIER_TYPES = ("email", "phone", "username")


@dataclass
class Vault:
    """A profile's saved items, and the state of its password managers."""

    items: dict[str, Json] = field(default_factory=dict)
    enabled: set[str] = field(default_factory=set)
    unlocked: set[str] = field(default_factory=set)


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise RpcError(REFUSED, "origin is not a URL") from None
    if not parts.scheme or not parts.hostname:
        raise RpcError(REFUSED, "origin needs a scheme and a host")
    is_usual = port is None or (parts.scheme, port) in (("http", 80), ("https", 443))
    return f"{parts.scheme}://{parts.hostname}" + ("" if is_usual else f":{port}")


@method("vault.add")
def add(call: MethodCall) -> Json:
    vault, secret, kind = call.profile().part(Vault), call.params.get("secret"), call.optional_text("kind")
    if not isinstance(secret, dict) or not secret:
        raise RpcError(REFUSED, "secret payload is required")
    if kind not in REQUIRED_FIELDS:
        raise RpcError(REFUSED, f"kind must be one of {', '.join(REQUIRED_FIELDS)}")
    if missing := [name for name in REQUIRED_FIELDS[kind] if not secret.get(name)]:
        raise RpcError(REFUSED, f"{kind} items require {', '.join(missing)}")
    origin = call.optional_text("origin")
    item: Json = {
        "kind": kind,
        "label": call.text("label", code=REFUSED),
        "origin": _origin(origin) if origin or kind == "login" else None,
        "created_at": call.env.clock.iso(),
        "backend": "local",
    }
    if kind == "login":
        if secret["identifier_type"] not in IDENTIFIER_TYPES:
            raise RpcError(REFUSED, f"identifier_type must be one of {', '.join(IDENTIFIER_TYPES)}")
        item.update(identifier=str(secret["identifier"]), identifier_type=secret["identifier_type"])
        if secret.get("otp_secret"):
            item["has_otp"] = True
    item_id = f"vault_{call.env.ids.hex(12)}"
    vault.items[item_id] = {"id": item_id, **item}
    return {"id": item_id}


@method("vault.list")
def list_items(call: MethodCall) -> Json:
    return {"items": list(call.profile().part(Vault).items.values())}


@method("vault.remove")
def remove(call: MethodCall) -> Json:
    items = call.profile().part(Vault).items
    return {"removed": items.pop(call.text("id", code=REFUSED), None) is not None}


@method("vault.sources")
def sources(call: MethodCall) -> Json:
    vault = call.profile().part(Vault)
    return {
        "sources": [
            {
                "name": name,
                "display_name": label,
                "enabled": name == "local" or name in vault.enabled,
                "needs_unlock": name != "local",
                "unlocked": name == "local" or name in vault.unlocked,
                "installed": True,
            }
            for name, label in ({"local": "Hermes vault"} | MANAGERS).items()
        ]
    }


@method("vault.source.set")
def set_source(call: MethodCall) -> Json:
    vault, name = call.profile().part(Vault), call.optional_text("name")
    if name not in MANAGERS:
        raise RpcError(REFUSED, f"unknown vault source: {name}")
    if enabled := call.flag("enabled"):
        vault.enabled.add(name)
    else:
        vault.enabled.discard(name)
        vault.unlocked.discard(name)
    return {"name": name, "enabled": enabled}


@method("vault.unlock")
def unlock(call: MethodCall) -> Json:
    """Any password opens an enabled manager."""
    vault, name = call.profile().part(Vault), call.optional_text("name")
    if name not in vault.enabled:
        raise RpcError(REFUSED, f"{name} is not an enabled password manager")
    call.text("password", code=REFUSED)
    vault.unlocked.add(name)
    return {"name": name, "unlocked": True}


@method("vault.lock")
def lock(call: MethodCall) -> Json:
    vault, name = call.profile().part(Vault), call.optional_text("name")
    vault.unlocked -= {name} if name else set(MANAGERS)
    return {"locked": True}
