"""The calls of a client's visit, with the params that clients really send: (case, method, params)."""

from hermes_testkit.conformance.suites.gateway.recipes import PIXEL
from tests.mocks.gateway.stories_sessions import LIVE, STORED

IMAGE = {"path": "$image.attach_bytes.path"}
SETTING_KEYS = "busy focus fast mtime personality profile project prompt provider reasoning skin"
# These are labelled external, but with nobody signed in and no audio they stay on the host.
IDLE_SERVICES = """billing.state subscription.state usage.bars subscription.preview subscription.change
    subscription.upgrade billing.charge billing.charge_status billing.auto_reload setup.runtime_check
    wake.pause wake.resume wake.stop voice.toggle model.options"""

VISIT = [
    *[("fresh", name, {}) for name in IDLE_SERVICES.split()],
    *[(key, "config.get", {"key": key}) for key in SETTING_KEYS.split()],
    ("named", "setup.status", {"profile": "default"}),
    ("probe", "image.generate", {"probe": True}),
    ("fresh", "connectors.list", LIVE),
    ("help", "command.resolve", {"name": "help"}),
    ("prefix", "complete.slash", {"text": "/hel"}),
    ("word", "complete.slash", {"text": "/busy q"}),
    ("prose", "complete.slash", {"text": "hello"}),
    ("references", "complete.path", {"word": "@"}),
    ("lines", "paste.collapse", {"text": "one\ntwo"}),
    ("half", "pet.scale", {"scale": 0.5}),
    ("blank", "profiles.remember_onboarding", {"answers": {}}),
    ("default", "profiles.describe", {"name": "default"}),
    ("off", "plugins.manage", {"action": "toggle", "key": "platforms/a2a", "enable": False}),
    ("one", "spawn_tree.save", {"subagents": [{"goal": "Look"}], "label": "Search"}),
    ("saved", "spawn_tree.list", {"cross_session": True}),
    ("saved", "spawn_tree.load", {"path": "$spawn_tree.save.path"}),
    ("png", "image.attach_bytes", LIVE | {"content_base64": PIXEL}),
    ("not-base64", "image.attach_bytes", LIVE | {"content_base64": "!"}),
    ("sent", "image.attach", LIVE | IMAGE),
    ("image", "input.detect_drop", LIVE | {"text": IMAGE["path"]}),
    ("sent", "image.detach", LIVE | IMAGE),
    ("upload", "file.attach", LIVE | {"data_url": "data:text/plain;base64,T0s=", "name": "a.txt"}),
    ("file", "input.detect_drop", LIVE | {"text": "$file.attach.path"}),
    ("missing", "file.attach", LIVE | {"path": "/nowhere/a.txt"}),
    ("question", "llm.oneshot", {"instructions": "Be brief.", "input": "Hello"}),
    ("no-turn", "command.dispatch", LIVE | {"name": "undo"}),
    ("first", "prompt.submit", LIVE | {"text": "Hello"}),
    *[
        ("after-turn", f"session.{name}", LIVE)
        for name in ("usage", "history", "context_breakdown", "activate", "status")
    ],
    *[("after-turn", name, {}) for name in ("session.list", "profiles.list", "projects.tree")],
    ("after-turn", "session.resume", STORED),
    ("newest", "message.react", LIVE | {"newest_role": "assistant", "emoji": "👍"}),
    ("reacted", "session.history", LIVE),
    *[(name, "slash.exec", LIVE | {"command": name}) for name in ("help", "status", "usage", "model")],
    ("queue", "slash.exec", LIVE | {"command": "queue Later"}),
    ("retry", "command.dispatch", LIVE | {"name": "retry"}),
    ("second", "prompt.submit", LIVE | {"text": "Again"}),
    ("after-turn", "session.branch", LIVE),
    ("undo", "command.dispatch", LIVE | {"name": "undo"}),
    ("goal", "command.dispatch", LIVE | {"name": "goal", "arg": "Ship it"}),
    ("with-goal", "session.control.read", LIVE),
    ("clear", "session.control", LIVE | {"action": "goal.clear"}),
    ("other", "config.set", LIVE | {"key": "model", "value": "big"}),
    ("unconfigured", "model.options", {"include_unconfigured": True}),
]
