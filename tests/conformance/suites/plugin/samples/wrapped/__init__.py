"""A plugin whose work is behind decorators and lambdas. Only the names with `sound` have no fault."""

import functools
import os
import threading
from contextlib import suppress
from contextvars import Context
from datetime import date

KEY = "WRAPPED_API_KEY"


def quietly(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        with suppress(Exception):
            return function(*args, **keywords)

    return wrapper


def schema(**properties):
    parameters = {"type": "object", "properties": properties, "required": [*properties]}
    return {"description": "A tool.", "parameters": parameters}


async def answer(text):
    return text


def typed(city: str, **_):
    return f"It rains in {city}."


def guard(tool_name, **_):
    if tool_name == "one":
        return {"action": "deny"}
    if tool_name == "another":
        return {"action": "block", "reason": "No."}


def register(ctx):
    # This thread stands for one of Hermes's: it is started from outside the plugin's context.
    Context().run((other := threading.Thread(target=print, args=["Hermes warns."])).start)
    other.join()
    city, day = schema(city={"type": "string"}), schema(day={"type": "string", "format": "date"})
    tool = functools.partial(ctx.register_tool, toolset="wrapped")
    tool("sound_day", schema=day, handler=lambda args, **_: str(date.fromisoformat(args["day"])))
    tool("sound_later", schema=city, handler=lambda args, **_: answer("{}"), is_async=True)
    tool("leaks_later", schema=city, handler=lambda args, **_: answer(os.getenv(KEY, "")), is_async=True)
    tool("not_awaited", schema=city, handler=lambda args, **_: answer("{}"))
    tool("typed", schema=city, handler=typed)
    tool("untyped", schema=city, handler=lambda city, **_: city.upper())
    tool("narrow", schema=city, handler=quietly(lambda args: "{}"))
    ctx.register_hook("pre_tool_call", guard)
    ctx.register_hook("post_tool_call", quietly(lambda tool_name, params, **_: None))
    ctx.register_hook("on_session_start", quietly(lambda session_id, **_: None))
    ctx.register_hook("on_session_end", lambda **_: answer(None))
    ctx.register_command("sound", lambda text: text)
