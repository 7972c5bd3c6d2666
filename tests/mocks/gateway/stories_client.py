"""A story for each method with which a client attaches files, runs commands and switches features."""

from hermes_testkit.conformance.suites.gateway.recipes import PIXEL
from tests.mocks.gateway.stories import Story
from tests.mocks.gateway.stories_sessions import CREATE, EVENTS, HISTORY, LIST, TALKED, after_a_turn, live

UPLOAD = live("image.attach_bytes", content_base64=PIXEL)
IMAGE = {"path": "$image.attach_bytes.path"}
FILE = live("file.attach", data_url="data:text/plain;base64,T0s=", name="notes.txt")
PASTE = ("paste.collapse", {"text": "One\nTwo"})
TREE = ("spawn_tree.save", {"subagents": [{"goal": "Look"}]})
VOICE_ON = ("voice.toggle", {"action": "on"})
BEE = ("profiles.create", {"name": "bee"})
PLUGIN_OFF = ("plugins.manage", {"action": "toggle", "name": "basic", "enable": False})


def stories(names, **story):
    return dict.fromkeys(names.split(), Story(**story))


async def script_a_reply(client):
    client.gateway.scripts.add("Scripted")


STORIES = {
    "bot_relay.deliver": Story(cause=BEE, probe=("bot_relay.deliver", {"profile": "bee", "message": "Hi"})),
    "complete.path": Story(cause=BEE, probe=("complete.path", {"word": "@b"})),
    **stories(
        "delegation.pause delegation.status", cause=("delegation.pause", {}), probe=("delegation.status", {})
    ),
    "file.attach": Story(given=[CREATE], cause=FILE, probe=FILE),
    **stories(
        "image.attach image.attach_bytes",
        given=[CREATE, UPLOAD],
        cause=live("image.attach", **IMAGE),
        probe=live("image.attach_bytes", content_base64=PIXEL),
    ),
    "image.detach": Story(
        given=[CREATE, UPLOAD], cause=live("prompt.submit", text="See"), probe=live("image.detach", **IMAGE)
    ),
    "input.detect_drop": Story(
        given=[CREATE],
        cause=FILE,
        probe=live("input.detect_drop", text="/opt/data/attachments/notes.txt Why?"),
    ),
    "insights.get": after_a_turn(("insights.get", {})),
    "llm.oneshot": Story(cause=script_a_reply, probe=("llm.oneshot", {"input": "Hi"})),
    "message.react": Story(
        given=TALKED, cause=live("message.react", newest_role="user", emoji="👍"), probe=HISTORY
    ),
    "paste.collapse": Story(cause=PASTE, probe=PASTE),
    **stories("plugins.manage", cause=PLUGIN_OFF, probe=("plugins.manage", {})),
    "preview.restart": Story(
        given=[CREATE], cause=live("preview.restart", url="http://a.test"), probe=EVENTS
    ),
    "setup.status": Story(cause=BEE, probe=("setup.status", {"profile": "bee"})),
    "setup.runtime_check": Story(
        cause=("model.save_key", {"slug": "openrouter", "api_key": "key"}),
        probe=("setup.runtime_check", {"provider": "openrouter"}),
    ),
    "slash.exec": Story(given=[CREATE], cause=live("slash.exec", command="title Plans"), probe=LIST),
    **stories("spawn_tree.list spawn_tree.save", cause=TREE, probe=("spawn_tree.list", {})),
    "spawn_tree.load": Story(
        cause=TREE, probe=("spawn_tree.load", {"path": "/opt/data/spawn-trees/default/1.json"})
    ),
    "voice.record": Story(cause=VOICE_ON, probe=("voice.record", {})),
    "voice.toggle": Story(cause=VOICE_ON, probe=("voice.toggle", {})),
}
