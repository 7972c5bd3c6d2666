"""Hermes's built-in toolsets, and which of them a profile has switched on."""

from .profile import Profile

BROWSER_ACTIONS = """back cdp click console dialog exec get_images navigate press scroll snapshot type
    vault_enter_code vault_fill vault_list vault_save_login vault_unlock vision"""
TOOLSETS: dict[str, tuple[str, ...]] = {
    "browser": tuple(f"browser_{action}" for action in BROWSER_ACTIONS.split()),
    "clarify": ("clarify",),
    "code_execution": ("execute_code",),
    "computer_use": ("computer_use",),
    "connections": ("manage_connections",),
    "cronjob": ("cronjob_manage",),
    "delegation": ("delegate_task",),
    "file": ("patch", "read_file", "search_files", "write_file"),
    "homeassistant": ("ha_call_service", "ha_get_state", "ha_list_entities", "ha_list_services"),
    "image_gen": ("image_generate",),
    "memory": ("memory",),
    "session_search": ("session_search",),
    "skills": ("skill_manage", "skill_view", "skills_list"),
    "terminal": ("process_manage", "terminal"),
    "todo": ("todo_list",),
    "tts": ("text_to_speech",),
    "video": ("video_analyze",),
    "vision": ("vision_analyze",),
    "web": ("web_extract", "web_search"),
    "x_search": ("x_search",),
}
OFF_BY_DEFAULT = frozenset({"homeassistant", "video", "x_search"})
SELECTION = "platform_toolsets.cli"


def selected_toolsets(profile: Profile) -> list[str]:
    """The toolsets that `tools.configure` has left on."""
    chosen = profile.config.get(SELECTION)
    if isinstance(chosen, list):
        return [name for name in TOOLSETS if name in chosen]
    return [name for name in TOOLSETS if name not in OFF_BY_DEFAULT]


def enabled_toolsets(profile: Profile) -> list[str]:
    """The toolsets in force: a pin by `profiles.configure` wins over the selection."""
    pinned = profile.config.get("tools.enabled_toolsets")
    if isinstance(pinned, list):
        return [name for name in TOOLSETS if name in pinned]
    return selected_toolsets(profile)
