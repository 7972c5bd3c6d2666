"""`voice.*`: the switches of voice mode, on a host that cannot record."""

from dataclasses import dataclass

from ...core.registry import method
from ..messages import Json, RpcError
from ..rpc.call import MethodCall
from .plain.host import NO_AUDIO


@dataclass
class Voice:
    """Whether voice mode is on, and whether replies are spoken."""

    enabled: bool = False
    tts: bool = False


@method("voice.toggle")
def toggle(call: MethodCall) -> Json:
    voice, extra = call.gateway.home.default.part(Voice), {}
    match call.optional_text("action") or "status":
        case "status":
            extra = {
                "available": False,
                "audio_available": False,
                "stt_available": False,
                "details": NO_AUDIO,
            }
        case "on":
            voice.enabled, extra = True, {"stop_hint": "Say stop to leave voice mode."}
        case "off":
            voice.enabled, voice.tts, extra = False, False, {"stop_hint": ""}
        case "tts" if voice.enabled:
            voice.tts = not voice.tts
        case "tts":
            raise RpcError(4014, "voice mode is off")
        case _:
            raise RpcError(4013, "action must be status, on, off or tts")
    return {"enabled": voice.enabled, "record_key": "ctrl+b", "tts": voice.tts, **extra}


@method("voice.record")
def record(call: MethodCall) -> Json:
    if call.optional_text("action") == "stop":
        return {"status": "stopped"}
    if not call.gateway.home.default.part(Voice).enabled:
        raise RpcError(4015, "voice mode is off")
    raise RpcError(5025, NO_AUDIO)
