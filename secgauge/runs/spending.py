"""What each cell of a run paid, from all that the run stored and not only what it came to use."""

import polars as pl

from secgauge.schemas.run import Run, Spending, asker
from secgauge.store import Store
from secgauge.store.shelf_search import paid_by


def with_spending(store: Store, run: Run) -> Run:
    """Return the run with each cell's `spending`, its judges' and paraphraser's included."""
    replies = paid_by(store, run.run_id, run.started_at.timestamp())
    attempts = replies.explode("attempts").drop_nulls("attempts").unnest("attempts")
    is_priced = pl.col("cost_usd").is_not_null()
    is_bounded = ~is_priced & pl.col("most_cost_usd").is_not_null()
    is_unpriced = ~is_priced & (pl.col("outcome") == "ok")
    totals = attempts.group_by("asked_by").agg(
        n_requests=pl.col("response_key").n_unique(),
        known_usd=pl.col("cost_usd").sum(),
        n_unknown_cost=is_bounded.sum(),
        most_unknown_cost_usd=pl.col("most_cost_usd").filter(is_bounded).sum(),
        has_unpriced=(is_unpriced & ~is_bounded).any() | ~(is_priced | is_bounded).any(),
        is_whole=~is_unpriced.any() & (is_priced | is_bounded).any(),
    )
    paid = {row.pop("asked_by"): Spending(**row) for row in totals.to_dicts()}
    cells = [
        record.model_copy(update={"spending": paid.get(asker(run.run_id, record.cell), Spending())})
        for record in run.cells
    ]
    return run.model_copy(update={"cells": cells})
