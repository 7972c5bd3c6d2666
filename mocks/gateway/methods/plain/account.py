"""Billing, subscriptions and the free tier, for a user who is not signed in to Nous Portal."""

from ...messages import Json
from ...rpc.answers import PLAIN_ANSWERS, PROFILE, Answer, each
from ...rpc.call import MethodCall

NO_GUEST = {"has_guest": False, "enabled": False}
SIGNED_OUT = {
    "ok": True,
    **dict.fromkeys(("logged_in", "is_admin", "can_change_plan"), False),
    **dict.fromkeys(("org_name", "role", "portal_url", "error")),
    "usage": {"available": False},
}
SIGN_IN_FIRST = {
    "ok": False,
    "error": "invalid_token",
    "message": "Nobody is signed in to Nous Portal.",
    "payload": {},
    **dict.fromkeys(("portal_url", "retry_after", "actor", "code", "recovery")),
}


def _idempotency_key(call: MethodCall) -> str:
    return call.optional_text("idempotency_key") or call.env.ids.hex()


def _purchase(*required: str, result: Json = SIGN_IN_FIRST) -> Answer:
    """Billing reports a missing param as a result, not as an error."""

    def answer(call: MethodCall) -> Json:
        missing = [key for key in required if call.params.get(key) in (None, "")]
        if missing and not call.flag("cancel"):
            return {"ok": False, "error": "invalid_request", "message": f"{missing[0]} required"}
        return Answer(result)(call)

    return Answer(answer)


ONCE = SIGN_IN_FIRST | {"idempotency_key": _idempotency_key}

PLAIN_ANSWERS.update(
    {
        "billing.state": Answer(
            {
                **SIGNED_OUT,
                **dict.fromkeys(("free_tier", "can_charge", "cli_billing_enabled"), False),
                **dict.fromkeys(("free_tier_model", "org_slug", "balance_usd", "min_usd", "max_usd")),
                **dict.fromkeys(("card", "payment_method", "monthly_cap", "auto_reload")),
                "balance_display": "—",
                "charge_presets": [],
                "charge_presets_display": [],
            }
        ),
        "billing.auto_reload": _purchase("threshold", "top_up_amount"),
        "billing.charge": _purchase("amount_usd", result=ONCE),
        "billing.charge_status": _purchase("charge_id"),
        "billing.step_up": Answer(SIGN_IN_FIRST | {"granted": False}),
        "subscription.state": Answer(
            SIGNED_OUT | {"org_id": None, "context": "personal", "current": None, "tiers": []}
        ),
        **each("subscription.change subscription.preview", _purchase("subscription_type_id")),
        "subscription.resume": Answer(SIGN_IN_FIRST),
        "subscription.upgrade": _purchase("subscription_type_id", result=ONCE),
        "usage.bars": Answer({"ok": True, "available": False}),
        "free_tier.ack_notice": Answer({"acked": False}, PROFILE),
        "free_tier.provision": Answer(NO_GUEST, PROFILE),
        "free_tier.status": Answer(
            NO_GUEST
            | {"available": False, "notice_pending": False, "model": "nous/welcome", "label": "Free tier"},
            PROFILE,
        ),
    }
)
