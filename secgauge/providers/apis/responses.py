"""OpenAI's Responses API."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from secgauge.providers.apis.base import (
    Json,
    ParsedReply,
    Usage,
    as_count,
    as_object,
    as_objects,
    as_text,
    joined,
    parameters,
    require_chat_text,
    texts_of,
    tier_in,
    tool_call,
)
from secgauge.providers.apis.structured import named_schema
from secgauge.providers.base import Adjustment, Query
from secgauge.schemas.messages import Message
from secgauge.schemas.settings import GenerateSettings

_NAMES = {
    "max_tokens": "max_output_tokens",
    "temperature": "temperature",
    "top_p": "top_p",
    "reasoning_effort": "reasoning",
    "top_k": None,
    "seed": None,
    "stop": None,
}
_INCOMPLETE_REASONS = {
    None: "length",
    "max_output_tokens": "length",
    "content_filter": "content_filter",
}
LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesApi:
    name = "responses"

    def path(self, body: Json) -> str:
        return "/responses"

    def needs_budget(self, body: Json) -> bool:
        return False

    def body(
        self, query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
    ) -> Json:
        require_chat_text(settings, "The Responses API", "the provider openai")
        body = parameters(vars(settings), _NAMES, adjustments)
        if "reasoning" in body:
            body["reasoning"] = {"effort": body["reasoning"]}
        if system := list(takewhile(lambda each: each["role"] == "system", query.messages)):
            body["instructions"] = "\n\n".join(each["content"] for each in system)
        if query.json_schema:
            schema = named_schema(query.json_schema, needs_strict=True)
            body["text"] = {"format": {"type": "json_schema", **schema}}
        if settings.stream:
            body["stream"] = True
        if query.tools:
            # Unlike the others, this API holds the arguments to their schema unless told not to.
            lenient = {"type": "function", "strict": False}
            body["tools"] = [{**lenient, **tool["function"]} for tool in query.tools]
        turns = [item for each in query.messages[len(system) :] for item in _items(each)]
        if query.is_conversation:  # llama-server refuses an assistant turn without its type.
            turns = [{"type": "message", **each} for each in turns]
        return body | {"input": turns, "store": False}

    def read(self, payload: Json, body: Json) -> ParsedReply:
        items = as_objects(payload.get("output"))
        messages = [item for item in items if item.get("type") == "message"]
        commentary = [each for each in messages if each.get("phase") == "commentary"]
        answers = [each for each in messages if each.get("phase") != "commentary"]
        thoughts = [
            part.get("text")
            for item in items
            if item.get("type") == "reasoning"
            for part in as_objects(item.get("content") or item.get("summary"))
        ]
        refusal = _said(messages, "refusal", "refusal")
        parsed = ParsedReply(
            response=_said(answers, "output_text", "text") or refusal,
            reasoning=joined([*thoughts, _said(commentary, "output_text", "text")], "\n\n") or None,
            tool_calls=[
                tool_call(item.get("name"), item.get("arguments"))
                for item in items
                if item.get("type") == "function_call"
            ],
            tier=tier_in(payload),
            served_model=as_text(payload.get("model")),
            usage=_usage(as_object(payload.get("usage"))),
        )
        status = payload.get("status")
        if status == "incomplete":
            reason = as_text(as_object(payload.get("incomplete_details")).get("reason"))
            parsed.finish_reason = _INCOMPLETE_REASONS.get(reason, "incomplete")
        elif status == "completed" or (status is None and items):
            # llama-server says "completed" even when the budget cut the reply short.
            budget, used = as_count(body.get("max_output_tokens")), parsed.usage.output
            parsed.finish_reason = "length" if budget and used and used >= budget else "stop"
        else:
            parsed.failure = f"The response has the status {status!r}."
        parsed.refused = bool(refusal) or parsed.finish_reason == "content_filter"
        return parsed

    def assembler(self) -> "_Assembler":
        return _Assembler()


class _Assembler:
    def __init__(self) -> None:
        self._response: Json | None = None

    def add(self, event: Json) -> bool:
        if event.get("type") in LAST_EVENTS:
            self._response = as_object(event.get("response"))
        return bool(as_text(event.get("delta")))

    def reply(self) -> Json | None:
        return self._response


def _items(message: Message) -> Iterator[Json]:
    """Yield a turn as input items, of which each call and each result is one."""
    text, calls = message["content"], message.get("tool_calls", ())
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}
    elif text or not calls:
        yield {"role": message["role"], "content": text}
    for call in calls:
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _said(messages: Sequence[Json], kind: str, key: str) -> str | None:
    """Return the messages' parts of one kind, with a blank line between messages."""
    texts = [joined(texts_of(as_objects(each.get("content")), kind, key)) for each in messages]
    return joined(texts, "\n\n")


def _usage(usage: Json) -> Usage:
    given = as_object(usage.get("input_tokens_details"))
    return Usage(
        input=as_count(usage.get("input_tokens")),
        cached=as_count(given.get("cached_tokens")),
        cache_writes=as_count(given.get("cache_write_tokens")),
        output=as_count(usage.get("output_tokens")),
        reasoning=as_count(as_object(usage.get("output_tokens_details")).get("reasoning_tokens")),
    )
