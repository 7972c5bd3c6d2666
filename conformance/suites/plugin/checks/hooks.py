"""The plugin's hooks: as registered, and in scripted turns."""

import re
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

from ....doubles.model import messages
from ....engine.check import Failed, Unsupported, check
from ....engine.omissions import leave_out
from ....engine.runner import evidence
from ..claims import story_for
from ..keywords import KEYWORDS, KEYWORDS_OF
from ..plugin_runs import PROMPTS, PluginRuns, Story, require_reach
from ..process import Note
from .declare import HOOKS, by_name, for_each, listed
from .signatures import mismatch

_NO_HOOKS = "it registers no hook"
_LIKE_CONTEXT = re.compile("context|prompt|message|content|text", re.IGNORECASE)
SPILL_CHARACTERS = 10_000  # Hermes moves longer context into a file


async def _hooks(runs: PluginRuns) -> dict[str, list[Note]]:
    return by_name((await runs.best()).hooks or (await runs.loaded()).hooks)


async def _known_hooks(runs: PluginRuns) -> dict[str, list[Note]]:
    known = (await runs.idle()).facts["hooks"]
    return {name: hooks for name, hooks in (await _hooks(runs)).items() if name in known}


@for_each(_hooks, "hooks.exist", none=_NO_HOOKS, source=HOOKS)
async def names_exist(runs: PluginRuns, name: str, _: Any) -> None:
    """Each hook is one that this Hermes has."""
    facts = (await runs.idle()).facts
    if name not in facts["hooks"]:
        fix = "".join(f"did you mean {near}?" for near in get_close_matches(name, facts["hooks"], 1, 0.75))
        if ":" in name:
            fix = "gateway events go to a folder with HOOK.yaml and handler.py, not to register_hook"
        raise Failed(f"a hook of Hermes {facts['version']}", f"{name} is none, and will never fire", fix=fix)


@for_each(_known_hooks, "hooks.signature", none="it registers no hook that Hermes has", source=HOOKS)
async def callbacks_fit(runs: PluginRuns, name: str, hooks: list[Note]) -> None:
    """Each callback accepts the keywords that Hermes passes, and is one that Hermes will run."""
    facts = (await runs.idle()).facts
    if not facts["awaits"] and any(hook["callback"]["coroutine"] for hook in hooks):
        raise Failed("a plain function", f"it is async, and Hermes {facts['version']} never awaits it")

    def problem(keywords: set[str]) -> str:
        found = (mismatch(hook["callback"], keywords, filtered=facts["filters"]) for hook in hooks)
        return next(filter(None, found), "")

    keywords = KEYWORDS.get(name, {"any keyword"})
    # Another release may pass other keywords.
    if problem(keywords) and (facts["version"] != KEYWORDS_OF or name not in KEYWORDS):
        fired = by_name((await runs.told()).noted("fired")).get(name)
        if not fired:
            raise Unsupported(f"its keywords in Hermes {facts['version']} were not seen")
        keywords = set(fired[0]["keywords"])
    if problem(keywords):
        raise Failed("a callback that takes Hermes's keywords", problem(keywords), fix="take `**kwargs`")


async def _runnable_hooks(runs: PluginRuns) -> dict[str, list[Note]]:
    await runs.loaded()
    hooks = await _known_hooks(runs)
    if runs.subject.gateway_hooks:
        hooks |= {
            name: [] for name in by_name((await runs.told("gateway")).noted("ran", "hook")) if ":" in name
        }
    return hooks


@for_each(_runnable_hooks, "hooks.fire", none="it registers no hook that Hermes has", source=HOOKS)
async def hooks_fire(runs: PluginRuns, name: str, hooks: list[Note]) -> None:
    """In scripted turns, each callback runs and raises nothing."""
    story = await runs.story(story_for(name))
    calls = by_name(story.noted("ran", "hook")).get(name, [])
    for ran in calls:
        if "error" in ran:
            require_reach(ran["refused"])
            raise Failed("it returns", f"it raised {ran['error']}", fix="Hermes only logs this, and goes on")
    if calls:
        return
    if (
        hooks
        and all(hook["callback"]["callable"] for hook in hooks)
        and name not in by_name(story.noted("fired"))
    ):
        raise Unsupported("the scripted turns do not fire this hook")
    raise Failed("it runs when Hermes fires the hook", "it never ran")


@check("turn.completes", source=HOOKS)
async def turns_complete(runs: PluginRuns) -> None:
    """With the plugin enabled, `hermes chat` completes a turn with tools, and one in the resumed session."""
    if (story := await runs.story("cli")).trouble:
        errors = [f"{ran['name']} raised {ran['error']}" for ran in story.noted("ran") if ran.get("exits")]
        raise Failed("both turns complete", "; ".join([*errors[:1], story.trouble]))
    evidence(f"{len(story.requests)} model requests; hooks fired: {listed(by_name(story.noted('fired')))}")


def injections(story: Story) -> list[tuple[str, list[Any]]]:
    """Each prompt, with what the plugin's pre_llm_call callbacks returned in its turn."""
    return [
        (
            prompt,
            [
                ran["result"]
                for ran in by_name(probe.noted("ran", "hook")).get("pre_llm_call", [])
                if ran.get("result")
            ],
        )
        for prompt, probe in zip(PROMPTS, story.probes, strict=False)
    ]


def user_messages(story: Story, prompt: str) -> list[str]:
    """The last user message of each request in the prompt's turn."""
    last = (text for request in story.requests for text in messages(request, "user")[-1:])
    return [text for text in last if prompt in text]


def _context(result: Any) -> str:
    if isinstance(result, dict) and "context" not in result:
        for key in filter(_LIKE_CONTEXT.search, result):
            raise Failed('{"context": text}', f"it returns the key {key}, which Hermes ignores")
    if isinstance(result, dict):
        return str(result.get("context") or "")
    return result if isinstance(result, str) else ""


@check("turn.context", source=HOOKS)
async def context_lands(runs: PluginRuns) -> None:
    """Context from pre_llm_call lands at the end of the user's message."""
    story, seen = await runs.told(), False
    for prompt, results in injections(story):
        pieces = [text for text in map(_context, results) if text.strip()]
        if any(len(piece) > SPILL_CHARACTERS for piece in pieces):
            leave_out(f"the turn {prompt!r}", Unsupported("Hermes moves so much context into a file"))
            continue
        if not pieces:
            continue
        context, seen = "\n\n".join(pieces).rstrip(), True
        for message in user_messages(story, prompt) or [""]:
            if not message.rstrip().endswith(context):
                raise Failed(
                    f"a user message that ends in {context[-200:]!r}", f"it ends in {message[-200:]!r}"
                )
    if not seen:
        raise Unsupported("it injected no context in the scripted turns, or so much that Hermes filed it")


@check("turn.system-prompt", source=HOOKS)
async def system_prompt_is_stable(runs: PluginRuns) -> None:
    """The system prompt stays byte-identical through a session, so that prompt caches hold."""
    requests = (await runs.told()).requests
    first, *rest = ("\n".join(messages(request, "system", "developer")) for request in requests)
    for number, prompt in enumerate(rest, 2):
        if prompt != first:
            at = next(i for i, pair in enumerate(zip_longest(first, prompt)) if pair[0] != pair[1])
            seen = (
                f"request {number} has {prompt[at : at + 80]!r} where the first has {first[at : at + 80]!r}"
            )
            raise Failed("the same system prompt in every request", seen, fix="return it from pre_llm_call")
    evidence(f"the same in {len(requests)} requests")
