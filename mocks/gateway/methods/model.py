"""`model.*` and `setup.*`: the model picker, readiness, and the API keys of providers."""

from ...core.registry import method
from ..home.profile import DEFAULT_MODEL, Profile
from ..home.providers import PROVIDERS, ModelProvider, is_authenticated
from ..messages import Json, RpcError
from ..rpc.call import MethodCall


def _row(profile: Profile, slug: str, current: str) -> Json:
    known = PROVIDERS.get(slug)
    usable = slug == current or is_authenticated(profile, slug)
    models = [profile.model if slug == current else DEFAULT_MODEL] if usable else []
    row = {
        "slug": slug,
        "name": known.name if known else "Custom endpoint",
        "is_current": slug == current,
        "is_user_defined": known is None,
        "models": models,
        "total_models": len(models),
        "source": "canonical" if known else "model-config",
        "authenticated": usable,
        "capabilities": {model: {"fast": False, "reasoning": True} for model in models},
        "featured_models": [],
    }
    if usable or known is None:
        return row
    way = f"Save a key for {known.key_env} first." if known.key_env else "Log in first."
    return row | {"auth_type": known.auth_type, "key_env": known.key_env, "warning": way}


def _endpoint(profile: Profile, slug: str) -> Json:
    """What the row of a user's own endpoint has besides."""
    address = str(profile.config.get("model.base_url", "http://127.0.0.1/v1"))
    aliases = sorted({slug, f"custom:{slug.removeprefix('custom:')}"})
    return {"api_url": address, "aliases": aliases, "native_catalog_empty": False}


@method("model.options")
def options(call: MethodCall) -> Json:
    profile, session = call.profile(), call.optional_session()
    settings = session.settings if session else {}
    current = settings.get("provider") or profile.provider
    everything = call.flag("include_unconfigured")
    others = [slug for slug in PROVIDERS if everything or is_authenticated(profile, slug)]
    rows = [_row(profile, slug, current) for slug in dict.fromkeys([current, *others])]
    return {
        "providers": [row | _endpoint(profile, current) if row["is_user_defined"] else row for row in rows],
        "model": settings.get("model") or profile.model,
        "provider": current,
    }


@method("model.save_key")
def save_key(call: MethodCall) -> Json:
    """Like `model.disconnect`, this takes no `profile`: it acts on the default one."""
    home = call.gateway.home
    slug, api_key = call.text("slug", code=4001), call.text("api_key", code=4001)
    if slug not in PROVIDERS:
        raise RpcError(4002, f"unknown provider: {slug}")
    if not (key_env := PROVIDERS[slug].key_env):
        raise RpcError(4003, f"{PROVIDERS[slug].name} takes a login, not an API key")
    home.default.env[key_env] = home.environment[key_env] = api_key
    return {"provider": _row(home.default, slug, home.default.provider)}


@method("model.disconnect")
def disconnect(call: MethodCall) -> Json:
    home, slug = call.gateway.home, call.text("slug", code=4001)
    provider = PROVIDERS.get(slug, ModelProvider(slug))
    if home.default.env.pop(provider.key_env, None) is None:
        raise RpcError(4005, f"no credentials found for {slug}")
    home.environment.pop(provider.key_env, None)
    return {"slug": slug, "name": provider.name, "disconnected": True}


@method("setup.status")
def setup_status(call: MethodCall) -> Json:
    """Whether a provider is configured. Only the process's own profile has the further fields."""
    if (profile := call.gateway.home.find(name := call.optional_text("profile"))) is None:
        return _no_profile(name)
    configured = bool(profile.model)
    if name:
        return {"provider_configured": configured, "profile": name}
    further = {"free_tier": False, "other_providers": configured, "inference_provider": profile.provider}
    return {"provider_configured": configured, "ready": True, **further}


@method("setup.runtime_check")
def check_runtime(call: MethodCall) -> Json:
    if (profile := call.gateway.home.find(name := call.optional_text("profile"))) is None:
        return _no_profile(name)
    slug = call.optional_text("provider") or profile.provider
    if not (profile.model and (slug == profile.provider or is_authenticated(profile, slug))):
        return {"ok": False, "error": f"There are no credentials for the provider {slug[:100]!r}."}
    ready = {"ok": True, "provider": slug, "model": profile.model, "source": "config", "free_tier": False}
    return ready | ({"profile": name} if name else {})


def _no_profile(name: str) -> Json:
    return {"ok": False, "profile": name, "error": "This gateway has no such profile."}
