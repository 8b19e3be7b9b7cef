"""What may leave the store: which columns hold a benchmark's text, and when they stay behind."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import polars as pl

from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.bundle import Contents
from secgauge.schemas.classes import LabelClass
from secgauge.schemas.pipeline import WORDING_FIELDS
from secgauge.schemas.run import CellRecord
from secgauge.tasks.dataset.catalog import built_in_benchmarks

WITHHELD = "(private)"

QUESTION_COLUMNS = frozenset(
    {"question", "choices", "given_prompt", "prompt", "messages", "metadata", "reference"}
    | {"turns", "conversation", "tools", "faults", "detail", "baseline_answer"}
)
"""The benchmark's own text, and what may quote it."""

PRIVATE_COLUMNS = QUESTION_COLUMNS.union(
    ("response", "reasoning", "tool_calls", "answer", "gold", "error")
)
"""Also what would give a private item away: its gold, and whatever a model said to it."""

_LEFT_OUT: dict[Contents, frozenset[str]] = {
    "whole": frozenset(),
    "without-questions": QUESTION_COLUMNS,
    "scores-only": PRIVATE_COLUMNS,
}
_SOURCES = ("source", "answers", "shots", "reader")
built_in = cache(built_in_benchmarks)


def blanked(table: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    """Return the table with null in those of the columns that it has."""
    present = set(columns) & set(table.columns)
    return table.with_columns(pl.lit(None, table.schema[name]).alias(name) for name in present)


def contents_for(benchmark: Benchmark, include_private: bool) -> Contents:
    """Return how much of a cell on this benchmark a bundle or an exported table may hold.

    Questions that may not be passed on, and that the receiver cannot fetch, count as private.
    """
    is_restricted = benchmark.licence is not None and not benchmark.licence.shareable
    from_source = is_restricted and has_built_in_source(benchmark)
    if (benchmark.private or (is_restricted and not from_source)) and not include_private:
        return "scores-only"
    return "without-questions" if from_source else "whole"


def has_built_in_source(benchmark: Benchmark) -> bool:
    """Return whether the benchmark's files are those that a built-in one downloads."""
    return any(
        known.source.repo and all(getattr(known, at) == getattr(benchmark, at) for at in _SOURCES)
        for known in built_in().values()
    )


def exportable(table: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """Return the rows and values of a cell's table that may be exported.

    A slice is named after the items' metadata, and the wording of prompts is among the settings.
    """
    if contents == "scores-only" and "slice_by" in table.columns:
        table = table.filter(pl.col("slice_by").is_null())
    if contents == "scores-only" and "field" in table.columns:
        is_wording = pl.col("field").is_in(WORDING_FIELDS) & pl.col("value").is_not_null()
        table = table.with_columns(
            value=pl.when(is_wording).then(pl.lit(WITHHELD)).otherwise("value")
        )
    return blanked(table, _LEFT_OUT[contents])


def exportable_record(record: CellRecord, contents: Contents) -> CellRecord:
    """Return a cell's record as it may be exported: if private, without its prompts' wording."""
    if contents != "scores-only":
        return record
    pipeline = record.cell.pipeline
    changes: dict[str, Any] = {
        field: dict.fromkeys(value, WITHHELD) if isinstance(value, dict) else WITHHELD
        for field, value in pipeline.values().items()
        if field in WORDING_FIELDS and value
    }
    artifacts = {
        stage: artifact if stage == "generate" else artifact.model_copy(update={"facts": {}})
        for stage, artifact in record.artifacts.items()
    }
    cell = record.cell.changed(pipeline.changed(changes, origin=None))
    names = tuple(LabelClass(name=name) for name in cell.benchmark.class_names)
    benchmark = cell.benchmark.model_copy(
        update={"json_schema": None, "json_fields": {}, "tools": None, "classes": names}
    )
    model = cell.model.model_copy(update={"request": None})  # A service's template is wording too.
    cell = cell.model_copy(update={"benchmark": benchmark, "model": model})
    return CellRecord(cell=cell, artifacts=artifacts)
