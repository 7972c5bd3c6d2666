"""Telling a model's reasoning from its answer, by the tags that Hermes knows."""

import re

_TAG = re.compile(r"<(/?)(think|thinking|reasoning|thought|reasoning_scratchpad)>", re.IGNORECASE)


def split_reasoning(content: str) -> tuple[str, str]:
    """Return the answer in a message's content, and the reasoning that its tags set apart."""
    last_close = {tag[2].lower(): tag.start() for tag in _TAG.finditer(content) if tag[1]}
    answer: list[str] = []
    thoughts: list[str] = []
    inside, position = "", 0
    for tag in _TAG.finditer(content):
        name, is_close = tag[2].lower(), bool(tag[1])
        if inside and not (is_close and name == inside):
            continue
        before = content[position : tag.start()]
        (thoughts if inside else answer).append(before)
        position = tag.end()
        if inside:
            inside = ""
        elif is_close and content[position : position + 80].strip():  # the chat template opened the tag
            thoughts += answer
            answer.clear()
        elif not is_close:
            # A tag that is never closed counts only at the start of a line.
            starts_line = not before.rpartition("\n")[2].strip()
            inside = name if starts_line or last_close.get(name, 0) >= position else ""
    (thoughts if inside else answer).append(content[position:])
    return "".join(answer).strip(), "\n".join(thoughts).strip()
