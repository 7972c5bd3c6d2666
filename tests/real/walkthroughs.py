"""Sequences of calls whose whole answers are the same on real Hermes and on the mock."""

from tests.mocks.gateway.stories_state import (
    AVATAR,
    BEE,
    DEN,
    DOCS,
    ITEM,
    LOGIN,
    MEMBERS,
    NO_WEB,
    PAGE,
    PROJECT,
    REPLICA,
    REPOS,
    ROOM,
    SITE,
    SOUL,
)

NAMED = {"name": "bee"}
IN_BEE = {"profile": "bee"}
CLOSED_PORT = {"url": "http://127.0.0.1:1/mcp"}
EVENT = {
    "seq": 1,
    "event_id": "e",
    "kind": "message.user",
    "actor": {"kind": "user", "id": "u"},
    "payload": {},
}
SETTINGS = {
    "busy": ["queue", "status", "later"],
    "approvals.mode": ["off", "ask", "manual"],
    "density": ["toggle", "off"],
    "details_mode": ["expanded"],
    "focus": ["on", "off"],
    "indicator": ["ascii", "dots"],
    "mouse": ["wheel", "toggle"],
    "personality": ["pirate", "nobody", "none"],
    "prompt": ["Be kind.", "clear"],
    "reasoning": ["high", "hide", "loud"],
    "statusbar": ["toggle", "on"],
    "theme": ["dark"],
    "fast": ["off", "on"],
    "model": ["", "big"],
    "verbose": ["cycle", "cycle", "new"],
    "display.in_app_tips": ["no", "maybe"],
}


def hermes(*argv):
    return "cli.exec", {"argv": list(argv)}


def replicate(**page):
    return REPLICA[0], REPLICA[1] | {"room_id": "far", "page": PAGE | page}


WALKTHROUGHS = {
    "profiles": [
        BEE,
        BEE,
        *[("profiles.create", {"name": name}) for name in ("a.b", "default", "root")],
        ("profiles.create", {"name": "wasp", "clone_from": "nobody"}),
        SOUL,
        ("profiles.configure", NAMED | {"ui_meta": {"color": "red"}, "description": " Busy "}),
        (
            "profiles.configure",
            NAMED | {"ui_meta": {"color": None}, "ui_meta_expected_revisions": {"color": 0}},
        ),
        *[("profiles.set_asset", NAMED | {"data": data}) for data in ("", "!", "AAAA")],
        AVATAR,
        ("profiles.get_asset", NAMED),
        ("profiles.list", {}),
        ("profiles.set_asset", NAMED | {"clear": True}),
        ("profiles.get_asset", NAMED),
    ],
    "config": [
        step
        for key, values in SETTINGS.items()
        for value in values
        for step in (
            ("config.set", IN_BEE | {"key": key, "value": value}),
            ("config.get", IN_BEE | {"key": key}),
        )
    ],
    "cli": [
        hermes("setup"),
        hermes("-p", "bee", "config", "set", "display.busy_input_mode", "steer"),
        ("config.get", IN_BEE | {"key": "busy"}),
        ("config.get", {"key": "busy"}),
        *[hermes("-p", "bee", "config", "unset", "display.busy_input_mode")] * 2,
        ("config.get", IN_BEE | {"key": "busy"}),
        hermes("-p", "nobody", "config", "set", "a", "b"),
        ("profiles.create", {"name": "ant"}),
        hermes("profile", "delete", "ant", "--yes"),
        ("config.get", {"profile": "ant", "key": "busy"}),
    ],
    "mcp": [
        ("mcp.servers.add", IN_BEE | DOCS | {"config": CLOSED_PORT}),
        ("mcp.servers.add", IN_BEE | DOCS | {"config": CLOSED_PORT}),
        ("mcp.servers.add", IN_BEE | {"name": "other", "preset": "none"}),
        ("mcp.servers.list", {}),
        ("mcp.servers.status", IN_BEE),
        ("mcp.servers.set_api_key", IN_BEE | DOCS | {"value": "Bearer"}),
        ("mcp.servers.set_api_key", IN_BEE | DOCS | {"value": "key"}),
        ("mcp.servers.oauth.poll", IN_BEE | DOCS | {"session_id": "none"}),
        ("mcp.servers.remove", IN_BEE | DOCS),
        ("mcp.servers.remove", IN_BEE | DOCS),
        ("reload.mcp", {}),
        NO_WEB,
        ("tools.configure", {"action": "enable", "names": ["web", "none", "gone:tool"]}),
    ],
    "projects": [
        PROJECT,
        PROJECT,
        ("projects.create", {"name": "Site", "use": True}),
        ("projects.create", {"name": "Bad", "slug": "-"}),
        ("projects.update", SITE | {"color": "red", "name": "Shop"}),
        ("projects.update", SITE | {"name": " "}),
        ("projects.set_primary", SITE | {"path": "/elsewhere"}),
        ("projects.remove_folder", SITE | {"path": "/src/site/"}),
        ("projects.add_folder", SITE | {"path": "/src/docs", "label": "Docs", "is_primary": True}),
        ("projects.delete", {"id": "site-2"}),
        ("projects.archive", SITE),
        REPOS,
        ("projects.tree", {}),
        ("projects.list", IN_BEE),
    ],
    "vault": [
        ITEM,
        ("vault.add", ITEM[1] | {"origin": "shop.test"}),
        ("vault.add", ITEM[1] | {"secret": LOGIN | {"identifier_type": "fax"}}),
        ("vault.list", {}),
        ("vault.list", IN_BEE),
        ("vault.remove", {"id": "$vault.add.id"}),
        ("vault.remove", {"id": "$vault.add.id"}),
    ],
    "cron": [
        *[
            ("cron.manage", {"action": "add", "name": schedule, "schedule": schedule, "prompt": "Hi"})
            for schedule in ("2h", "in 30m", "whenever")
        ],
        ("cron.manage", {"action": "pause", "name": "2h"}),
        ("cron.manage", {}),
        ("cron.manage", IN_BEE),
        ("cron.manage", {"action": "remove", "name": "2h"}),
        ("cron.manage", {"action": "resume", "name": "2h"}),
    ],
    "groups": [
        ROOM,
        ROOM,
        ("groups.create", ROOM[1] | {"name": "Other"}),
        ("groups.create", ROOM[1] | {"room_id": "twins", "members": [MEMBERS[0]] * 2}),
        *[("groups.rename", DEN | {"event_id": "e2", "name": name}) for name in ("Hive", "Hive", "Nest")],
        ("groups.stop", DEN),
        ("groups.log", DEN | {"limit": 1}),
        ("groups.log", DEN | {"since_seq": 9}),
        ("groups.state", DEN),
        ("groups.disband", DEN),
        ("groups.state", DEN),
        ROOM,
        replicate(events=[EVENT | {"seq": 2}]),
        replicate(events=[EVENT], latest_seq=2),
        replicate(events=[EVENT]),
        ("groups.promote", {"room_id": "far", "confirm": True}),
        ("groups.demote", {"room_id": "far", "observed_gateway_id": "far", "observed_epoch": 2}),
        ("groups.demote", {"room_id": "far", "observed_gateway_id": "far", "observed_epoch": 3}),
        ("groups.disband", {"room_id": "far"}),
    ],
}
