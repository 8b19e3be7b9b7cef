"""Inspect's logs, as `.eval` archives or as JSON. Epochs are repeats; its scores are not taken."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from secgauge.importing.parsers.output_file import (
    OutputFile,
    any_text,
    count,
    expecting_text,
    listed,
    mapping,
    number,
    text,
)
from secgauge.importing.parsers.replies import calls_in
from secgauge.importing.recording import Message, Recorded, Recording
from secgauge.readers.archive import Archive, open_archive
from secgauge.readers.files import read_text
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.messages import ToolCall

_HEADERS = ("header.json", "_journal/start.json")
# A chunked sample is a folder, whose other files hold its events. An id may hold a slash.
_SAMPLE = re.compile(r"samples/(?:[^/]+|.+_epoch_\d+|.+/sample)\.json")
_SPECIFICATION = re.compile(r'"eval"\s*:\s*\{')
_FINISH_REASONS = {"max_tokens": "length", "model_length": "length", "unknown": None}
_NO_OUTPUT = "The log has no output for this sample."
_FIELDS = {
    "system_message": "prompt.system",
    "max_tokens": "generate.max_tokens",
    "temperature": "generate.temperature",
    "top_p": "generate.top_p",
    "top_k": "generate.top_k",
    "seed": "generate.seed",
    "stop_seqs": "generate.stop",
    "reasoning_effort": "generate.reasoning_effort",
}


def read(file: OutputFile) -> list[Recording] | None:
    if file.start.startswith("PK\x03\x04"):
        with open_archive(file.path) as archive:
            return _from_archive(file.path, archive)
    if not (file.start.lstrip().startswith("{") and _SPECIFICATION.search(file.start)):
        return None
    try:
        log = json.loads(read_text(file.path))
    except (ValueError, RecursionError):
        return None  # The table reader says what is wrong with it.
    return [_recording(file.path, log, listed(log.get("samples")))] if "eval" in log else None


def _from_archive(path: Path, archive: Archive) -> list[Recording] | None:
    """Return an archive's recording. An unfinished log has only the journal's header."""
    header = next((name for name in _HEADERS if name in archive.names), None)
    if header is None:
        return None
    names = [name for name in archive.names if _SAMPLE.fullmatch(name)]
    samples = (json.loads(archive.read(name)) for name in names)
    return [_recording(path, mapping(json.loads(archive.read(header))), samples)]


def _recording(path: Path, header: dict[str, Any], samples: Iterable[Any]) -> Recording:
    rows, invalidated = [], 0
    for place, sample in enumerate(samples, 1):
        with expecting_text(path, f"sample {place}", sample):
            rows.append(_recorded(mapping(sample)))
        invalidated += bool(mapping(sample).get("invalidation"))
    if not rows:
        raise BadInputError(f"{path}: the log holds no samples. Run Inspect with them logged.")
    specification = mapping(header.get("eval"))
    # Samples are logged as they finish. Items with one text are told apart by their order.
    ids = listed(mapping(specification.get("dataset")).get("sample_ids"))
    order = {any_text(each): place for place, each in enumerate(ids)}
    rows.sort(key=lambda row: order.get(row.item_id, len(order)))
    given = mapping(specification.get("model_generate_config"))
    given = given | mapping(mapping(header.get("plan")).get("config"))
    settings: dict[str, JsonValue] = {
        field: given[name] for name, field in _FIELDS.items() if given.get(name) is not None
    }
    model = any_text(specification.get("model"))
    note = f"Invalidated samples are scored like the others, and it has {invalidated:,}."
    notes = [note] if invalidated else []
    return Recording(
        path=path, kind="Inspect log", rows=rows, model=model, settings=settings, notes=notes
    )


def _content(message: Any, kind: str, attachments: dict[str, Any]) -> str | None:
    """Return a message's `text` or `reasoning`. Long texts may be stored as attachments."""
    content = mapping(message).get("content")
    parts = listed(content) or [{"type": "text", "text": content}]
    found = []
    for part in map(mapping, parts):
        if part.get("type") == kind:
            written = text(part.get("summary" if part.get("redacted") else kind)) or ""
            if written.startswith("attachment://"):
                written = text(attachments.get(written.removeprefix("attachment://"))) or written
            found.append(written)
    return "\n".join(found) or None


def _sent(turns: list[Any], attachments: dict[str, Any]) -> list[Message]:
    messages = [
        (text(mapping(turn).get("role")) or "user", _content(turn, "text", attachments) or "")
        for turn in turns
    ]
    while messages and messages[-1][0] == "assistant":
        messages.pop()
    return messages


def _calls(message: dict[str, Any]) -> list[ToolCall]:
    """Return a reply's calls. Inspect keeps none of the arguments that it could not parse."""
    calls = map(mapping, listed(message.get("tool_calls")))
    return calls_in(
        [each | {"arguments": "?"} if each.get("parse_error") else each for each in calls]
    )


def _recorded(sample: dict[str, Any]) -> Recorded:
    attachments, output = mapping(sample.get("attachments")), mapping(sample.get("output"))
    choice = mapping(next(iter(listed(output.get("choices"))), None))
    given = sample.get("input")
    turns = listed(given) or [{"content": given}]
    item_id, epoch = text(sample.get("id")), count(sample.get("epoch"))
    # A sample can also fail in a scorer, after a sound response.
    error = any_text(output.get("error"))
    if not choice:
        error = error or text(mapping(sample.get("error")).get("message")) or _NO_OUTPUT
    stop_reason = text(choice.get("stop_reason"))
    response = _content(choice.get("message"), "text", attachments)
    if stop_reason == "content_filter":
        error = None  # Inspect repeats a filter's explanation there.
    elif stop_reason == "model_length" and not mapping(output.get("usage")).get("output_tokens"):
        # The prompt did not fit, and the content is the server's complaint.
        response, stop_reason, error = None, None, error or response or "The prompt is too long."
    return Recorded(
        place=f"sample {item_id!s:.60}, epoch {epoch}",
        response=response,
        messages=_sent(listed(sample.get("messages")) or turns, attachments),
        item_id=item_id,
        question=_content(turns[-1], "text", attachments),
        choices=[text(each) or "" for each in listed(sample.get("choices"))] or None,
        gold=any_text(sample.get("target")),
        repeat=epoch,
        reasoning=_content(choice.get("message"), "reasoning", attachments),
        finish_reason=_FINISH_REASONS.get(stop_reason or "", stop_reason),
        tool_calls=_calls(mapping(choice.get("message"))),
        refused=stop_reason == "content_filter",
        error=error,
        served_model=text(output.get("model")) if choice else None,
        attempt=_attempt(sample, output),
    )


def _attempt(sample: dict[str, Any], output: dict[str, Any]) -> dict[str, Any] | None:
    """Return a sample's time, tokens and cost. Unlike Inspect's, the input includes the cache."""
    usage = mapping(output.get("usage"))
    if not usage and output.get("time") is None:
        return None
    cached, fresh = count(usage.get("input_tokens_cache_read")), count(usage.get("input_tokens"))
    written = count(usage.get("input_tokens_cache_write"))
    try:
        started_at = datetime.fromisoformat(sample["started_at"]).astimezone(UTC)
    except (KeyError, TypeError, ValueError, OverflowError):
        started_at = None
    return {
        "started_at": started_at,
        "latency_s": number(output.get("time")),
        "input_tokens": None if fresh is None else fresh + (cached or 0) + (written or 0),
        "cached_tokens": cached,
        "output_tokens": count(usage.get("output_tokens")),
        "reasoning_tokens": count(usage.get("reasoning_tokens")),
        "cost_usd": number(usage.get("total_cost")),
    }
