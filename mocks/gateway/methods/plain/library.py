"""Pets, skills, memories and generated images, of which a fresh profile has none."""

from ...messages import Json
from ...rpc.answers import PLAIN_ANSWERS, PROFILE, Answer, Lack, Param, Refusal, by_param, each, needs
from ...rpc.call import MethodCall
from ..plugins import BUNDLED

NAMES_PET = (PROFILE, needs(4004, "slug"))
NO_GENERATOR = "no image generator is set up"
NO_SKILLS = {"added": [], "removed": [], "unchanged": [], "total": 0, "commands": 0}
MAX_FRAMES = 240


def _pet_scale(call: MethodCall) -> float:
    try:
        return max(0.1, min(3.0, float(call.params["scale"])))
    except (KeyError, TypeError, ValueError):
        return Refusal(4004, "scale must be a number")(call)


def _no_image(call: MethodCall) -> Json:
    return {"available": False} | ({} if call.flag("probe") else {"success": False, "error": NO_GENERATOR})


def _empty_frames(call: MethodCall) -> list[Json]:
    count = max(2, min(MAX_FRAMES, call.number("frames", 48)))
    frame = {"date": "", "visible": 0, "grid": [[["Nothing learned so far.", "dim", 1.0]]], "labels": []}
    return [frame | {"reveal": index / (count - 1)} for index in range(count)]


PLAIN_ANSWERS.update(
    {
        **each("pet.cells pet.info pet.info.meta", Answer({"enabled": False}, PROFILE)),
        **each("pet.export pet.rename pet.select", Answer(Lack(5031, "no such pet"), *NAMES_PET)),
        **each("pet.remove pet.thumb", Answer({"ok": False, "slug": Param("slug")}, *NAMES_PET)),
        "pet.cancel": Answer({"ok": True}),
        "pet.disable": Answer({"ok": True}, PROFILE),
        "pet.gallery": Answer({"enabled": False, "active": "", "pets": []}, PROFILE),
        "pet.generate": Answer(Lack(5031, NO_GENERATOR), needs(4004, "prompt", "referenceImage")),
        "pet.generate.status": Answer({"available": False, "providers": []}),
        "pet.hatch": Answer(Lack(4004, "no draft has that token"), needs(4004, "token"), needs(4004, "name")),
        "pet.scale": Answer({"ok": True, "scale": _pet_scale}, PROFILE),
        # Hermes lists the plugins that it loaded when it started, whatever has been switched since.
        "plugins.list": Answer(
            {"plugins": [{"name": key, "version": "?", "enabled": True} for key in BUNDLED]}
        ),
        "mcp.catalog": Answer({"servers": []}, PROFILE),
        "image.generate": Answer(_no_image),
        "skills.manage": Answer(
            by_param(
                "action",
                {
                    "list": {"skills": {}},
                    "search": {"results": []},
                    "browse": {"items": [], "page": 1, "total_pages": 1, "total": 0},
                    "inspect": {"info": {}},
                    # Hermes says so whether or not it found the skill.
                    "install": {"installed": True, "name": Param("query")},
                },
                Refusal(4017, "unknown skills action"),
            ),
            PROFILE,
        ),
        "skills.reload": Answer({"output": "No skills are installed.", "result": NO_SKILLS}),
        **each(
            "learning.delete learning.detail learning.edit",
            Answer({"ok": False, "message": "No skill or memory has that id."}),
        ),
        "learning.frames": Answer(
            {
                "frames": _empty_frames,
                "legend": [
                    {"glyph": "●", "style": "skill", "label": "0 skills"},
                    {"glyph": "◆", "style": "memory", "label": "0 memories"},
                ],
                "categories": [],
                "buckets": [],
                "summary": ["No skills and no memories"],
                "axis": {"start": "oldest", "end": "now"},
                "count": 0,
                "cols": lambda call: max(20, call.number("cols", 80)),
                "rows": lambda call: max(10, call.number("rows", 24)),
            }
        ),
        "profiles.remember_onboarding": Answer(
            {"saved": True, "profile": "default", "target": "user"},
            lambda call: (
                isinstance(call.params.get("answers"), dict) or Refusal(5067, "answers required")(call)
            ),
        ),
    }
)
