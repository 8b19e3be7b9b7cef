"""A view's rows for some cells, fit to leave the store."""

import polars as pl

from secgauge.bundle.tables import without
from secgauge.bundle.writing import contents_for
from secgauge.runs.selection import RunCell
from secgauge.schemas.run_tables import CELL_COLUMNS
from secgauge.store import Store
from secgauge.store.queries import query

_QUESTIONS = ("prompt", "messages", "metadata", "detail")
_LEFT_OUT = {
    "whole": (),
    "without-questions": _QUESTIONS,
    "scores-only": (
        *_QUESTIONS,
        "response",
        "reasoning",
        "answer",
        "gold",
        "error",
        "baseline_answer",
    ),
}
_ORDER = ("item_id", "repeat", "attempt")


def view_rows(store: Store, cells: list[RunCell], view: str, include_private: bool) -> pl.DataFrame:
    run_ids = list({cell.run.run_id for cell in cells})
    rows = query(store, f"FROM {view} WHERE run_id IN (SELECT unnest(?))", [run_ids])
    by_cell = rows.partition_by("run_id", *CELL_COLUMNS, as_dict=True)
    parts = [rows.clear()]
    for cell in cells:
        own = by_cell.get((cell.run.run_id, cell.model, cell.benchmark, cell.pipeline), parts[0])
        contents = contents_for(cell.record.cell.benchmark, include_private)
        if contents == "scores-only" and "slice" in own.columns:
            continue
        order = [name for name in _ORDER if name in own.columns]
        own = own.sort(order) if order else own
        parts.append(without(own, set(_LEFT_OUT[contents]) & set(own.columns)))
    return pl.concat(parts)
