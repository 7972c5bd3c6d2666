"""The stories: what is said and done in real Hermes, and which hooks each is there to reach."""

from typing import Any, Literal

StoryName = Literal["cli", "gateway", "terminal", "delegation", "failure", "kanban"]

PROMPTS = ("Which skills are there?", "And what about now?", "Start afresh, please.")
# Built-in tools that change nothing and start no shell: one call that succeeds, and one that fails.
_LOOKUPS = [{"tool": "skills_list"}, {"tool": "skill_view", "arguments": {"name": "no-such-skill"}}, "Done."]
_SKILL = "---\nname: greeting\ndescription: Greets.\n---\nSay hello.\n"

# The model's answer to the first prompt. All of it stays in the throwaway home.
SCRIPTS: dict[str, list[Any]] = {
    "cli": _LOOKUPS,
    "gateway": _LOOKUPS,
    "terminal": [
        "I will try a few things.",
        {"tool": "terminal", "arguments": {"command": "echo hello"}},
        {"tool": "terminal", "arguments": {"command": "ls no-such-file"}},
        {"tool": "write_file", "arguments": {"path": "hello.py", "content": "print('hello')\n"}},
        {"tool": "skill_manage", "arguments": {"action": "create", "name": "greeting", "content": _SKILL}},
        {"approval": "rm -rf ./no-such-folder"},  # nobody answers, so Hermes denies it
        "Done.",
    ],
    "delegation": [{"tool": "delegate_task", "arguments": {"goal": "Say hello."}}, "Done."],
    "failure": [{"error": 400}],
}

_TOOL_HOOKS = ("pre_tool_call", "post_tool_call", "transform_tool_result")
_PREFIXES: dict[StoryName, tuple[str, ...]] = {
    "gateway": ("pre_gateway_dispatch", "on_session_reset", "pre_command", "on_stream_"),
    "terminal": (
        *("transform_terminal_output", "pre_approval_request", "post_approval_response", "pre_verify"),
        *("pre_auxiliary_call", "post_auxiliary_call", "on_interim_message", "on_skill_lifecycle"),
    ),
    "delegation": ("subagent_",),
    "failure": ("api_request_error", "transform_api_error_classification"),
    "kanban": ("kanban_", "on_kanban_"),
}


def story_for(hook: str) -> StoryName:
    """Return the first story in which Hermes may fire a hook."""
    for story, prefixes in _PREFIXES.items():
        if hook.startswith(prefixes):
            return story
    return "gateway" if ":" in hook else "cli"


def stories_for(hook: str) -> list[StoryName]:
    """Return every story that a hook is judged in."""
    return ["cli", "terminal"] if hook in _TOOL_HOOKS else [story_for(hook)]
