"""Chat Completions, and plain Completions for prompts without a chat template."""

from collections.abc import Sequence
from dataclasses import dataclass

from secgauge.providers.apis import logprobs
from secgauge.providers.apis.base import (
    LABELS,
    GrowingTexts,
    Json,
    ParsedReply,
    Usage,
    as_count,
    as_object,
    as_objects,
    as_text,
    is_number,
    joined,
    parameters,
    plain_prompt,
    texts_of,
    tier_in,
    tool_call,
)
from secgauge.providers.apis.structured import named_schema
from secgauge.providers.base import Adjustment, Query
from secgauge.providers.class_tokens import tokens_needed
from secgauge.schemas.messages import ToolCall
from secgauge.schemas.settings import GenerateSettings

_SAME_NAMES = ("temperature", "top_p", "top_k", "seed", "stop", "reasoning_effort")
FAILED_REASONS = ("error", "abort", "insufficient_system_resource")
_REFUSED_REASONS = ("content_filter", "refusal", "safety", "prohibited_content", "blocklist")
_USUAL_REASONS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
}


@dataclass(frozen=True)
class ChatApi:
    budget_name: str = "max_tokens"
    """Some servers ignore `max_completion_tokens` silently, while those that need it say so."""
    echoes: bool = False
    name: str = "chat"
    takes_schema: bool = True
    needs_strict: bool = False
    """Whether a schema is enforced only in OpenAI's strict mode."""

    def path(self, body: Json) -> str:
        return "/chat/completions" if "messages" in body else "/completions"

    def needs_budget(self, body: Json) -> bool:
        return "messages" not in body

    def body(
        self, query: Query, settings: GenerateSettings, adjustments: Sequence[Adjustment]
    ) -> Json:
        chat = settings.chat_template
        values = vars(settings)
        if settings.mode == "logprob":
            values = values | {"max_tokens": tokens_needed(query.labels)}
        names = {"max_tokens": self.budget_name if chat else "max_tokens"}
        body = parameters(values, names | {name: name for name in _SAME_NAMES}, adjustments)
        if chat:
            body["messages"] = list(query.messages)
        else:
            body["prompt"] = plain_prompt(query, settings)
        if query.tools:
            body["tools"] = list(query.tools)
        if query.json_schema and chat and self.takes_schema:
            schema = named_schema(query.json_schema, self.needs_strict)
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if settings.mode == "logprob":
            body[LABELS] = list(query.labels)
            if not chat and settings.extra.get("echo", self.echoes):
                return body | logprobs.echo_fields(body["prompt"], query.labels)
            body |= logprobs.top_fields(chat)
        if settings.stream:
            usage = {"stream_options": {"include_usage": True}}
            body |= {"stream": True} | parameters(
                usage, {name: name for name in usage}, adjustments
            )
        return body

    def read(self, payload: Json, body: Json) -> ParsedReply:
        choices = as_objects(payload.get("choices"))
        choice = choices[0] if choices else {}
        message = as_object(choice.get("message"))
        response, reasoning, refusal = _texts(message, choice)
        reason = as_text(choice.get("finish_reason")) or None
        lowered = (reason or "").lower()
        parsed = ParsedReply(
            response=response or refusal or response,
            reasoning=reasoning or None,
            finish_reason=_USUAL_REASONS.get(lowered, reason),
            refused=bool(refusal) or lowered.startswith(_REFUSED_REASONS),
            tool_calls=[call for _, call in _calls(message)],
            served_model=as_text(payload.get("model")) or None,
            fingerprint=as_text(payload.get("system_fingerprint")) or None,
            usage=_usage(as_object(payload.get("usage"))),
            tier=tier_in(payload),
        )
        if lowered in FAILED_REASONS:
            parsed.failure = f"The reply ended with the finish reason {reason!r}."
        elif {reason, parsed.response, parsed.reasoning} == {None} and not parsed.tool_calls:
            parsed.failure = "The reply holds neither text nor a finish reason."
        elif LABELS in body and not parsed.refused:
            logprobs.read_into(parsed, choices, body)
        return parsed

    def assembler(self) -> "_Assembler":
        return _Assembler()


class _Assembler:
    def __init__(self) -> None:
        self._whole: Json = {}
        self._choice: Json = {}
        self._texts = GrowingTexts()
        self._tool_calls: list[GrowingTexts] = []
        self._open_calls: dict[int | None, tuple[object, str, GrowingTexts]] = {}
        """The id, first piece of the name and texts of the latest call at each index."""

    def add(self, event: Json) -> bool:
        self._whole |= {name: value for name, value in event.items() if value}
        has_token = False
        for choice in as_objects(event.get("choices")):
            delta = as_object(choice.get("delta"))
            pieces = _texts(delta, choice)
            has_token |= any(pieces) or bool(_calls(delta))
            if not choice.get("index"):
                self._add_first_choice(choice, delta, pieces)
        return has_token

    def _add_first_choice(self, choice: Json, delta: Json, pieces: Sequence[str | None]) -> None:
        for name, piece in zip(("content", "reasoning", "refusal"), pieces, strict=True):
            self._texts.add(name, piece)
        if reason := choice.get("finish_reason"):
            self._choice["finish_reason"] = reason
        if logprobs.has_tokens(choice.get("logprobs")):
            for name, values in choice["logprobs"].items():
                if isinstance(values, list):
                    self._choice.setdefault("logprobs", {}).setdefault(name, []).extend(values)
        for entry, call in _calls(delta):
            self._add_to_call(as_count(entry.get("index")), entry.get("id"), call)

    def _add_to_call(self, index: int | None, call_id: object, piece: ToolCall) -> None:
        known_id, name, texts = self._open_calls.get(index, (None, "", None))
        # Some servers give every call the same index, and some repeat the name in each piece.
        if texts is None or (piece["name"] and call_id and call_id != known_id):
            texts, name = GrowingTexts(), ""
            self._tool_calls.append(texts)
            self._open_calls[index] = call_id, piece["name"], texts
        texts.add("name", "" if piece["name"] == name else piece["name"])
        texts.add("arguments", piece["arguments"] or None)

    def reply(self) -> Json | None:
        if "finish_reason" not in self._choice:
            return None
        message: Json = self._texts.whole()
        if self._tool_calls:
            message["tool_calls"] = [{"function": c.whole()} for c in self._tool_calls]
        return self._whole | {"choices": [self._choice | {"message": message}]}


def _texts(message: Json, choice: Json) -> tuple[str | None, str | None, str | None]:
    """Return a message's answer, reasoning and refusal."""
    content = message.get("content", choice.get("text"))
    reasoning = as_text(message.get("reasoning_content")) or as_text(message.get("reasoning"))
    refusal = as_text(message.get("refusal"))
    if not isinstance(content, list):
        return as_text(content), reasoning, refusal
    parts = as_objects([{"text": part} if isinstance(part, str) else part for part in content])
    thoughts = [
        as_text(thought) or joined(texts_of(as_objects(thought), "text", "text"))
        for thought in texts_of(parts, "thinking", "thinking")
    ]
    return (
        joined([p.get("text") for p in parts if p.get("type") in (None, "text", "output_text")]),
        reasoning or joined(thoughts),
        refusal or joined(texts_of(parts, "refusal", "refusal")),
    )


def _calls(message: Json) -> list[tuple[Json, ToolCall]]:
    """Return each entry of a message's calls, or of their streamed pieces, and what it holds."""
    entries = as_objects(message.get("tool_calls"))
    if not entries and (older := as_object(message.get("function_call"))):
        entries = [{"function": older}]
    functions = ((entry, as_object(entry.get("function"))) for entry in entries)
    return [(entry, tool_call(f.get("name"), f.get("arguments"))) for entry, f in functions]


def _usage(usage: Json) -> Usage:
    given = as_object(usage.get("prompt_tokens_details"))
    prompt = as_count(usage.get("prompt_tokens"))
    output = as_count(usage.get("completion_tokens"))
    reasoning = as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    total = as_count(usage.get("total_tokens"))
    if prompt is not None and total is not None and total > prompt + (output or 0):
        # Gemini counts thoughts in the total alone.
        if output is not None and not reasoning:
            reasoning = total - prompt - output
        output = total - prompt
    return Usage(
        input=prompt,
        cached=as_count(given.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))),
        cache_writes=as_count(given.get("cache_write_tokens")),
        output=output,
        reasoning=reasoning,
        billed_usd=_billed(usage),
    )


def _billed(usage: Json) -> float | None:
    """Return OpenRouter's charge, plus the host's if the user's own key there paid it."""
    charges = [usage.get("cost")]
    if usage.get("is_byok"):
        charges.append(as_object(usage.get("cost_details")).get("upstream_inference_cost"))
    known = [each for each in charges if is_number(each) and each >= 0]
    return float(sum(known)) if len(known) == len(charges) else None
