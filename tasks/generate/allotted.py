"""The responses of a cell whose requests were sent in rounds, before its generate stage."""

from dataclasses import replace

import polars as pl
from pydantic import JsonValue

from secgauge.schemas.decision import DECIDED
from secgauge.schemas.keys import key_of
from secgauge.tasks.batches import RequestBatch
from secgauge.tasks.context import Allotment, Context
from secgauge.tasks.generate.obtain import without_asking
from secgauge.tasks.stage import Output


def allotment_key(allotment: Allotment | None) -> dict[str, str]:
    """Return what keeps a stopped cell's artifact from standing for the whole cell's."""
    if allotment is None or allotment.items is None:
        return {}
    return {"items": key_of(sorted(allotment.items))}


def allotted(batch: RequestBatch, allotment: Allotment, context: Context) -> Output:
    """Return a row of `RESPONSES` for each query. Those outside the allotment are not asked."""
    facts: dict[str, JsonValue] = {"stopped_by": allotment.stopped_by}
    if (items := allotment.items) is None:
        output = without_asking(batch, context)
        if not (output.table["outcome"] == "not_asked").any():
            return output
        return replace(output, facts=output.facts | facts, problem=allotment.problem)
    is_kept = pl.Series([query.item_id in items for query in batch.queries])
    kept, rest = (
        replace(batch, queries=[batch.queries[at] for at in chosen.arg_true()])
        for chosen in (is_kept, ~is_kept)
    )
    output = without_asking(kept, context)
    left = without_asking(rest, context, is_blank=True).table.with_columns(
        finish_reason=pl.lit(DECIDED), error=pl.lit("Not asked: the run stopped by rule.")
    )
    places = pl.concat([is_kept.arg_true(), (~is_kept).arg_true()])
    table = pl.concat([output.table, left])[places.arg_sort()]
    return replace(output, table=table, facts=output.facts | facts)
