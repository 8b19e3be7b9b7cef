"""The Arrow schema of a load test: one row for each level of concurrency."""

import polars as pl

from secgauge.schemas.artifacts import TIME

LOADS = pl.Schema(
    {
        "load_id": pl.String(),
        "started_at": TIME,
        **dict.fromkeys(("model", "benchmark", "pipeline"), pl.String()),
        **dict.fromkeys(("concurrency", "n_requests", "n_errors"), pl.Int64()),
        **dict.fromkeys(("error_rate", "requests_per_s", "output_tokens_per_s"), pl.Float64()),
        **dict.fromkeys(("ttft_p50_s", "ttft_p95_s"), pl.Float64()),
        **dict.fromkeys(("latency_p50_s", "latency_p95_s", "cost_usd"), pl.Float64()),
        **dict.fromkeys(("target_ttft_p95_s", "target_latency_p95_s"), pl.Float64()),
        "meets_target": pl.Boolean(),
    }
)
