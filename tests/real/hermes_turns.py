"""Run by Hermes's Python: one turn on each server, and a JSON list of how each ended in the last line."""

import json
import sys
import time

import agent.retry_utils

# Only the pauses between retries are shortened.
agent.retry_utils.jittered_backoff = lambda *_, **__: 0.01
_sleep = time.sleep
time.sleep = lambda seconds: _sleep(min(seconds, 0.05))

from run_agent import AIAgent  # noqa: E402


def turn(url, model, prompt):
    try:
        hermes = AIAgent(
            base_url=url,
            api_key="lab-key",
            provider="custom",
            model=model,
            max_iterations=6,
            quiet_mode=True,
            enabled_toolsets=["file"],
            skip_memory=True,
            skip_context_files=True,
        )
    except ValueError as refusal:
        return {"answer": str(refusal), "results": [], "completed": False}
    ended = hermes.run_conversation(prompt)
    results = [message["content"] for message in ended["messages"] if message["role"] == "tool"]
    return {"answer": ended.get("final_response"), "results": results, "completed": ended.get("completed")}


print("\n" + json.dumps([turn(*job) for job in json.loads(sys.argv[1])]))
