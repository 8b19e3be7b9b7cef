"""The Arrow schema of each stage's artifact, written with Polars' types.

Responses, answers and scores have one row for each sample, in the same order.
An answer or gold that is a set is its sorted members joined by commas.
"""

from typing import Literal, get_args

import polars as pl

Status = Literal["answered", "refused", "truncated", "empty", "ambiguous", "no_answer", "error"]
STATUSES: tuple[Status, ...] = get_args(Status)

ABANDONED = "abandoned"
"""The finish reason of an error that is kept only for its cost: the run gave the request up."""

TIME = pl.Datetime("us", "UTC")

ITEMS = pl.Schema(
    {
        "item_id": pl.String(),
        "is_shot": pl.Boolean(),  # A worked example for few-shot prompts; never asked.
        "question": pl.String(),
        "choices": pl.List(pl.String),  # Option texts for A, B, ...; null in other formats.
        "gold": pl.String(),
        "given_prompt": pl.String(),  # The whole prompt, where the data has one.
        "reference": pl.String(),  # JSON that only scorers see, such as a rubric.
        "metadata": pl.String(),  # A JSON object of the other columns.
        "faults": pl.List(pl.String),  # Each is "kind: what was found"; the item is kept.
        # JSON: the turns of an item that has several. `question` then has them all as one text.
        "turns": pl.String(),
        "tools": pl.String(),  # JSON: the tools on offer.
    }
)

MESSAGE = pl.Struct({"role": pl.String, "content": pl.String})

PROMPTS = pl.Schema(
    {
        "item_id": pl.String(),
        "messages": pl.List(MESSAGE),
        "prompt": pl.String(),  # The last user message.
        "labels": pl.List(pl.String),  # The options' labels as shown.
        "choices": pl.List(pl.String),  # The options' texts in the order shown.
        "option_order": pl.List(pl.Int32),  # For each shown option, its place in the item.
        "gold": pl.String(),  # By the order shown: A is the first option, whatever its label.
        # JSON: a conversation's messages as sent. `messages` shows their tool calls as text.
        "conversation": pl.String(),
        "tools": pl.String(),
    }
)

ATTEMPT = pl.Struct(
    {
        "started_at": TIME,
        "outcome": pl.String,
        "http_status": pl.Int32,
        "error": pl.String,
        "latency_s": pl.Float64,
        "ttft_s": pl.Float64,
        "tpot_s": pl.Float64,
        "input_tokens": pl.Int64,
        "cached_tokens": pl.Int64,
        "output_tokens": pl.Int64,
        "reasoning_tokens": pl.Int64,
        "cost_usd": pl.Float64,
        "most_cost_usd": pl.Float64,  # The worst case, if it may have been billed an unknown sum.
        "in_flight": pl.Int32,  # Attempts at the endpoint when it began, itself included.
    }
)

TOOL_CALL = pl.Struct({"name": pl.String, "arguments": pl.String})

REPLY = pl.Schema(
    {
        "response_key": pl.String(),
        "asked_by": pl.String(),  # The run and cell that paid for it.
        "stored_at": TIME,
        "outcome": pl.String(),  # ok, refused or error; or, in an unfinished cell, not_asked.
        "response": pl.String(),
        "reasoning": pl.String(),  # Only what the endpoint sent apart from the response.
        "finish_reason": pl.String(),
        "error": pl.String(),
        "option_logprobs": pl.List(pl.Float64),  # In logprob mode, one for each option shown.
        "served_model": pl.String(),
        "fingerprint": pl.String(),
        "attempts": pl.List(ATTEMPT),
        "tool_calls": pl.List(TOOL_CALL),  # Null where the reply has none.
    }
)

STORED_RESPONSES = pl.Schema({**REPLY, "request": pl.String(), "raw": pl.String()})

RESPONSES = pl.Schema({"item_id": pl.String(), "repeat": pl.Int32(), **REPLY})

CALLS = pl.Schema({"role": pl.String(), "called_model": pl.String(), **RESPONSES})
"""Requests that a stage other than `generate` made, such as a judge's."""

TEXT_SOURCE = pl.Schema({"text_in": pl.String(), "text_row": pl.Int64()})
"""In a delta: the artifact, and its row from 0, that holds this row's response and reasoning."""

ANSWERS = pl.Schema(
    {
        "item_id": pl.String(),
        "repeat": pl.Int32(),
        "status": pl.String(),
        "answer": pl.String(),
        "rule": pl.String(),
        "span_start": pl.Int32(),  # Where the answer stands in the raw response, in characters.
        "span_end": pl.Int32(),
    }
)

METRIC_VALUE = pl.Struct({"metric": pl.String, "value": pl.Float64})

SCORES = pl.Schema(
    {
        "item_id": pl.String(),
        "repeat": pl.Int32(),
        "gold": pl.String(),  # After errata.
        "excluded": pl.Boolean(),  # By errata: the sample counts nowhere.
        "valid": pl.Boolean(),  # Whether it counts under the `valid` denominator.
        "score": pl.Float64(),  # The primary metric; null if it could not be scored.
        "scores": pl.List(METRIC_VALUE),
        "detail": pl.String(),  # JSON from the scorer, such as why the score is null.
        "weights": pl.List(METRIC_VALUE),  # As `scores`; null if the sample counts once in each.
    }
)

AGGREGATES = pl.Schema(
    {
        "slice_by": pl.String(),  # Null for the whole cell.
        "slice": pl.String(),
        "metric": pl.String(),
        "is_primary": pl.Boolean(),
        "higher_is_better": pl.Boolean(),
        "is_fraction": pl.Boolean(),  # Shown as a percentage.
        "value": pl.Float64(),
        "ci_low": pl.Float64(),
        "ci_high": pl.Float64(),
        "ci_method": pl.String(),
        "baseline": pl.Float64(),  # The best constant answer's score.
        "baseline_answer": pl.String(),
        "n_samples": pl.Int64(),
        "n_counted": pl.Int64(),
        "n_answered": pl.Int64(),
        "n_refused": pl.Int64(),
        "n_truncated": pl.Int64(),
        "n_empty": pl.Int64(),
        "n_ambiguous": pl.Int64(),
        "n_no_answer": pl.Int64(),
        "n_errors": pl.Int64(),
        "n_unscored": pl.Int64(),  # The scorer itself failed, as when a judge gives no verdict.
        "n_excluded": pl.Int64(),  # By errata; these are not among n_samples.
        "reliable": pl.Boolean(),
        "pass_verdict": pl.String(),  # pass, fail or undecided, where there is a pass mark.
        "note": pl.String(),  # Why a value is null or unreliable.
        "n_clusters": pl.Int64(),  # Independent groups of items; null if each item stands alone.
        "baseline_verdict": pl.String(),  # The model is better, worse or undecided, in pairs.
        "baseline_p_value": pl.Float64(),
        "is_mixed": pl.Boolean(),  # Several served models are behind the responses, or a judge.
        "n_not_asked": pl.Int64(),  # Among n_samples, but in no other count. Over 0, it is partial.
        "weighted_by": pl.String(),  # The column that `aggregate.weight` names.
    }
)
"""A row for each metric, and for each slice of it."""
