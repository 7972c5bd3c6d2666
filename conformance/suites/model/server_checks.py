"""Wire checks without tools: the URL, the name, plain and streamed chat, and the context."""

import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from ...clients.model_endpoint import ServerFault, Unanswered
from ...engine.check import SHOULD, Stopped
from ...engine.runner import evidence
from ...safety.fields import dig
from .cases import Json
from .endpoint import ChatResponse
from .messages import conversation
from .model_run import MINIMUM_CONTEXT, ModelRun, too_small
from .probes import HERMES, OPENAI, Unproven, probe

GREETING = "Reply with the one word: ready"
LONG_PROMPT_WORDS = 12_000

_NO_SUCH_MODEL = (
    r"model\b.{0,200}(not found|not exist|not available|not loaded|not supported|not a valid)"
    r"|(unknown|invalid|no such|unsupported|not a valid) model|model_not_found"
)
# What is allocated comes before what the model was trained for.
_CONTEXT_KEYS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")


def _refuses_model(reply: ChatResponse) -> bool:
    is_named = reply.says(_NO_SUCH_MODEL) or dig(reply.json, "error", "code") == "model_not_found"
    return reply.status >= 400 and not reply.is_page and is_named


def _is_elsewhere(reply: ChatResponse) -> bool:
    """Whether the answer comes from something other than a chat route."""
    if reply.status in (404, 405, 501):
        return not _refuses_model(reply)
    is_unrouted = reply.is_page or reply.says("unexpected endpoint")
    return 300 <= reply.status < 400 or (reply.ok and not dig(reply.json, "choices") and is_unrouted)


async def _look_up(run: ModelRun, url: str) -> ChatResponse:
    """A page that a server need not have."""
    if url not in run.seen:
        run.seen[url] = ChatResponse(url, None, run.endpoint.redactor)
        with suppress(ServerFault, Unanswered):
            run.seen[url] = await run.endpoint.send(url)
    return run.seen[url]


async def _listed(run: ModelRun) -> tuple[ChatResponse, dict[str, Json]]:
    reply = await _look_up(run, f"{run.endpoint.url}/models")
    data = dig(reply.json, "data")
    items = data if isinstance(data, list) else []
    return reply, {item["id"]: item for item in items if isinstance(dig(item, "id"), str)}


def _entry(listed: dict[str, Json], model: str) -> Json | None:
    """Servers list `models/NAME` and `NAME:latest`, and take `NAME:variant` for NAME."""
    names = (model, f"models/{model}", f"{model}:latest", model.rpartition(":")[0])
    by_alias = (
        item for item in listed.values() if isinstance(at := item.get("aliases"), list) and model in at
    )
    return next((listed[name] for name in names if name in listed), None) or next(by_alias, None)


def _alias_fix(reply: ChatResponse, listed: dict[str, Json]) -> str:
    names = ", ".join(reply.quote(name, 60) for name in list(listed)[:4]) + ", …" * (len(listed) > 4)
    return (
        f"Wrong alias: use a name that the server has{f' ({names})' if names else ''}, or serve the model "
        "under yours (llama-server --alias, vLLM --served-model-name)."
    )


@probe("wire.base-url", OPENAI)
async def base_url(run: ModelRun) -> None:
    """The URL is the base of a chat completions API."""
    try:
        first = await run.post(run.request(conversation(GREETING)))
        if first.status in (400, 422) and first.says("temperature"):
            run.sampling = {}
            run.notes.append("The server refuses temperature 0, so the run used its default and may vary.")
            first = await run.post(run.request(conversation(GREETING)))
    except Unanswered as silence:
        raise Stopped(silence.reason, silence.unlock) from None
    run.seen["chat"] = first
    if first.status in (401, 403):
        raise Stopped(f"the server refuses the request ({first.summary}); the key comes from OPENAI_API_KEY")
    if _is_elsewhere(first):
        raise first.failure("a chat completions route", fix=await _better_url(run, first))


async def _better_url(run: ModelRun, first: ChatResponse) -> str:
    url = run.endpoint.url
    bare = url.removesuffix("/completions").removesuffix("/chat").removesuffix("/models")
    origin = urlsplit(url)._replace(path="").geturl()
    for other in dict.fromkeys((bare, bare.removesuffix("/v1") + "/v1", f"{origin}/v1", origin)):
        with suppress(ServerFault, Unanswered):
            if other != url and not _is_elsewhere(await run.post(first.request or {}, other)):
                return (
                    f"The URL lacks /v1: use {other}" if other == f"{url}/v1" else f"Use the base URL {other}"
                )
    if first.location:
        return "Redirects are not followed, so that the key stays here. Give the final URL."
    return "Give the API's base URL, which usually ends in /v1, not that of a web page or a proxy's login."


@probe("wire.model-name", OPENAI, ["wire.base-url"])
async def model_name(run: ModelRun) -> None:
    """The server accepts the model's name."""
    if _refuses_model(first := run.seen["chat"]):
        raise first.failure(f"a completion from {run.model}", fix=_alias_fix(*await _listed(run)))


@probe("wire.alias", OPENAI, ["wire.model-name"], SHOULD)
async def alias(run: ModelRun) -> None:
    """The server lists the model under that name, so that it is not another one that answers."""
    reply, listed = await _listed(run)
    if not listed:
        raise Unproven("the server lists no models")
    if not _entry(listed, run.model):
        observed = "it is not listed, though the server answers to it"
        raise reply.failure(f"{run.model} in /models", observed, fix=_alias_fix(reply, listed))


@probe("wire.chat", OPENAI, ["wire.model-name"])
async def chat(run: ModelRun) -> None:
    """A plain request gets a completion with text."""
    first = run.read(run.seen["chat"])
    if first.said.model:
        run.components["served as"] = first.quote(first.said.model)
    if not first.said.text:
        fix = "The reply is empty. Check the server's chat template, stop tokens and reasoning parser."
        raise first.failure("some text", "an empty reply", fix=fix)


@probe("wire.stream", f"{HERMES}: every turn is streamed", ["wire.chat"])
async def stream(run: ModelRun) -> None:
    """The same request, streamed, gives chunks that add up to text and then end."""
    fix = "Hermes streams every turn, with stream_options. Make the server and any proxy pass that through."
    try:
        reply = await run.ask(conversation(GREETING), stream=True, fix=fix)
    except Unanswered as silence:
        if not silence.unlock:
            raise
        raise ServerFault("a stream that ends, as the whole reply did", silence.reason, fix=fix) from None
    if not reply.said.text:
        raise reply.failure("text in choices[0].delta.content", "no text", fix=fix)


@probe("wire.context", f"{HERMES}: minimum context", ["wire.chat"])
async def context(run: ModelRun) -> None:
    """The context that the server declares is large enough for Hermes."""
    reply, listed = await _listed(run)
    entry = _entry(listed, run.model) or (next(iter(listed.values())) if len(listed) == 1 else {})
    sizes: list[Any] = [dig(place, key) for key in _CONTEXT_KEYS for place in (entry, entry.get("meta"))]
    if entry.get("owned_by") == "llamacpp" and not any(sizes):
        root = run.endpoint.url.removesuffix("/v1")
        props = await _look_up(run, f"{root}/props?model={quote(run.model, safe='')}")
        sizes = [dig(props.json, "default_generation_settings", "n_ctx"), dig(entry, "meta", "n_ctx_train")]
    size = next((size for size in sizes if isinstance(size, int) and size > 0), None)
    if size is None:
        raise Unproven("the server does not declare its context")
    run.capabilities["context"] = size
    if size < MINIMUM_CONTEXT:
        raise too_small(reply, f"{size:,} tokens")


@probe("wire.long-prompt", f"{HERMES}: minimum context", ["wire.context"])
async def long_prompt(run: ModelRun) -> None:
    """A prompt of 12,000 words is neither refused nor silently cut."""
    # The fresh first word keeps a prompt cache from lowering the count.
    filler = secrets.token_hex(4) + " river stone cloud field light" * (LONG_PROMPT_WORDS // 5)
    reply = await run.post(run.request(conversation(GREETING, system=filler)))
    try:
        read = run.read(reply, "Raise the limit on request size of the server or its proxy.").said
    except ServerFault as fault:
        if fault.check == "wire.context":
            fault.check = "wire.long-prompt"
        raise
    if read.prompt_tokens in (0, run.seen["chat"].said.prompt_tokens):
        raise Unproven("the server took the prompt, but does not count its tokens")
    if read.prompt_tokens < 0.9 * LONG_PROMPT_WORDS:
        observed = f"it read {read.prompt_tokens:,} tokens of {LONG_PROMPT_WORDS:,} words"
        raise too_small(reply, observed, "wire.long-prompt")
    evidence(f"The server read {read.prompt_tokens:,} tokens.")
