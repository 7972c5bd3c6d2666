"""The plugin's hooks: as registered, and in scripted turns."""

import json
import re
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

from ....doubles.model import messages
from ....engine.check import Blocked, Failed, Unsupported, check
from ....engine.omissions import leave_out
from ....engine.runner import evidence, keep_going
from ..keywords import KEYWORDS, KEYWORDS_OF, LATER_KEYWORDS
from ..plugin_runs import PluginRuns, Story, require_reach, unreached
from ..process import Note
from ..stories import PROMPTS, stories_for, story_for
from .declare import HOOKS, by_name, for_each, listed
from .returns import ignored
from .signatures import callable_mismatch

_NO_HOOKS = "it registers no hook"
_NO_KNOWN_HOOKS = "it registers no hook that Hermes has"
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


@for_each(_known_hooks, "hooks.signature", none=_NO_KNOWN_HOOKS, source=HOOKS)
async def callbacks_fit(runs: PluginRuns, name: str, hooks: list[Note]) -> None:
    """Each callback accepts the keywords that Hermes passes, and is one that Hermes will run."""
    facts = (await runs.idle()).facts
    if not facts["awaits"] and any(hook["callback"]["coroutine"] for hook in hooks):
        raise Failed("a plain function", f"it is async, and Hermes {facts['version']} never awaits it")

    def problem(keywords: set[str]) -> str:
        found = (callable_mismatch(hook["callback"], keywords, filtered=facts["filters"]) for hook in hooks)
        return next(filter(None, found), "")

    keywords = KEYWORDS.get(name, {"any keyword"})
    # Another release may pass other keywords.
    if problem(keywords) and (facts["version"] != KEYWORDS_OF or name not in KEYWORDS):
        fired = by_name((await runs.told(story_for(name))).noted("fired")).get(name)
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


async def _firings(runs: PluginRuns, name: str) -> tuple[list[Story], list[Note]]:
    """Return a hook's stories, and each run of the plugin's callbacks for it."""
    stories = [await runs.story(kind) for kind in stories_for(name)]
    return stories, [ran for story in stories for ran in story.noted("ran", "hook") if ran["name"] == name]


@for_each(_runnable_hooks, "hooks.fire", none=_NO_KNOWN_HOOKS, source=HOOKS)
async def hooks_fire(runs: PluginRuns, name: str, hooks: list[Note]) -> None:
    """In the stories, each callback runs and raises nothing."""
    stories, calls = await _firings(runs, name)
    for ran in calls:
        if "error" in ran:
            require_reach(ran["refused"])
            raise Failed("it returns", f"it raised {ran['error']}", fix="Hermes only logs this, and goes on")
    if any(ran.get("deferred") for ran in calls) and not any(ran.get("awaited") for ran in calls):
        raise Failed(
            "it runs when Hermes fires the hook",
            "it returns a coroutine, which Hermes never awaits",
            fix="make it a plain function",
        )
    if why := unreached((probe for story in stories for probe in story.probes), "hook", name):
        raise why
    if calls:
        return
    is_fired = any(name in by_name(story.noted("fired")) for story in stories)
    if hooks and all(hook["callback"]["callable"] for hook in hooks) and not is_fired:
        trouble = "".join(f": {story.trouble}" for story in stories if story.trouble)
        raise Blocked(f"the {story_for(name)} story did not make Hermes fire this hook{trouble}")
    raise Failed("it runs when Hermes fires the hook", "it never ran")


async def _in_source(runs: PluginRuns, name: str, part: str) -> list[tuple[Note, set[str]]]:
    """Return a hook's `reads` or `returns`, each with all the hooks whose callbacks share that code."""
    sources = (await runs.loaded()).sources
    return [
        (item, {other["name"] for other in sources if item in other.get(part, ())})
        for source in sources
        if source["name"] == name
        for item in source.get(part, ())
    ]


@for_each(_known_hooks, "hooks.keywords", none=_NO_KNOWN_HOOKS, source=HOOKS)
async def keywords_are_passed(runs: PluginRuns, name: str, _: Any) -> None:
    """A callback reads no keyword that Hermes never passes, unless as an alternative to one that it does."""
    own = [source for source in (await runs.loaded()).sources if source["name"] == name]
    if not own or not all("reads" in source for source in own):
        leave_out("a callback", why := Unsupported("Python cannot find its source"))
        if not any("reads" in source for source in own):
            raise why
    version = (await runs.idle()).facts["version"]

    async def passed(hook: str) -> set[str]:
        keywords = KEYWORDS.get(hook, set()) | LATER_KEYWORDS.get(hook, set())
        if version != KEYWORDS_OF:
            fired = by_name((await runs.story(story_for(hook))).noted("fired")).get(hook, [])
            keywords |= {keyword for note in fired for keyword in note["keywords"]}
        return keywords

    missing: dict[str, str] = {}
    for read, hooks in await _in_source(runs, name, "reads"):
        if not (keywords := await passed(name)):
            raise Blocked(f"its keywords in Hermes {version} were not seen")
        if keywords.isdisjoint(read["alternatives"]):
            shared = [await passed(hook) for hook in hooks]
            if all(each and each.isdisjoint(read["alternatives"]) for each in shared):
                missing.setdefault(read["keyword"], read["place"])
    for keyword, place in missing.items():
        with keep_going():
            keywords = sorted(KEYWORDS.get(name) or await passed(name))
            near = [other for other in keywords if keyword in other or other in keyword]
            near = near or get_close_matches(keyword, keywords, 1, 0.75)
            fix = f"did you mean {' or '.join(near)}?" if near else f"Hermes passes {listed(keywords)}"
            seen = f"it reads `{keyword}` ({place}), which Hermes never passes to {name}"
            raise Failed("only keywords that Hermes passes", seen, cause=f"{name} {keyword}", fix=fix)


@for_each(_runnable_hooks, "hooks.returns", none=_NO_KNOWN_HOOKS, source=HOOKS)
async def returns_take_effect(runs: PluginRuns, name: str, _: Any) -> None:
    """A callback returns no veto or replacement that Hermes ignores, in a story or in its source."""
    modifies = (await runs.idle()).facts["modifies"]

    def require_effect(*values: tuple[Any, str]) -> None:
        if values and (form := ignored(name, values[0][0], modifies=modifies)):
            shown = dict.fromkeys(f"{json.dumps(value):.200}{place}" for value, place in values)
            raise Failed(form, f"it returns {' and '.join(shown)}, which Hermes ignores")

    require_effect(
        *(
            (literal["value"], f" ({literal['place']})")
            for literal, hooks in await _in_source(runs, name, "returns")
            if all(ignored(hook, literal["value"], modifies=modifies) for hook in hooks)
        )
    )
    stories, calls = await _firings(runs, name)
    returned = [ran for ran in calls if "result" in ran]
    for ran in returned:
        # What is not JSON arrives as its repr, which must not pass for a string.
        if isinstance(ran["result"], str) == (ran["type"] == "str"):
            require_effect((ran["result"], ""))
    if why := unreached((probe for story in stories for probe in story.probes), "hook", name):
        raise why
    if not returned:
        raise Blocked("no callback for this hook returned in the stories")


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
