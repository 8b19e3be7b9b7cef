"""The Arrow schemas of what `monitor` keeps of production logs. No prompt or response is kept."""

import polars as pl

from secgauge.schemas.artifacts import TIME

LOG_ROWS = pl.Schema(
    {
        "key": pl.Binary(),  # Equal for two copies of one row.
        "time": TIME,
        "user_group": pl.String(),
        "served_model": pl.String(),
        "fingerprint": pl.String(),
        "latency_s": pl.Float64(),
        "tokens": pl.Float64(),
        "cost_usd": pl.Float64(),
        "response_chars": pl.Int64(),
        "refused": pl.Boolean(),
        "rating": pl.Float64(),  # Feedback that is a number.
        "disliked": pl.Boolean(),  # Feedback that is a word or a truth value.
    }
)

WINDOWS = pl.Schema(
    {
        "monitor": pl.String(),
        "started_at": TIME,
        "finished_at": TIME,
        "user_group": pl.String(),  # Null for all users together.
        "n_requests": pl.Int64(),
        "n_responses": pl.Int64(),
        "n_refused": pl.Int64(),
        "n_rated": pl.Int64(),
        "n_rated_bad": pl.Int64(),
        "latency_p50_s": pl.Float64(),
        "latency_p95_s": pl.Float64(),
        "response_chars_p50": pl.Float64(),
        "tokens_per_request": pl.Float64(),
        "cost_per_request_usd": pl.Float64(),
        "served_model": pl.String(),
        "fingerprint": pl.String(),
    }
)
