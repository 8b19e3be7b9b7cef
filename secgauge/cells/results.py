"""The cells' rows of their runs' tables: `results`, `settings` and `findings`."""

from collections.abc import Sequence

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.schemas.run_tables import CELL_COLUMNS, RUN_TABLES, SERVING, UNKNOWN_COST
from secgauge.store.runs import read_run_table

IS_PARTIAL = pl.col("n_not_asked").fill_null(0) > 0
"""Which rows of `results` are over only some of their samples."""
IS_UNRELIABLE = ~pl.col("reliable") & ~IS_PARTIAL
"""Which rows are over all their samples, and still not to be relied on."""


def rows_of(cells: Sequence[StoredCell], table: str) -> pl.DataFrame:
    """Return the cells' rows of this table of their runs."""
    if not cells:
        return RUN_TABLES[table].to_frame()
    names = ["run_id", *CELL_COLUMNS]
    wanted = pl.DataFrame([(cell.run.run_id, *cell.names) for cell in cells], names, orient="row")
    run_ids = wanted["run_id"].unique(maintain_order=True)
    rows = pl.concat(read_run_table(cells[0].store, run_id, table) for run_id in run_ids)
    return rows.join(wanted, names, "semi", maintain_order="left")


def with_doubts(results: pl.DataFrame, cells: Sequence[StoredCell]) -> pl.DataFrame:
    """Return these cells' results with `is_stopped` (by rule), `is_unreliable` and `remark`.

    The last two are `reliable`, negated, and `note` as if being partial did not count.
    """
    names = ["run_id", *CELL_COLUMNS]
    own = pl.DataFrame(
        [
            (c.run.run_id, *c.names, c.remark(), c.is_unreliable, c.record.is_stopped_by_rule)
            for c in cells
            if c.is_partial
        ],
        dict.fromkeys([*names, "remark"], pl.String)
        | dict.fromkeys(["is_unreliable", "is_stopped"], pl.Boolean),
        orient="row",
    )
    return results.join(own, names, "left", maintain_order="left").with_columns(
        is_unreliable=pl.when(IS_PARTIAL).then("is_unreliable").otherwise(IS_UNRELIABLE),
        is_stopped=pl.col("is_stopped").fill_null(False),
        remark=pl.when(IS_PARTIAL).then("remark").otherwise("note"),
    )


def meanings_of(cells: Sequence[StoredCell]) -> list[str]:
    """Return a sentence on each of the cells' metrics whose name does not say what it is."""
    told = (
        f"On {cell.benchmark} under {cell.pipeline}, {metric.name} is the recall of {own.positive} "
        f"at a false-positive rate of at most {100 * own.false_positive_rate:g}%."
        for cell in cells
        if cell.format.has_classes and cell.is_scored
        for metric in cell.metrics
        if (own := metric.statistic) and own.positive is not None
    )
    return list(dict.fromkeys(told))


def primary_rows(results: pl.DataFrame) -> pl.DataFrame:
    """Return each cell's row for its primary metric over all items."""
    return results.filter(pl.col("is_primary"), pl.col("slice_by").is_null())


def result_rows(results: pl.DataFrame) -> pl.DataFrame:
    """Return the rows and columns of a run's stored results that the `results` view has."""
    shown = ("n_reused", "oldest_response_at", "cost_usd", "cost_per_correct_usd", *UNKNOWN_COST)
    hidden = ["slice_by", "slice", *(name for name in SERVING if name not in shown)]
    return results.filter(pl.col("slice_by").is_null()).drop(hidden)
