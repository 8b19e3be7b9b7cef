"""Imported samples as tables of prompts and responses, and the settings that files record."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from pydantic import JsonValue

from secgauge.importing.item_index import IndexedItem, shown_order
from secgauge.importing.recording import Recorded
from secgauge.importing.samples import ImportedSamples
from secgauge.providers.apis.chat import FAILED_REASONS
from secgauge.schemas.artifacts import ATTEMPT, PROMPTS, RESPONSES
from secgauge.schemas.frames import frame_of
from secgauge.schemas.keys import key_of
from secgauge.tasks.extract.error_text import is_error_text, names_a_filter
from secgauge.tasks.formats.base import LABELS, format_or_default
from secgauge.tasks.formats.choice import shown_gold

NOT_RECORDED = "Not recorded: the imported files have no row for this sample."

_NO_ROW = Recorded(place="")


def prompt_table(samples: ImportedSamples, items: Sequence[IndexedItem]) -> pl.DataFrame:
    return frame_of(
        [_prompt(item, samples.first_rows.get(item, _NO_ROW)) for item in items], PROMPTS
    )


def _prompt(item: IndexedItem, row: Recorded) -> dict[str, Any]:
    order = shown_order(row, item)
    return {
        "item_id": item.item_id,
        "messages": [{"role": role, "content": content} for role, content in row.messages] or None,
        "prompt": row.prompt,
        "labels": [*LABELS[: len(order)]] or None,
        "choices": [item.choices[place] for place in order] or None,
        "option_order": order or None,
        "gold": shown_gold(item.gold, order),
        "tools": item.tools,
    }


def response_table(samples: ImportedSamples, items: Sequence[IndexedItem]) -> pl.DataFrame:
    """Return the responses, under keys that no request has, so that a live run reuses none."""
    rows = []
    repeats = range(samples.repeats)
    counts_filters = format_or_default(samples.matches[0].items.benchmark.format).measures_refusals
    for item in items:
        for repeat in repeats:
            reply: dict[str, Any] = {"outcome": "not_asked", "error": NOT_RECORDED}
            if (item, repeat) in samples.rows:
                row, recording = samples.rows[item, repeat]
                key = ["imported", recording.digest, recording.model, item.item_id, repeat]
                reply = _reply(row, item, counts_filters) | {"response_key": key_of(key)}
            rows.append({"item_id": item.item_id, "repeat": repeat, "attempts": []} | reply)
    return frame_of(rows, RESPONSES)


def _reply(row: Recorded, item: IndexedItem, counts_filters: bool) -> dict[str, Any]:
    """Return a row's reply. With `counts_filters`, a content filter's error is a refusal."""
    response = row.response or ""
    is_error = is_error_text(response, (*item.choices, item.gold))
    error = row.error or (response.strip() if is_error else None)
    if (row.finish_reason or "").lower() in FAILED_REASONS:
        error = error or f"The reply ended with the finish reason {row.finish_reason!r}."
    outcome = "error" if error else "refused" if row.refused else "ok"
    if error and counts_filters and names_a_filter(error):
        outcome = "refused"
    attempt = dict.fromkeys(ATTEMPT.to_schema()) | {"outcome": outcome, "error": error}
    return {
        "outcome": outcome,
        "response": None if error else response,
        "reasoning": row.reasoning,
        "finish_reason": row.finish_reason,
        "error": error,
        "option_logprobs": row.option_logprobs,
        "tool_calls": None if error else list(row.tool_calls) or None,
        "served_model": row.served_model,
        "stored_at": row.attempt.get("started_at") if row.attempt else None,
        "attempts": [attempt | dict(row.attempt)] if row.attempt else [],
    }


def recorded_settings(samples: ImportedSamples) -> dict[str, JsonValue]:
    """Return the pipeline fields on which all the files agree."""
    first, *others = (matched.recording.settings for matched in samples.matches)
    settings = {
        name: value
        for name, value in first.items()
        if all(name in other and other[name] == value for other in others)
    }
    rows = [row for row, _ in samples.rows.values()]
    systems = {dict(row.messages[:1]).get("system") for row in rows}
    if len(systems) == 1 and None not in systems:
        settings["prompt.system"] = systems.pop()
    if any(row.option_logprobs is not None for row in rows):
        settings["generate.mode"] = "logprob"
    if samples.repeats > 1:
        settings["generate.repeats"] = samples.repeats
    return settings
