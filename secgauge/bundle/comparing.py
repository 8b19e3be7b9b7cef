"""A bundle's answers, scores and results beside those that today's code gives.

What a part of the same version made must be the same today. What a part of another version made
cannot be made again, so it is taken as given, and all that follows from it is checked.
"""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from secgauge.bundle.difference import Difference
from secgauge.bundle.reading import Bundle
from secgauge.bundle.restoring import RestoredCell
from secgauge.bundle.tables import PROGRESS, BundleTable
from secgauge.cells.replay import NotReplayableError
from secgauge.cells.results import primary_rows, rows_of
from secgauge.cells.selection import run_cells, scored_cells
from secgauge.cells.stored import StoredCell
from secgauge.cells.versions import Part, versions_of
from secgauge.formatting import Row
from secgauge.schemas.artifacts import STATUSES
from secgauge.schemas.bundle import INDEX
from secgauge.schemas.cell import Cell
from secgauge.schemas.run import Run
from secgauge.schemas.run_tables import CELL_COLUMNS, RANGE_COLUMNS, RESULTS, SERVING, UNKNOWN_COST
from secgauge.tasks.context import Context
from secgauge.tasks.formats import AnswerKind

TOLERANCE = 1e-9

READING = ("status", "answer")
_SCORING = ("valid", "score", "scores", "weights")
_SAMPLE = ["item_id", "repeat"]
_ROW = ["slice_by", "slice", "metric"]
_OF_THE_SENDERS_STORE = ("n_reused", "n_requests", "spent_usd", *UNKNOWN_COST)
_COMPARED = [
    name
    for name, kind in RESULTS.items()
    if (
        kind.is_numeric()
        or kind == pl.Boolean
        or name in ("pass_verdict", "baseline_verdict", *CELL_COLUMNS, *RANGE_COLUMNS)
    )
    and name not in _OF_THE_SENDERS_STORE
]
_IN_EVERY_VERSION = {
    *("value", "is_primary", "n_samples", "n_counted", "n_errors", "n_unscored", "n_excluded"),
    *(f"n_{status}" for status in STATUSES),
    *CELL_COLUMNS,
    *SERVING,
}
"""The columns that follow from the samples alone, whichever version added them up."""


@dataclass(frozen=True)
class Revision:
    """How today's code reads or scores a cell that parts of other versions made."""

    cell: Cell
    parts: dict[Part, bool]
    """Each part of another version, and whether the bundle's is the newer."""
    changes: list[Difference]
    bundled: Row
    """The bundle's result for the primary metric over all items."""
    today: Row


def compare_run(
    bundle: Bundle, cells: list[RestoredCell], run: Run, context: Context
) -> tuple[list[Difference], list[Revision]]:
    """Return the differences that no change of version explains, and what such changes did."""
    results = rows_of(scored_cells(context.store, run), "results")
    found = [
        _compare_cell(bundle, restored, cell, results, context)
        for restored, cell in zip(cells, run_cells(context.store, run), strict=True)
        if cell.is_scored
    ]
    differences = [difference for own, _ in found for difference in own]
    return differences, [revision for _, revision in found if revision]


def _compare_cell(
    bundle: Bundle,
    restored: RestoredCell,
    cell: StoredCell,
    results: pl.DataFrame,
    context: Context,
) -> tuple[list[Difference], Revision | None]:
    scores = bundle.table(restored.bundled, BundleTable.SCORES)
    stated = bundle.table(restored.bundled, BundleTable.RESULTS)
    samples = cell.samples(*scores.columns, with_excluded=True)
    results = results.filter(**dict(zip(CELL_COLUMNS, cell.names, strict=True)))
    parts = _other_parts(bundle, restored, cell)
    columns, metrics = _COMPARED, [metric.name for metric in cell.metrics]
    if parts.keys() & {"scorer", "aggregation"}:
        # A column or a metric that only one of the versions has is no difference.
        columns = [n for n in columns if n in _IN_EVERY_VERSION or stated[n].count()]
        theirs = set(scores["scores"].explode().struct.field("metric"))
        metrics = [metrics[0], *(name for name in metrics[1:] if name in theirs)]
        scores, samples = (_with_metrics(each, metrics) for each in (scores, samples))
        stated, results = (t.filter(pl.col("metric").is_in(metrics)) for t in (stated, results))
    changes = [
        *_sample_differences(cell.spec, scores, samples),
        *_result_differences(cell, stated, results, columns),
    ]
    if not (changes and parts) or restored.differences:
        return changes, None

    given = _as_given(cell, scores, samples, parts, metrics)
    totals = cell.aggregates_of(_with_metrics(given, [m.name for m in cell.metrics]), context)
    totals = results.drop(set(totals.columns) - set(_ROW)).join(totals, _ROW, nulls_equal=True)
    free = {*RANGE_COLUMNS, "cost_per_correct_usd"}
    if parts.keys() & {"scorer", "aggregation"}:
        free |= set(columns) - _IN_EVERY_VERSION
    differences = [
        *_sample_differences(cell.spec, scores, given),
        *_result_differences(cell, stated, totals, [n for n in columns if n not in free]),
    ]
    if differences:
        return differences, None
    bundled, today = (primary_rows(each).row(0, named=True) for each in (stated, results))
    return [], Revision(cell.spec, parts, changes, bundled, today)


def _other_parts(bundle: Bundle, restored: RestoredCell, cell: StoredCell) -> dict[Part, bool]:
    try:
        theirs, ours = versions_of(restored.sent), versions_of(cell.record)
    except ValueError:
        raise bundle.malformed(f"{INDEX} has no valid versions for {cell.title}") from None
    return {part: theirs[part] > ours[part] for part in ours if theirs[part] != ours[part]}


def _with_metrics(samples: pl.DataFrame, metrics: list[str]) -> pl.DataFrame:
    """Return the samples with a value, if only null, for just these metrics, in this order."""
    own = pl.element().struct

    def only(column: str) -> pl.Expr:
        return pl.concat_list(
            pl.struct(
                metric=pl.lit(name),
                value=pl.col(column)
                .list.eval(own.field("value").filter(own.field("metric") == name))
                .list.first(),
            )
            for name in metrics
        )

    is_weighted = pl.col("weights").is_not_null()
    return samples.with_columns(
        scores=only("scores"), weights=pl.when(is_weighted).then(only("weights"))
    )


def _as_given(
    cell: StoredCell,
    bundled: pl.DataFrame,
    today: pl.DataFrame,
    parts: Collection[Part],
    metrics: list[str],
) -> pl.DataFrame:
    """Return today's samples, with the bundle's output in place of each part of another version."""

    def taken(samples: pl.DataFrame, rows: pl.DataFrame, columns: tuple[str, ...]) -> pl.DataFrame:
        rows = rows.select(*_SAMPLE, *columns).unique(_SAMPLE)
        return samples.update(rows, _SAMPLE, include_nulls=True)

    given = today
    if "extractor" in parts:
        # Whether a request failed is for no extractor to say.
        read = bundled.filter(pl.col("status").is_in(set(STATUSES) - {"error"}))
        read = read.join(today.filter(pl.col("status") != "error"), _SAMPLE, "semi")
        given = taken(today, read, READING)
        reread = given.join(today, [*_SAMPLE, *READING], "anti", nulls_equal=True)
        scores = bundled  # If the scorer is a judge, which cannot be asked about other answers.
        with suppress(NotReplayableError):
            replay = cell.with_answers(cell.answers().with_columns(given.select(READING)))
            scores = _with_metrics(replay.samples(*today.columns, with_excluded=True), metrics)
        given = taken(given, scores.join(reread, _SAMPLE, "semi"), _SCORING)
    if "aggregation" in parts and bundled.select(pl.all_horizontal(PROGRESS).all()).item():
        given = taken(given, bundled, PROGRESS)  # That version counted the unasked as errors.
    if "scorer" in parts:
        given = taken(given, bundled, _SCORING)
        has_answer = (pl.col("status") == "answered") | (
            (pl.col("status") == "refused") & cell.format.measures_refusals
        )
        given = given.with_columns(valid=pl.col("valid") & has_answer)
    return given


def _sample_differences(
    cell: Cell, bundled: pl.DataFrame, recomputed: pl.DataFrame
) -> Iterator[Difference]:
    compared = [name for name in bundled.columns if name not in _SAMPLE]
    both = bundled.join(recomputed, _SAMPLE, "full", coalesce=True)
    unequal = (pl.col(name).ne_missing(pl.col(f"{name}_right")) for name in compared)
    for row in both.filter(pl.any_horizontal(unequal)).sort(_SAMPLE).iter_rows(named=True):
        if name := next((n for n in compared if not same(row[n], row[f"{n}_right"])), None):
            yield Difference(
                name, row[name], row[f"{name}_right"], cell, row["item_id"], row["repeat"]
            )


def _result_differences(
    cell: StoredCell, bundled: pl.DataFrame, recomputed: pl.DataFrame, columns: list[str]
) -> Iterator[Difference]:
    ours = {tuple(row[name] for name in _ROW): row for row in recomputed.iter_rows(named=True)}
    for row in bundled.iter_rows(named=True):
        slice_by, value, metric = key = tuple(row[name] for name in _ROW)
        title = f"{metric} for {slice_by}={value}" if slice_by else metric
        again = ours.pop(key, {})
        # A range is null if the run was not audited. For names it depends on the tables at hand.
        skips_range = row["range_low"] is None or cell.format.kind is AnswerKind.NAME
        for name in columns:
            if not (name in RANGE_COLUMNS and skips_range) and not same(row[name], again.get(name)):
                yield Difference(f"{name} of {title}", row[name], again.get(name), cell.spec)
    for row in ours.values():
        yield Difference(f"value of {row['metric']}", None, row["value"], cell.spec)


def same(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    if isinstance(one, dict) and isinstance(other, dict):
        return same([*one.values()], [*other.values()])
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other)
