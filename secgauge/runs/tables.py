"""A run's `results` and `settings`, put together from its cells."""

import json
from typing import Any

import polars as pl

from secgauge.cells.selection import run_cells, scored_cells
from secgauge.cells.stored import StoredCell
from secgauge.runs.request_stats import CELL, request_stats, stacked
from secgauge.schemas.cell import Cell
from secgauge.schemas.frames import frame_of
from secgauge.schemas.pipeline import NOT_SENT
from secgauge.schemas.run import Run
from secgauge.schemas.run_tables import (
    CELL_COLUMNS,
    DECISIONS,
    PART_TABLES,
    RANGE_COLUMNS,
    RESULTS,
    SETTINGS,
)
from secgauge.store import Store

NOT_RECORDED = "not recorded"


def cell_columns(run: Run, cell: Cell) -> dict[str, str]:
    return {
        "run_id": run.run_id,
        "model": cell.model.shown_as,
        "benchmark": cell.benchmark.name,
        "pipeline": cell.pipeline.name,
    }


def results_table(store: Store, run: Run, ranges: pl.DataFrame | None) -> pl.DataFrame:
    """Return the scored cells' aggregates, with their request statistics and the audit's ranges."""
    cells = scored_cells(store, run)
    if not cells:
        return RESULTS.to_frame()
    labels = pl.DataFrame(
        schema_overrides={"n_correct": pl.Float64},
        data=(
            cell_columns(run, cell.spec)
            | {
                CELL: index,
                "family": cell.spec.benchmark.family,
                "format": cell.spec.benchmark.format,
            }
            | {"n_correct": _n_correct(cell), "n_unused": cell.record.n_unused}
            for index, cell in enumerate(cells)
        ),
    )
    results = (
        stacked({index: cell.aggregates() for index, cell in enumerate(cells)})
        .join(labels.join(request_stats(cells), CELL), CELL, maintain_order="left")
        .with_columns(cost_per_correct_usd=_cost_per_correct(), **dict.fromkeys(RANGE_COLUMNS))
        .with_columns(pl.col("n_requests") + pl.col("n_unused"))
        .select(RESULTS.names())
        .cast(RESULTS)
    )
    if ranges is None:
        return results
    is_headline = pl.col("is_primary") & pl.col("slice_by").is_null()
    return (
        results.drop(RANGE_COLUMNS)
        .join(ranges, CELL_COLUMNS, "left", maintain_order="left")
        .with_columns(pl.when(is_headline).then(pl.col(RANGE_COLUMNS)))
    )


def _n_correct(cell: StoredCell) -> float | None:
    """Return the number of correct answers, where the value does not tell it."""
    if cell.record.is_stopped_by_rule:  # The cost is also that of the items asked out of turn.
        return float(cell.samples("score", "asked").filter("asked")["score"].sum())
    if cell.spec.pipeline.aggregate.weight is None:
        return None
    scores = cell.scores().counted["score"]
    return float(scores.sum()) if cell.value() is not None else 0.0


def _cost_per_correct() -> pl.Expr:
    """Return a cell's cost over its correct answers, of which partial credit counts in part.

    It is null where the primary metric is an error, since no answer is then correct, and where
    responses were bought that a judge never scored.
    """
    is_accuracy = pl.col("is_fraction") & pl.col("higher_is_better")
    n_correct = pl.coalesce("n_correct", pl.col("value") * pl.col("n_counted"))
    correct = pl.when(is_accuracy).then(n_correct).first().over(CELL)
    unjudged = pl.col("n_requests") + pl.col("n_reused") > (
        pl.col("n_samples") + pl.col("n_excluded") - pl.col("n_not_asked")
    )
    return pl.when(correct > 0, ~unjudged.first().over(CELL)).then(pl.col("cost_usd") / correct)


def part_tables(store: Store, run: Run) -> dict[str, pl.DataFrame]:
    """Return those of the tables `classes`, `confusion` and `fields` that have rows."""
    found: dict[str, list[pl.DataFrame]] = {}
    for cell in map(StoredCell.in_memory, scored_cells(store, run)):
        for name in PART_TABLES:
            if len(rows := getattr(cell, name)):
                found.setdefault(name, []).append(rows)
    return {name: pl.concat(parts) for name, parts in found.items()}


def decisions_table(run: Run) -> pl.DataFrame:
    """Return the run's rows of the view `decisions`."""
    rows = (decision.model_dump() | {"run_id": run.run_id} for decision in run.decisions)
    return frame_of(rows, DECISIONS)


def settings_table(store: Store, run: Run) -> pl.DataFrame:
    """Return a row for each cell and pipeline field."""
    rows = []
    for cell in run_cells(store, run):
        names = cell_columns(run, cell.spec)
        rows += [names | row for row in _setting_rows(cell)]
    return frame_of(rows, SETTINGS)


def _setting_rows(cell: StoredCell) -> list[dict[str, str | None]]:
    """Return each field as it took effect, which an endpoint may have forced to change."""
    pipeline = cell.spec.pipeline
    rows = {
        field: {
            "field": field,
            "value": _text(value),
            "origin": pipeline.origin(field),
            "note": None,
        }
        for field, value in pipeline.values().items()
    }
    for row in rows.values():
        if row["origin"] in (NOT_RECORDED, NOT_SENT):
            row["value"] = row["origin"]
    for field, value in cell.settings_in_effect.items():
        rows[field]["value"] = _text(value)
    for adjustment in cell.adjustments:
        row = rows.setdefault(adjustment["field"], {"field": adjustment["field"], "value": None})
        row.update(_adjusted(row["value"], adjustment))
        if earlier := cell.generation_facts.get("from_before"):
            row["note"] = f"{row['note']}; {earlier} responses are from before it changed"
    return list(rows.values())


def _adjusted(value: str | None, adjustment: dict[str, Any]) -> dict[str, str | None]:
    to = _text(adjustment["to"])
    if adjustment["action"] == "rename":
        return {"origin": "endpoint", "note": f"sent as {to}, as the endpoint requires"}
    if adjustment["action"] == "drop":
        return {
            "value": None,
            "origin": "endpoint",
            "note": f"dropped: the endpoint rejects {value or 'it'}",
        }
    return {"value": to, "origin": "endpoint", "note": f"set to {to}: the endpoint rejects {value}"}


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
