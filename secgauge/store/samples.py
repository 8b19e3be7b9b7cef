"""A cell's samples as one frame, read straight from its artifacts."""

from collections.abc import Mapping

import polars as pl

from secgauge.schemas.pipeline import StageName

_SAMPLE = ["item_id", "repeat"]


def sample_table(tables: Mapping[StageName, pl.DataFrame]) -> pl.DataFrame:
    """Every column of the five tables before `aggregate`, less the samples that errata exclude."""
    per_sample = tables["generate"].hstack(
        [*tables["extract"].drop(_SAMPLE), *tables["score"].drop(_SAMPLE)]
    )
    items = tables["dataset"].filter(~pl.col("is_shot")).drop("is_shot", "gold", "choices")
    return (
        per_sample.filter(~pl.col("excluded"))
        .drop("excluded")
        .join(tables["prompt"].drop("gold"), on="item_id", how="left", maintain_order="left")
        .join(items, on="item_id", how="left", maintain_order="left")
    )
