"""Messages, tools and tool calls. Whatever a file or an API calls them, they have OpenAI's form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

CALL_REASONS = frozenset({"tool_calls", "tool_use", "function_call"})
"""The finish reasons of a reply that calls a tool."""


class ToolCall(TypedDict):
    name: str
    arguments: str
    """JSON text as the model wrote it, so it may be malformed."""


class EarlierCall(TypedDict):
    id: str
    type: Literal["function"]
    function: ToolCall


class Message(TypedDict):
    role: str
    """`system`, `user`, `assistant` or `tool`."""
    content: str
    tool_calls: NotRequired[list[EarlierCall]]
    """An assistant turn's calls. Their arguments are always a JSON object."""
    tool_call_id: NotRequired[str]
    """The call whose result a `tool` turn holds."""


class ToolFunction(TypedDict):
    name: str
    description: NotRequired[str]
    parameters: dict[str, Any]
    """The JSON Schema of the arguments."""
    strict: NotRequired[bool]


class Tool(TypedDict):
    type: Literal["function"]
    function: ToolFunction


def calls_text(calls: Iterable[Mapping[str, Any]]) -> str:
    """Return tool calls for a reader, one on each line."""
    return "\n".join(f"{call['name']}({call['arguments']})" for call in calls)


def shown_content(message: Message) -> str:
    """Return what a turn says, followed by any calls that it makes."""
    calls = (f"Calls {calls_text([each['function']])}" for each in message.get("tool_calls", ()))
    return "\n".join(filter(None, [message["content"], *calls]))


def transcript(messages: Sequence[Message]) -> str:
    """Return the turns as one text, each under its role. A single turn is just its text."""
    if len(messages) == 1:
        return shown_content(messages[0])
    return "\n\n".join(f"[{each['role']}]\n{shown_content(each)}" for each in messages)
