"""The keywords with which Hermes 0.19.0 calls each plugin hook."""

KEYWORDS_OF = "0.19.0"

_MODEL = "session_id model platform"
_TURN = f"{_MODEL} task_id turn_id"
_CALL = "session_id task_id turn_id tool_name args tool_call_id api_request_id"
_RESULT = f"{_CALL} result duration_ms status error_type error_message"
_API = f"{_TURN} api_request_id provider base_url api_mode api_call_count started_at"
_APPROVAL = "command description pattern_key pattern_keys session_key surface turn_id tool_call_id"
_CARD = "task_id board assignee run_id profile_name"

_KEYWORDS = {
    "on_session_start": _MODEL,
    "pre_llm_call": f"{_TURN} user_message conversation_history is_first_turn sender_id",
    "pre_api_request": f"{_API} user_message conversation_history request request_messages message_count"
    " tool_count approx_input_tokens request_char_count max_tokens middleware_trace",
    "post_api_request": f"{_API} api_duration ended_at finish_reason message_count response response_model"
    " usage assistant_message assistant_content_chars assistant_tool_call_count",
    "api_request_error": f"{_API} api_duration ended_at status_code retry_count max_retries retryable reason"
    " error request",
    "pre_tool_call": f"{_CALL} middleware_trace",
    "post_tool_call": f"{_RESULT} middleware_trace",
    "transform_tool_result": _RESULT,
    "transform_terminal_output": "command output returncode task_id env_type",
    "transform_llm_output": f"{_MODEL} response_text",
    "post_llm_call": f"{_TURN} user_message assistant_response conversation_history",
    "on_session_end": f"{_TURN} completed interrupted",
    "on_session_finalize": "session_id platform reason old_session_id new_session_id",
    "on_session_reset": "session_id platform reason old_session_id new_session_id",
    "subagent_start": "parent_session_id parent_turn_id parent_subagent_id child_session_id"
    " child_subagent_id child_role child_goal",
    "subagent_stop": "parent_session_id parent_turn_id child_session_id child_role child_summary"
    " child_status duration_ms",
    "pre_gateway_dispatch": "event gateway session_store",
    "pre_verify": f"{_MODEL} coding attempt final_response changed_paths",
    "pre_approval_request": _APPROVAL,
    "post_approval_response": f"{_APPROVAL} choice",
    "kanban_task_claimed": _CARD,
    "kanban_task_completed": f"{_CARD} summary",
    "kanban_task_blocked": f"{_CARD} reason",
}
KEYWORDS = {hook: {*names.split(), "telemetry_schema_version"} for hook, names in _KEYWORDS.items()}
# What some firings or later releases add. A plugin may read these without fault.
_LATER = {
    "pre_llm_call": "parent_session_id",
    "transform_terminal_output": "tool_call_id",
    "transform_llm_output": "turn_id",
    "pre_api_request": "retry_count system_prompt",
    "post_api_request": "first_chunk_at moa_references",
    "on_session_end": "api_request_id failed reason turn_exit_reason",
    "subagent_stop": "tool_call_history",
    "pre_approval_request": "coalesced",
    "post_approval_response": "coalesced decided_by",
}
LATER_KEYWORDS = {hook: set(names.split()) for hook, names in _LATER.items()}
TOOL_KEYWORDS = {"task_id", "session_id", "user_task"}
