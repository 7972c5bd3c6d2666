"""Hermes's built-in toolsets, and which of them a profile has switched on."""

from __future__ import annotations

from .profile import Profile

TOOLSETS: dict[str, tuple[str, ...]] = {
    "browser": (
        "browser_back",
        "browser_cdp",
        "browser_click",
        "browser_console",
        "browser_dialog",
        "browser_exec",
        "browser_get_images",
        "browser_navigate",
        "browser_press",
        "browser_scroll",
        "browser_snapshot",
        "browser_type",
        "browser_vault_enter_code",
        "browser_vault_fill",
        "browser_vault_list",
        "browser_vault_save_login",
        "browser_vault_unlock",
        "browser_vision",
    ),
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
