"""Precision, recall and F1 for each class or field, and the confusion matrix."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from secgauge.schemas.frames import frame_of
from secgauge.schemas.metric import ACCURACY
from secgauge.schemas.run_tables import BY_CLASS, BY_FIELD
from secgauge.stats.intervals import effective_items, interval, item_groups, mean_of, wilson
from secgauge.tasks.aggregate.sample_scores import SampleScores

_FEWEST_TO_RESAMPLE = 10
_COUNTS = ("tp", "fp", "fn")
_FIELDS = pl.Schema({"detail": pl.String, "name": pl.String, **dict.fromkeys(_COUNTS, pl.Int64)})


def confusion(scores: SampleScores, classes: Sequence[str]) -> pl.DataFrame:
    """Return the number `n` of samples with each `gold` and `answer` that occur together."""
    in_order = pl.col("gold", "answer").cast(pl.Enum(classes))
    pairs = _classified(scores, classes).group_by("gold", "answer").len("n")
    return pairs.sort(in_order, nulls_last=True)


def by_class(scores: SampleScores, classes: Sequence[str]) -> pl.DataFrame:
    """Return a row of `BY_CLASS` for each class, even one that no sample has."""
    samples = _classified(scores, classes)
    right = pl.col("answer").eq_missing(pl.col("gold"))
    own = samples.select("item_id", "weight", name="gold", tp=right, fp=False, fn=~right)
    mistaken = samples.filter(~right, pl.col("answer").is_not_null())
    others = mistaken.select("item_id", "weight", name="answer", tp=False, fp=True, fn=False)
    rows = _rows(scores, pl.concat([own, others]), classes)
    return frame_of((row | {"class": row["name"]} for row in rows), BY_CLASS)


def by_field(scores: SampleScores) -> pl.DataFrame:
    """Return a row of `BY_FIELD` for each field that the scorer counted in its `detail`."""
    samples = scores.weighted("item_id", "detail").drop_nulls("detail")
    counts = [
        (detail, name, *own)
        for detail in samples["detail"].unique(maintain_order=True)
        for name, own in json.loads(detail).get("fields", {}).items()
    ]
    counted = samples.join(
        pl.DataFrame(counts, _FIELDS, orient="row"), "detail", maintain_order="left"
    )
    rows = _rows(scores, counted, counted["name"].unique().sort().to_list())
    return frame_of((row | {"field": row["name"]} for row in rows), BY_FIELD)


def _classified(scores: SampleScores, classes: Sequence[str]) -> pl.DataFrame:
    answer = pl.col("answer")
    samples = scores.classified().filter(pl.col("gold").is_in(classes))
    return samples.with_columns(pl.when(answer.is_in(classes)).then(answer))


def _rows(
    scores: SampleScores, counts: pl.DataFrame, names: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Yield each name's row, from each sample's true and false positives and false negatives."""
    tp, fp, fn = (pl.col(name).cast(pl.Int64) for name in _COUNTS)
    by_item = counts.group_by("name", "item_id", maintain_order=True).agg(
        *((each * pl.col("weight")).sum() for each in (tp, fp, fn)),
        n_gold=(tp + fn).sum(),
        n_predicted=(tp + fp).sum(),
    )
    by_item = scores.with_clusters(by_item)
    parts = by_item.partition_by("name", as_dict=True)
    for name in names:
        own = parts.get((name,), by_item.clear())
        # F1 rises with the share of true positives among all three, which is a proportion.
        overlap = _share(own, scores.is_weighted, *_COUNTS)
        found = {
            "precision": _share(own, scores.is_weighted, "tp", "fp"),
            "recall": _share(own, scores.is_weighted, "tp", "fn"),
            "f1": [each and 2 * each / (1 + each) for each in overlap],
        }
        yield {"name": name, **own["n_gold", "n_predicted"].sum().row(0, named=True)} | {
            f"{metric}{end}": value
            for metric, values in found.items()
            for end, value in zip(("", "_low", "_high"), values, strict=True)
        }


def _share(by_item: pl.DataFrame, is_weighted: bool, *among: str) -> list[float | None]:
    """Return the share of true positives among these counts, and the ends of its interval."""
    totals = by_item.with_columns(total="tp", count=pl.sum_horizontal(among))
    totals = totals.filter(pl.col("count") > 0)
    if totals.is_empty():
        return [None, None, None]
    groups = item_groups(totals)
    value, items = mean_of(groups), effective_items(groups)
    # So few items cannot show their spread. Wilson's interval takes each to be all right or wrong.
    is_few = is_weighted and items < _FEWEST_TO_RESAMPLE
    bounds = wilson(value * items, items) if is_few else interval(groups, ACCURACY, is_weighted)
    return [value, bounds.low, bounds.high]
