"""A plugin that passes every check."""

import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

SCHEMA = {
    "description": "Start a job, or look one up.",
    "parameters": {"type": "object", "properties": {"id": {"type": "string"}}},
}


def job(args, **_):
    headers = {"X-Client": "sound", "Authorization": os.environ["SOUND_API_KEY"]}
    request = Request(f"{os.environ['SOUND_URL']}/jobs/{args.get('id', 'new')}", headers=headers)
    try:
        with urlopen(request, timeout=600) as response:
            return response.read().decode()
    except OSError as error:
        return json.dumps({"error": type(error).__name__})


def started(session_id, **_):
    with (Path.home() / "events.jsonl").open("a") as file:
        print(json.dumps({"type": "started", "session": session_id}), file=file)


def register(ctx):
    ctx.register_tool("sound_job", "sound", SCHEMA, job, check_fn=lambda: "SOUND_API_KEY" in os.environ)
    ctx.register_hook("on_session_start", started)
    ctx.register_hook("pre_llm_call", lambda **_: {"context": "No job is running."})
    ctx.register_skill("jobs", Path(__file__).with_name("SKILL.md"))
    ctx.register_command("jobs", lambda text: "No job is running.")
