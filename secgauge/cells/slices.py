"""A stored cell's slices: its items, by a metadata column or by their gold."""

import polars as pl

from secgauge.cells.stored import StoredCell
from secgauge.formatting import Row
from secgauge.schemas.metric import Metric
from secgauge.stats.intervals import Interval
from secgauge.tasks.aggregate.sample_scores import interval_of, needs_both_kinds, value_of
from secgauge.tasks.aggregate.slices import GOLD, check_count, gold_members, has_classes, members_of

Slices = dict[str, pl.Series]
"""The ids of the items under each value, in the order of the values."""


def slices_of(cell: StoredCell, field: str, name: str) -> tuple[str, Slices]:
    """Return the column that a flag or a rule names, as the data spells it, and its slices."""
    column, members = members_of(cell.spec, cell.dataset(), field, name, _golds(cell))
    check_count(cell.spec, field, column, members)
    return column, _grouped(cell, members)


def classes_of(cell: StoredCell) -> Slices:
    """Return the items of each class; nothing unless the benchmark is a classification."""
    is_withheld = cell.is_private and cell.format.has_options  # Options are the items' own text.
    if is_withheld or not has_classes(cell.spec, lambda: cell.items("choices")):
        return {}
    members = gold_members(cell.spec, cell.items("item_id", GOLD, "choices"), _golds(cell))
    classes = _grouped(cell, members)
    return classes if len(classes) > 1 else {}


def slice_result(cell: StoredCell, items: pl.Series, metric: Metric) -> Row:
    """Return a slice's value, interval and counts, under the names that `results` has for them."""
    is_inside, scores = pl.col("item_id").is_in(items.implode()), cell.scores()
    totals = scores.by_item(metric.name).filter(is_inside)
    statuses = scores.samples.filter(is_inside)["status"]
    value = value_of(totals, metric)
    lack = needs_both_kinds(metric) if len(totals) else "No sample counts."
    bounds = Interval(reason=lack) if value is None else interval_of(totals, metric)
    return {
        "value": value,
        "ci_low": bounds.low,
        "ci_high": bounds.high,
        "ci_method": bounds.method,
        "note": bounds.reason,
        "n_counted": len(scores.with_a_value(metric.name).filter(is_inside)),
        "n_samples": len(statuses),
        "n_answered": (statuses == "answered").sum(),
        "n_refused": (statuses == "refused").sum(),
        "n_errors": (statuses == "error").sum(),
    }


def _golds(cell: StoredCell) -> pl.DataFrame:
    return cell.samples("item_id", GOLD)


def _grouped(cell: StoredCell, members: pl.DataFrame) -> Slices:
    scored = members.filter(pl.col("item_id").is_in(cell.item_ids().implode()))
    parts = scored.sort("slice", maintain_order=True).partition_by("slice", maintain_order=True)
    return {part["slice"][0]: part["item_id"] for part in parts}
