"""A cell's items as bounded values, which is what an anytime-valid test takes."""

from dataclasses import replace

import polars as pl

from secgauge.schemas.metric import Metric
from secgauge.tasks.aggregate.sample_scores import SampleScores, weight_in

_ROUNDING = 1e-9


def why_no_mean(scores: SampleScores, metric: Metric) -> str | None:
    """Return, as a clause, why the metric is no bounded mean in which all items weigh alike."""
    if metric.statistic:
        return f"{metric.name} is no mean over items"
    if metric.width is None:
        return f"{metric.name} has no bounds"
    if scores.settings.weight is not None:
        return "aggregate.weight makes some items count more than others"
    if scores.settings.denominator == "valid" and not metric.counts_all:
        return "the denominator `valid` leaves out items, and nothing tells beforehand which"
    if not isinstance(metric.unanswered, int | float):
        return f"{metric.name} has no fixed value for an unanswered item"
    kept = scores.samples.filter(~pl.col("excluded"))
    index = [each.name for each in scores.metrics].index(metric.name)
    if scores.is_weighted and kept.select((weight_in(index) != 1).any()).item():
        return f"{metric.name} is pooled, so that some items count more than others"
    value = pl.col("scores").list.get(index).struct.field("value")
    assert metric.low is not None and metric.high is not None
    is_outside = (value < metric.low - _ROUNDING) | (value > metric.high + _ROUNDING)
    return f"{metric.name} leaves its bounds" if kept.select(is_outside.any()).item() else None


def item_ranges(scores: SampleScores, metric: Metric, repeats: int) -> pl.DataFrame:
    """Return `item_id`, with the `least` and `most` that its value can be, higher being better.

    They differ where a request failed or a sample has no score. It could have scored anything.
    """
    low, high = bounds_of(metric)
    is_known = (pl.col("status") != "error").all().over("item_id")
    if scores.settings.policy == "mean":
        known = scores.without_errors()
    else:
        known, repeats = replace(scores, samples=scores.samples.filter(is_known)), 1
    total, lacking = metric.sign * pl.col("total"), repeats - pl.col("count")
    return known.by_item(metric.name).select(
        "item_id", least=(total + lacking * low) / repeats, most=(total + lacking * high) / repeats
    )


def bounds_of(metric: Metric) -> tuple[float, float]:
    """Return the metric's worst and best, with its sign turned so that higher is better."""
    assert metric.worst is not None and metric.best is not None
    return metric.sign * metric.worst, metric.sign * metric.best
