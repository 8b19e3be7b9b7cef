"""The tool calls in a stored raw reply. The first release kept them nowhere else."""

import json
from contextlib import suppress

from secgauge.providers.apis.base import Api, as_object
from secgauge.providers.apis.chat import ChatApi
from secgauge.providers.apis.messages import MessagesApi
from secgauge.providers.apis.responses import ResponsesApi
from secgauge.providers.remote.sse import EventReader
from secgauge.schemas.messages import ToolCall

_APIS: tuple[Api, ...] = (ChatApi(), MessagesApi(), ResponsesApi())


def calls_in_raw(api_name: str | None, raw: str) -> list[ToolCall]:
    api = next((each for each in _APIS if each.name == api_name), None)
    if api is None:
        return []
    with suppress(ValueError, RecursionError):
        return api.read(as_object(json.loads(raw)), {}).tool_calls
    assembler = api.assembler()  # It kept a stream as its events.
    for event in EventReader().feed(f"{raw}\n\n".encode()):
        with suppress(ValueError, RecursionError):
            assembler.add(as_object(json.loads(event)))
    return api.read(assembler.reply() or {}, {}).tool_calls
