"""One reply, as each API would word it."""

import json
import re
from dataclasses import dataclass

_ANTHROPIC_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "content_filter": "refusal",
    "tool_calls": "tool_use",
}
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


@dataclass
class Completion:
    text: str | None
    finish_reason: str | None = "stop"
    reasoning: str | None = None
    refusal: str | None = None
    model: str | None = None
    """By default, the one asked for."""
    fingerprint: str | None = None
    logprobs: dict | None = None
    """The first token's alternatives, such as {"A": -0.1, " B": -2.0}."""
    input_tokens: int = 80
    output_tokens: int = 3
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    gap: float = 0.0
    """Seconds between the events of a stream."""
    calls: tuple = ()
    """Each tool call's name, and its arguments as JSON text."""


def plain_body(made, request):
    if "/messages" in request.path:
        return _message(made, request)
    if "/responses" in request.path:
        return _response(made, request)
    if "/chat/" in request.path:
        message = {"role": "assistant", "content": made.text, "refusal": made.refusal}
        if made.calls:
            message["tool_calls"] = [_chat_call(*each) for each in enumerate(made.calls)]
        choice = {"message": {**message, "reasoning_content": made.reasoning}}
    else:
        choice = {"text": made.text}
    choice |= {"finish_reason": made.finish_reason, "logprobs": _logprobs(made, request)}
    return _chunk(made, request, [choice]) | {"usage": _chat_usage(made)}


def stream_events(made, request):
    if "/messages" in request.path:
        return _message_events(made, request)
    if "/responses" in request.path:
        body = _response(made, request)
        return [
            {"type": "response.created"},
            *({"type": "response.output_text.delta", "delta": p} for p in _pieces(made.text)),
            {"type": f"response.{body['status']}", "response": body},
        ]
    if "/chat/" in request.path:
        choices = [
            {"delta": {"role": "assistant", "content": None}},
            *({"delta": {"reasoning_content": piece}} for piece in _pieces(made.reasoning)),
            *({"delta": {"refusal": piece}} for piece in _pieces(made.refusal)),
            *({"delta": {"content": piece}} for piece in _pieces(made.text)),
            *({"delta": {"tool_calls": [piece]}} for piece in _call_pieces(made)),
        ]
    else:
        choices = [{"text": piece} for piece in ["", *_pieces(made.text)]]
    choices.append({"finish_reason": made.finish_reason, "logprobs": _logprobs(made, request)})
    return [
        *(_chunk(made, request, [choice]) for choice in choices),
        _chunk(made, request, []) | {"usage": _chat_usage(made)},
        "[DONE]",
    ]


def _pieces(text):
    return re.findall(r"\S+|\s+", text or "")


def _chat_call(number, call):
    function = {"name": call[0], "arguments": call[1]}
    return {"id": f"call_{number}", "type": "function", "function": function}


def _call_pieces(made):
    for index, (name, arguments) in enumerate(made.calls):
        yield {"index": index, **_chat_call(index, (name, ""))}
        yield from ({"index": index, "function": {"arguments": p}} for p in _pieces(arguments))


def _tool_use(name, given):
    return {"type": "tool_use", "id": "toolu_1", "name": name, "input": given}


def _tool_use_events(made):
    for name, arguments in made.calls:
        yield {"type": "content_block_start", "content_block": _tool_use(name, {})}
        for piece in ["", *_pieces(arguments)]:
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield {"type": "content_block_delta", "delta": delta}
        yield {"type": "content_block_stop"}


def _served(made, request):
    return made.model or request.body.get("model")


def _chunk(made, request, choices):
    return {
        "model": _served(made, request),
        "system_fingerprint": made.fingerprint,
        "choices": choices,
    }


def _chat_usage(made):
    return {
        "prompt_tokens": made.input_tokens,
        "completion_tokens": made.output_tokens,
        "prompt_tokens_details": {"cached_tokens": made.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": made.reasoning_tokens},
    }


def _logprobs(made, request):
    if made.logprobs is None:
        return None
    best = max(made.logprobs, key=made.logprobs.get)
    if "/chat/" not in request.path:
        return {
            "tokens": [best],
            "token_logprobs": [made.logprobs[best]],
            "top_logprobs": [made.logprobs],
        }
    top = [{"token": token, "logprob": value} for token, value in made.logprobs.items()]
    return {"content": [{"token": best, "logprob": made.logprobs[best], "top_logprobs": top}]}


def _message(made, request):
    blocks = [{"type": "thinking", "thinking": made.reasoning}] if made.reasoning else []
    blocks += [{"type": "text", "text": made.text}] if made.text else []
    blocks += [_tool_use(name, json.loads(arguments)) for name, arguments in made.calls]
    return {
        "type": "message",
        "model": _served(made, request),
        "content": blocks,
        "stop_reason": _ANTHROPIC_REASONS.get(made.finish_reason, made.finish_reason),
        "usage": {
            "input_tokens": made.input_tokens - (made.cached_tokens or 0),
            "cache_read_input_tokens": made.cached_tokens,
            "output_tokens": made.output_tokens,
            "output_tokens_details": {"thinking_tokens": made.reasoning_tokens},
        },
    }


def _message_events(made, request):
    whole = _message(made, request)
    start = whole | {"content": [], "stop_reason": None}
    start["usage"] = whole["usage"] | {"output_tokens": 0}
    deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(made.reasoning)]
    deltas += [{"type": "text_delta", "text": piece} for piece in _pieces(made.text)]
    return [
        {"type": "message_start", "message": start},
        *({"type": "content_block_delta", "delta": delta} for delta in deltas),
        *_tool_use_events(made),
        {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"]},
            "usage": {"output_tokens": made.output_tokens},
        },
        {"type": "message_stop"},
    ]


def _response(made, request):
    parts = [{"type": "output_text", "text": made.text}] if made.text else []
    parts += [{"type": "refusal", "refusal": made.refusal}] if made.refusal else []
    summary = [{"type": "summary_text", "text": made.reasoning}] if made.reasoning else []
    reason = _INCOMPLETE_REASONS.get(made.finish_reason)
    return {
        "model": _served(made, request),
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": [
            {"type": "reasoning", "summary": summary},
            {"type": "message", "content": parts},
            *({"type": "function_call", "name": n, "arguments": a} for n, a in made.calls),
        ],
        "usage": {
            "input_tokens": made.input_tokens,
            "output_tokens": made.output_tokens,
            "input_tokens_details": {"cached_tokens": made.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": made.reasoning_tokens},
        },
    }
