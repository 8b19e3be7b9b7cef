"""Tool calls on their way into a chat template, and out of a local model's text."""

import json
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from typing import Any

from secgauge.providers.written_calls import shows_a_call, written_calls
from secgauge.schemas.messages import ToolCall

_END_OF_REASONING = "</think>"

_Messages = list[dict[str, Any]]


def for_template(messages: _Messages) -> _Messages:
    """Return the messages with each call's arguments as an object, as templates expect them."""
    messages = deepcopy(messages)
    for function in _functions(messages):
        function["arguments"] = json.loads(function["arguments"])
    return messages


def with_other_calls(messages: _Messages) -> Iterator[_Messages]:
    """Yield the messages with other calls, and with other results, if they have any."""
    if not _functions(messages):
        return
    renamed = deepcopy(messages)
    for function in _functions(renamed):
        function["name"] += "_"
    yield renamed
    yield [m | {"content": f"{m['content']}?"} if m["role"] == "tool" else m for m in messages]


def _functions(messages: Sequence[dict[str, Any]]) -> _Messages:
    return [call["function"] for each in messages for call in each.get("tool_calls", ())]


def split_calls(text: str, tools: Collection[str]) -> tuple[str, list[ToolCall] | None]:
    """Return a response and its calls, as a server would. What cannot be parsed stays text."""
    thoughts, mark, reply = text.rpartition(_END_OF_REASONING)
    found = written_calls(reply, tools)
    is_whole = "<think>" not in reply and not shows_a_call(found.prose, tools)
    if found.calls and found.is_marked and is_whole:
        return thoughts + mark + found.prose, found.calls
    return text, None
