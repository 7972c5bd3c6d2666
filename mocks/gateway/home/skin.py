"""The skin from which clients take their colours and labels."""

from ..messages import Json
from .profile import Profile

DARK = {"banner_title": "#F2C14E", "ui_accent": "#E09F3E", "ui_ok": "#5FB878", "ui_error": "#E5605A"}
LIGHT = {"banner_title": "#8A6A00", "ui_accent": "#9C6410", "ui_ok": "#276B3C", "ui_error": "#B0302A"}
HELP_HEADER = "Commands"


def skin_of(profile: Profile) -> Json:
    """The profile's skin. Every name has the same few colours; clients have defaults for the rest."""
    return {
        "name": str(profile.config.get("display.skin", "default")),
        "colors": dict(DARK),
        "light_colors": dict(LIGHT),
        "dark_colors": {},
        "branding": {
            "agent_name": "Hermes Agent",
            "welcome": "This is a mock of Hermes. /help lists its commands.",
            "goodbye": "Bye.",
            "response_label": " Hermes ",
            "prompt_symbol": "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}",
            "help_header": HELP_HEADER,
        },
        "banner_logo": "",
        "banner_hero": "",
        "tool_prefix": "┊",
        "help_header": HELP_HEADER,
    }
