"""The Arrow schema of the record of uses of private benchmarks. It holds no item's text."""

import polars as pl

from secgauge.schemas.artifacts import TIME

HOLDOUT_USES = pl.Schema(
    {
        "used_at": TIME,
        **dict.fromkeys(("holdout", "benchmark"), pl.String()),
        "version": pl.Int32(),
        **dict.fromkeys(("run_id", "pipeline", "role", "endpoint", "model"), pl.String()),
        "sent": pl.Boolean(),
        "item_ids": pl.List(pl.String),
    }
)
