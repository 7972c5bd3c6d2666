"""A gateway hook that writes an event for each command."""

import json
from pathlib import Path


async def handle(event, context):
    with (Path.home() / "events.jsonl").open("a") as file:
        print(json.dumps({"type": "command", "command": context["command"]}), file=file)
