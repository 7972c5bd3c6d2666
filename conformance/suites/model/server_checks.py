"""Wire checks without tools: the URL, the name, plain and streamed chat, and the context."""

import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from ...clients.model_endpoint import ServerFault, Unanswered
from ...engine.check import SHOULD, Stopped
from ...engine.runner import evidence
from ...safety.fields import dig
from .cases import Json
from .context_length import ContextLookup, assumed_context
from .endpoint import ChatResponse
from .messages import conversation
from .model_run import MINIMUM_CONTEXT, ModelRun, too_small
from .probes import HERMES, OPENAI, Unproven, probe

GREETING = "Reply with the one word: ready"
LONG_PROMPT_WORDS = 12_000

_NO_SUCH_MODEL = (
    r"model\b.{0,200}(not found|not exist|not available|not loaded|not supported|not a valid)"
    r"|(unknown|invalid|no such|unsupported|not a valid) model|model_not_found|no models? (is |are )?loaded"
)
_STREAM_FIX = "Hermes streams every turn. Make the server and any proxy pass streams through."


def _refuses_model(reply: ChatResponse) -> bool:
    is_named = reply.says(_NO_SUCH_MODEL) or dig(reply.json, "error", "code") == "model_not_found"
    return reply.status >= 400 and not reply.is_page and is_named


def _is_elsewhere(reply: ChatResponse) -> bool:
    """Whether the answer comes from something other than a chat route."""
    if reply.status in (404, 405, 501):
        return not _refuses_model(reply)
    is_unrouted = reply.is_page or reply.says("unexpected endpoint")
    return 300 <= reply.status < 400 or (reply.ok and not dig(reply.json, "choices") and is_unrouted)


async def _listed(run: ModelRun) -> tuple[ChatResponse, dict[str, Json]]:
    reply = await run.look_up(f"{run.endpoint.url}/models")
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


async def _first_reply(run: ModelRun) -> ChatResponse:
    """Return the response to a greeting: the streamed one, unless only a whole one works."""
    messages = conversation(GREETING)
    try:
        first = await run.post(messages)
        if first.status in (400, 422, 500) and "temperature" not in run.dialect.dropped:
            # Hermes sends no temperature, so that must not be the cause, whatever the wording.
            run.dialect.dropped.append("temperature")
            if (first := await run.post(messages)).is_refusal:
                run.dialect.dropped.remove("temperature")
    except (ServerFault, Unanswered) as error:
        is_timeout = isinstance(error, Unanswered) and bool(error.unlock)
        if isinstance(error, Unanswered) and not is_timeout:
            raise
        if not (whole := await run.ask_whole(messages, None, lambda said: said.text)):
            raise
        if isinstance(error, ServerFault):
            run.stop_streaming("wire.stream", error)
            return whole
        try:  # the first request may only have waited for the model to load
            return await run.post(messages)
        except Unanswered as again:
            fault = ServerFault("a stream that ends, as the whole reply did", again.reason, fix=_STREAM_FIX)
            run.stop_streaming("wire.stream", fault)
            return whole
    return first


@probe("wire.base-url", OPENAI)
async def base_url(run: ModelRun) -> None:
    """The URL is the base of a chat completions API."""
    try:
        first = await _first_reply(run)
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
            if other != url and not _is_elsewhere(await run.post(conversation(GREETING), base=other)):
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
    try:
        _require_text(run, run.seen["chat"])
    except ServerFault as fault:
        if not (whole := await run.ask_whole(conversation(GREETING), None, lambda said: said.text)):
            raise
        if not fault.fix.startswith("Hermes"):
            fault.fix = _STREAM_FIX
        run.stop_streaming("wire.stream", fault)
        run.seen["chat"] = whole
    if (first := run.seen["chat"]).said.model:
        run.components["served as"] = first.quote(first.said.model)


def _require_text(run: ModelRun, reply: ChatResponse) -> None:
    if not run.read(reply).said.text:
        fix = "The reply is empty. Check the server's chat template, stop tokens and reasoning parser."
        raise reply.failure("some text", "an empty reply", fix=fix)


@probe("wire.stream", f"{HERMES}: every turn is streamed", ["wire.chat"])
async def stream(run: ModelRun) -> None:
    """That request is answered in a stream, whose chunks add up to text and then end."""
    if fault := run.stream_faults.get("wire.stream"):
        raise fault
    if "stream" in run.dialect.dropped:
        raise Unproven(
            "the server does not stream, and says so in a way that makes Hermes ask for whole replies"
        )


@probe("wire.context", f"{HERMES}: minimum context", ["wire.chat"])
async def context(run: ModelRun) -> None:
    """The context that the server declares is large enough for Hermes."""
    lookup = ContextLookup(run)
    if num_ctx := await lookup.num_ctx():
        run.dialect.parameters["options"] = {"num_ctx": num_ctx.tokens}
    if declared := await lookup.declared():
        run.capabilities["context"] = declared.tokens
        if declared.tokens < MINIMUM_CONTEXT:
            raise too_small(declared.reply, f"{declared.tokens:,} tokens")
    elif assumed := assumed_context(run.model):
        observed = f"none is declared, so Hermes assumes {assumed:,} tokens from the model's name"
        fault = too_small((await _listed(run))[0], observed)
        fault.fix = (
            "Make the server declare its context, or set model.context_length in Hermes's config.yaml."
        )
        raise fault
    else:
        raise Unproven("the server does not declare its context")


@probe("wire.long-prompt", f"{HERMES}: minimum context", ["wire.context"])
async def long_prompt(run: ModelRun) -> None:
    """A prompt of 12,000 words is neither refused nor silently cut."""
    # The fresh first word keeps a prompt cache from lowering the count.
    filler = secrets.token_hex(4) + " river stone cloud field light" * (LONG_PROMPT_WORDS // 5)
    greeting = run.seen["chat"]
    if not greeting.said.prompt_tokens:  # a server may count only in whole replies
        greeting = (
            await run.ask_whole(conversation(GREETING), None, lambda said: said.prompt_tokens) or greeting
        )
    messages = conversation(GREETING, system=filler)
    reply = await run.post(messages, stream=greeting.chunks is not None)
    if (
        reply.chunks == [] and not reply.is_refusal
    ):  # llama-server may put its refusal in a field that is not `data`
        whole = await run.post(messages, stream=False)
        reply = whole if whole.is_refusal else reply
    try:
        read = run.read(reply, "Raise the limit on request size of the server or its proxy.").said
    except ServerFault as fault:
        if fault.check == "wire.context":
            fault.check = "wire.long-prompt"
        raise
    if read.prompt_tokens in (0, greeting.said.prompt_tokens):
        raise Unproven("the server took the prompt, but does not count its tokens")
    if read.prompt_tokens < 0.9 * LONG_PROMPT_WORDS:
        observed = f"it read {read.prompt_tokens:,} tokens of {LONG_PROMPT_WORDS:,} words"
        raise too_small(reply, observed, "wire.long-prompt")
    evidence(f"The server read {read.prompt_tokens:,} tokens.")
