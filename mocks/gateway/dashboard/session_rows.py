"""A stored session and its messages as the dashboard shows them: as rows of Hermes's database."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import orjson

from ..home.stored import Row, StoredSession, ToolRow
from ..live.state import GatewayState
from ..messages import Json

ACTIVE_SECONDS = 300
_SESSION_NULLS = """session_key chat_id chat_type thread_id display_name origin_json ended_at
    end_reason git_branch git_repo_root billing_mode actual_cost_usd pricing_version handoff_state
    handoff_platform handoff_error compression_failure_cooldown_until compression_failure_error
    compression_recovery_deadline transport_profile last_read_at"""
_SESSION_ZEROS = """expiry_finalized cache_read_tokens cache_write_tokens reasoning_tokens rewind_count
    compression_fallback_streak compression_ineffective_count"""
_MESSAGE_NULLS = """tool_call_id tool_calls tool_name effect_disposition token_count finish_reason reasoning
    reasoning_content reasoning_details codex_reasoning_items codex_message_items platform_message_id
    api_content display_kind display_metadata"""
_SESSION = dict.fromkeys(_SESSION_NULLS.split()) | dict.fromkeys(_SESSION_ZEROS.split(), 0)
_SESSION |= {"estimated_cost_usd": 0.0, "cost_status": "unknown", "cost_source": "none", "tool_names": "[]"}
_SESSION |= {"last_activity_description": "", "last_activity_provenance": "unknown"}
_MESSAGE = dict.fromkeys(_MESSAGE_NULLS.split()) | {"observed": 0, "active": 1, "compacted": 0}


@dataclass
class Marks:
    """What a user has marked a session as, over HTTP."""

    pinned: bool = False
    unread: bool = False


class MarksById(dict[str, Marks]):
    """The marks of a profile's sessions."""


def marks(stored: StoredSession) -> Marks:
    """Return a session's marks, to read or to change."""
    return stored.profile.part(MarksById).setdefault(stored.id, Marks())


def is_active(gateway: GatewayState, stored: StoredSession) -> bool:
    """Return whether a session was used in the last five minutes."""
    return gateway.env.clock.now() - stored.last_active < ACTIVE_SECONDS


def session_row(gateway: GatewayState, stored: StoredSession) -> Json:
    """Return the fields that every view of a session has."""
    live, profile = gateway.session_of(stored.id), stored.profile
    return _SESSION | {
        "id": stored.id,
        "source": stored.source,
        "user_id": gateway.login and f"basic:{gateway.login.user}",
        "model": live.model if live else profile.model,
        "started_at": stored.started_at,
        "last_activity_at": stored.last_active,
        "message_count": len(stored.messages),
        "tool_call_count": sum(row["role"] == "tool" for row in stored.messages),
        "api_call_count": sum(row["role"] == "assistant" for row in stored.messages),
        "input_tokens": stored.spent["input"],
        "output_tokens": stored.spent["output"],
        "parent_session_id": stored.parent_id,
        "archived": stored.archived,
        "cwd": stored.cwd,
        "billing_provider": profile.provider,
        "billing_base_url": profile.config.get("model.base_url", f"{gateway.env.public_url}/v1"),
        "title": stored.title or None,
        "title_source": "user" if stored.title else None,
        "hidden": int(stored.hidden),
        "profile": profile.name,
        "profile_name": profile.name,
        "is_default_profile": profile is gateway.home.default,
    }


def listed_row(gateway: GatewayState, stored: StoredSession) -> Json:
    """Return a session as lists show it."""
    recent = {"last_active": stored.last_active, "is_active": is_active(gateway, stored)}
    return (
        session_row(gateway, stored) | vars(marks(stored)) | recent | {"preview": stored.summary()["preview"]}
    )


def detailed_row(gateway: GatewayState, stored: StoredSession) -> Json:
    """Return a session as its own route shows it, where Hermes gives the marks as numbers."""
    marked = {"archived": int(stored.archived), "pinned": int(marks(stored).pinned)}
    prompt = {"system_prompt": stored.profile.soul, "system_prompt_hash": "", "model_config": "{}"}
    return session_row(gateway, stored) | marked | prompt | {"git_metadata_generation": 0}


def message_rows(stored: StoredSession) -> list[Json]:
    """Return every message. An assistant's row names the calls that the tool rows after it answer."""
    rows, messages = [], stored.messages
    for at, message in enumerate(messages):
        row = _MESSAGE | {"session_id": stored.id, "role": message["role"]}
        if isinstance(message, ToolRow):
            row |= {"id": message.row_id, "timestamp": message.timestamp, "content": _text(message.result)}
            row |= {"tool_call_id": message.call_id, "tool_name": message["name"]}
        else:
            row |= _said(message)
        if message["role"] == "assistant":
            after = (messages[index] for index in range(at + 1, len(messages)))
            calls = [_call(item) for item in takewhile(lambda item: isinstance(item, ToolRow), after)]
            row |= {"tool_calls": calls or None, "finish_reason": "tool_calls" if calls else "stop"}
        rows.append(row)
    return rows


def _said(message: Row) -> Json:
    shown = {
        "id": message.get("row_id"),
        "content": message.get("text", ""),
        "timestamp": message.get("timestamp"),
    }
    thought = dict.fromkeys(("reasoning", "reasoning_content"), message.get("reasoning"))
    return shown | thought | {key: message.get(key) for key in ("display_kind", "display_metadata")}


def _call(tool: Any) -> Json:
    ids = {"id": tool.call_id, "call_id": tool.call_id, "response_item_id": f"fc_{tool.call_id[5:]}"}
    return ids | {"type": "function", "function": {"name": tool["name"], "arguments": _text(tool["args"])}}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
