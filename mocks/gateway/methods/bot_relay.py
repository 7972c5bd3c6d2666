"""`bot_relay.deliver`: a message from another gateway's agent, which goes to a profile's Bot Chat."""

from ...core.registry import method
from ..home.stored import BOT_CHAT, by_title
from ..messages import Json, RpcError
from ..rpc.call import MethodCall
from .prompts import ask_once


@method("bot_relay.deliver")
def deliver(call: MethodCall) -> Json:
    gateway, recipient, message = call.gateway, call.text("profile", 4090), call.text("message", 4090)
    profile = gateway.home.default if recipient == "hermes" else gateway.home.find(recipient)
    if profile is None:
        raise RpcError(4092, "this gateway has no such profile")
    reply = ask_once(call, message, 5092)
    chat = by_title(profile, BOT_CHAT) or gateway.new_stored(profile, source="cli")
    chat.title = BOT_CHAT
    for role, text in (("user", message), ("assistant", reply)):
        chat.add(role, text, call.env.clock.now())
    gateway.save(chat)
    return {"reply": reply}
