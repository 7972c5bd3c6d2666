"""A host with nothing running on it: no process, subagent, checkpoint or audio device."""

from ...rpc.answers import (
    PLAIN_ANSWERS,
    PROFILE,
    SESSION,
    Answer,
    Lack,
    Param,
    Refusal,
    by_param,
    each,
    needs,
)

SUBAGENT = {"subagent_id": Param("subagent_id")}
NAMES_SUBAGENT = needs(4000, "subagent_id")
NOT_LISTENING = {"reason": "not_owner"}
NO_AUDIO = "This host has no audio device."
NO_CONTROLLER = Lack(4403, "a browser controller must be enabled and signed in")
PLATFORMS = ("discord", "email", "matrix", "mattermost", "signal", "slack", "sms", "telegram", "whatsapp")

PLAIN_ANSWERS.update(
    {
        "ping": Answer({"pong": True}),
        "gateway.capabilities": Answer({"per_session_exclusive_submit": True}),
        "system.battery": Answer({"available": False, "percent": None, "plugged": None, "category": "dim"}),
        "terminal.resize": Answer({"cols": Param("cols", 80)}, SESSION),
        "project.facts": Answer({"facts": None}),
        "verification.status": Answer({"verification": {"status": "disabled", "evidence": None}}, PROFILE),
        "clipboard.paste": Answer({"attached": False, "message": "The clipboard holds no image."}, SESSION),
        "pdf.attach": Answer(Lack(5028, "this host has no pdftoppm to render a PDF with"), SESSION),
        "diagnostics.share_nous": Answer({"ok": False, "error": "The mock uploads nothing."}),
        # Processes and subagents
        "agents.list": Answer({"processes": []}),
        "process.list": Answer({"processes": []}, SESSION),
        "process.stop": Answer({"killed": 0}),
        "process.kill": Answer(Lack(4044, "no such process"), SESSION, needs(4012, "process_id")),
        "subagent.list": Answer({"subagents": [], "delegations": []}, SESSION),
        "subagent.interrupt": Answer(SUBAGENT | {"found": False}, NAMES_SUBAGENT, SESSION),
        "subagent.steer": Answer(
            SUBAGENT | {"status": "rejected", "text": Param("text")},
            NAMES_SUBAGENT,
            needs(4002, "text"),
            SESSION,
        ),
        "subagent.tail": Answer(
            SUBAGENT | {"available": False, "text": "", "truncated": False}, NAMES_SUBAGENT, SESSION
        ),
        # Checkpoints
        "rollback.list": Answer({"enabled": False, "checkpoints": []}, SESSION),
        "rollback.diff": Answer({"stat": "", "diff": ""}, SESSION, needs(4014, "hash")),
        "rollback.restore": Answer(
            {"success": False, "error": "No checkpoint has that hash."}, SESSION, needs(4014, "hash")
        ),
        # Browsers
        "browser.manage": Answer(
            by_param(
                "action",
                {
                    "status": {"connected": False, "url": ""},
                    "disconnect": {"connected": False},
                    "connect": {"connected": False, "url": Param("url"), "messages": ["No browser answers."]},
                },
                Refusal(4015, "action must be status, connect or disconnect"),
            )
        ),
        **each("browser.controller.register browser.controller.heartbeat", Answer(NO_CONTROLLER)),
        **each("browser.controller.result browser.controller.detach", Answer(NO_CONTROLLER)),
        # Messaging platforms and other gateways
        "handoff.state": Answer({"state": "", "platform": "", "error": ""}, SESSION),
        "handoff.fail": Answer({"failed": False, "state": ""}, SESSION),
        "handoff.request": Answer(
            by_param(
                "platform",
                dict.fromkeys(PLATFORMS, Lack(4025, "that platform is not set up")),
                Lack(4024, "no such platform"),
            ),
            SESSION,
            needs(4023, "platform"),
        ),
        "bot_relay.outbox.drain": Answer({"envelopes": []}),
        "bot_relay.reply": Answer(Lack(4094, "no envelope has that id"), needs(4093, "id")),
        # Audio
        "voice.tts": Answer({"status": "speaking"}, needs(4020, "text")),
        "wake.start": Answer(
            {"started": False, "reason": "unavailable", "hint": NO_AUDIO, "capture": "local"}
        ),
        "wake.stop": Answer(NOT_LISTENING | {"stopped": False, "disabled_persisted": False}),
        "wake.pause": Answer(NOT_LISTENING | {"paused": False}),
        "wake.resume": Answer(NOT_LISTENING | {"resumed": False}),
        "wake.feed": Answer(NOT_LISTENING | {"fed": False}, needs(4001, "pcm", "pcm_b64")),
        "wake.status": Answer(
            {
                **dict.fromkeys(("listening", "owned_by_caller", "available", "enabled"), False),
                **dict.fromkeys(("audio_silent", "local_input_available"), False),
                "owner_surface": None,
                "phrase": "hey hermes",
                "provider": "openwakeword",
                "configured_surface": "auto",
                "input_device": {"selector": None, "error": NO_AUDIO},
                "hint": NO_AUDIO,
                "capture": "local",
                "sample_rate": 16000,
                "frame_length": 1280,
            }
        ),
    }
)
