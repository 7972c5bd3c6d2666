"""The promises of a claims file, events apart."""

from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from itertools import groupby
from typing import Any

import msgspec

from ....doubles.upstream import UpstreamRequest
from ....engine.check import LAST, Blocked, Body, Check, Failed, Unsupported
from ....engine.omissions import leave_out
from ....engine.runner import evidence
from ..calls import ToolOutcome, load_recipe, make_calls, perform
from ..claims import ClaimedCall, ClaimedStep, Claims, Resume, filled, holds, pick, text_of
from ..plugin_runs import PluginRuns, load, require_reach
from ..process import Died
from ..stories import PROMPTS
from .declare import CLAIMS, by_name, for_each, listed
from .hooks import user_messages
from .loading import require_loaded
from .tools import as_json

NOT_CLAIMED = "no claims file claims it"


def claim(id: str, subjects: Callable[[Claims], Mapping[str, Any]], **fields: Any) -> Callable[[Body], Check]:
    """Declare a check that runs for each subject in the claims file."""

    async def lister(runs: PluginRuns) -> Mapping[str, Any]:
        return subjects(runs.claims)

    return for_each(lister, f"claims.{id}", none=NOT_CLAIMED, source=CLAIMS, **fields)


@claim("key", lambda claims: {claims.key: None} if claims.key and not claims.shim else {})
async def has_its_key(runs: PluginRuns, key: str, _: None) -> None:
    """The plugin is enabled by the key that it claims."""
    if key not in (keys := runs.homes.keys(runs.homes.mode)):
        raise Failed(f"the key {key}", f"its keys: {listed(keys)}")
    if runs.subject.folder and key != runs.subject.folder_key:
        raise Failed(f"the key {key}", f"its plugin.yaml makes it {runs.subject.folder_key}")


@claim("modes", lambda claims: dict.fromkeys(claims.modes))
async def loads_in_mode(runs: PluginRuns, mode: str, _: None) -> None:
    """It loads in each claimed way, with the same tools and hooks; as a directory, without its package."""
    subject = runs.subject
    if mode == "entry-point" and not subject.entry_points:
        if subject.is_folder:
            raise Blocked("a folder has no entry point: check the project or its wheel")
        raise Failed("an entry point in the group hermes_agent.plugins", "it has none")
    if mode == "directory" and not subject.folder:
        raise Failed("a folder with plugin.yaml and __init__.py", "it has none")
    usual = await runs.best()
    loading = await runs.as_directory() if mode == "directory" and subject.entry_points else usual
    require_loaded(loading, f"it loads by {mode}")
    here, there = (sorted(by_name([*each.tools, *each.hooks])) for each in (loading, usual))
    if usual.errors:
        leave_out("comparing what it registers", Blocked("it does not load in its usual way"))
    elif here != there:
        raise Failed(f"it registers {listed(there)}", f"it registers {listed(here)}")


@claim("tools", lambda claims: dict.fromkeys(claims.tools))
async def offers_tool(runs: PluginRuns, name: str, _: None) -> None:
    """With its key set, each claimed tool is offered to the model, in the claimed toolset."""
    tools, toolset = by_name((await runs.loaded()).tools), runs.claims.toolset
    if name not in tools:
        raise Failed(f"the tool {name}", f"its tools: {listed(tools)}")
    if toolset and tools[name][-1]["toolset"] != toolset:
        raise Failed(f"the toolset {toolset}", f"it is in {tools[name][-1]['toolset']}")
    if name not in (await runs.loaded()).visible:
        raise Failed("it is offered to the model", "its check_fn hides it", fix="see `secrets` and `env`")


@claim("skills", lambda claims: dict.fromkeys(claims.skills))
async def has_skill(runs: PluginRuns, name: str, _: None) -> None:
    """It registers each claimed skill."""
    if name not in (skills := by_name((await runs.loaded()).probe.noted("skill"))):
        raise Failed(f"the skill {name}", f"its skills: {listed(skills)}")


@claim("hooks", lambda claims: dict.fromkeys(claims.hooks))
async def has_hook(runs: PluginRuns, name: str, _: None) -> None:
    """It registers each claimed hook."""
    if name not in (hooks := by_name((await runs.loaded()).hooks)):
        raise Failed(f"a callback for {name}", f"its hooks: {listed(hooks)}")


@claim("recipes", lambda claims: claims.recipes)
async def recipe_loads(runs: PluginRuns, name: str, _: str) -> None:
    """Each piece of plugin code from its documentation loads."""
    require_loaded(await load_recipe(runs, name), "Hermes loads it")


@claim("context", lambda claims: {"pre_llm_call": claims.context} if claims.context else {})
async def injects_context(runs: PluginRuns, _: str, text: str) -> None:
    """The claimed text reaches the model after the user's words."""
    for message in user_messages(await runs.told(), PROMPTS[0]) or [""]:
        if text not in message.partition(PROMPTS[0])[2]:
            raise Failed(f"{text!r} after the prompt", f"the user message ends in {message[-200:]!r}")


def judge(answer: ToolOutcome, place: str = "") -> Any:
    """Hold a call to what its step claims, and return its result."""
    step, result = answer.step, as_json(answer.result)
    names_query = any("?" in pattern for pattern in (*(step.requests or ()), *step.sent_once))

    def shown(request: UpstreamRequest) -> str:
        return f"{request}?{request.query}" if names_query and request.query else str(request)

    requests = [*map(shown, answer.requests)]
    exchange = {"tool": step.tool, "arguments": step.arguments, "upstream": requests, "result": result}

    def failed(expected: str, observed: str) -> Failed:
        require_reach(list(answer.refused))
        return Failed(place + expected, observed, exchange=exchange)

    if step.blocked is not None and step.blocked != answer.blocked:
        if step.blocked:
            raise failed(f"{step.tool} is blocked", "Hermes would have run it")
        raise failed(f"{step.tool} runs", f"it was blocked: {text_of(result)}")
    for path, wanted in step.expect.items():
        if not holds(found := pick(result, path), wanted):
            seen = (
                f"no {path} in {text_of(result)}" if found is msgspec.UNSET else f"{path} = {text_of(found)}"
            )
            raise failed(f"{path} = {text_of(wanted)}", seen)
    for text in step.contains:
        if text_of(text) not in text_of(result) and text_of(text) not in text_of(answer.result):
            raise failed(f"a result that contains {text!r}", text_of(result))
    for text in step.lacks:
        if text_of(text) in text_of(result) or text_of(text) in text_of(answer.result):
            raise failed(f"a result without {text!r}", text_of(result))
    for pattern in step.sent_once:
        sent = [request for request in answer.requests if request.matches(pattern)]
        keys = {request.idempotency_key for request in sent}
        if not sent:
            raise failed(f"{pattern} is sent once", f"the requests: {listed(requests)}")
        if len(sent) > 1 and (len(keys) > 1 or not all(keys)):
            how = "no idempotency key" if not any(keys) else "different idempotency keys"
            raise failed(f"{pattern} is sent once", f"it was sent {len(sent)} times, with {how}")
    # A retry is the same request again.
    distinct = [next(group) for _, group in groupby(answer.requests, shown)]
    if step.requests is not None and not (
        len(distinct) == len(step.requests)
        and all(request.matches(pattern) for request, pattern in zip(distinct, step.requests, strict=True))
    ):
        raise failed(
            f"the requests: {listed(step.requests)}", f"the requests: {listed(map(shown, distinct))}"
        )
    for path in step.save.values():
        if pick(result, path) in (msgspec.UNSET, None):
            raise failed(f"a result with {path}", text_of(result))
    if step.has_stand_in:  # a guard that cannot reach its service blocks all or nothing, whatever the call
        require_reach(list(answer.refused))
    return result


async def _require_tool(runs: PluginRuns, step: ClaimedStep) -> None:
    """Fail unless the tool is the plugin's own: a claims file may never run Hermes's `terminal`."""
    if step.tool not in (tools := await runs.own_tools()) and not step.has_stand_in:
        raise Failed(f"the tool {step.tool}", f"its tools: {listed(tools)}")


@claim("calls", lambda claims: {call.name: call for call in claims.calls})
async def call_answers(runs: PluginRuns, name: str, call: ClaimedCall) -> None:
    """Each claimed call, against the stub's replies, gives the claimed result or error."""
    await _require_tool(runs, call)
    answer = (await make_calls(runs, tuple(call.without_modules)))[name]
    if isinstance(answer, Died):
        raise Failed("a result", answer.reason)
    judge(answer)


@claim("resumes", lambda claims: {resume.name: resume for resume in claims.resumes})
async def work_resumes(runs: PluginRuns, _: str, resume: Resume) -> None:
    """Work that one process starts, the next can go on with."""
    homes, saved = runs.homes, {}
    async with AsyncExitStack() as stack:
        home = None
        for number, step in enumerate(resume.steps, 1):
            await _require_tool(runs, step)
            if home is None or resume.new_home:
                home = await stack.enter_async_context(homes.home(homes.mode))
            home.values |= saved
            async with homes.probe("resume", home) as probe:
                await load(probe, home.keys)
                answer = await perform(probe, home, step)
            result = judge(answer, f"in process {number}, ")
            saved |= {name: pick(result, path) for name, path in step.save.items()}


@claim("headers", lambda claims: claims.upstream.headers, phase=LAST)
async def sends_header(runs: PluginRuns, name: str, value: Any) -> None:
    """Every request to the upstream carries each claimed header."""
    if not runs.homes.received:
        await runs.loaded()
        raise Unsupported("no request reached the stub upstream: point the plugin at ${upstream} in `env`")
    for home in runs.homes.made:
        wanted = text_of(filled(value, home.values))
        for request in home.upstream.received:
            if (found := request.headers.get(name.lower())) != wanted:
                raise Failed(f"{name}: {wanted}", f"{request} has {f'{name}: {found}' if found else 'none'}")
    evidence(f"{name} is in all {len(runs.homes.received)} requests")
