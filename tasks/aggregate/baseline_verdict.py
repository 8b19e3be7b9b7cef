"""Whether a model is better or worse than the best constant answer, item by item."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from secgauge.schemas.metric import Metric
from secgauge.stats.sign_test import ALPHA, mcnemar
from secgauge.tasks.aggregate.baselines import Constants
from secgauge.tasks.aggregate.sample_scores import SampleScores
from secgauge.tasks.score.base import Baseline, Item
from secgauge.tasks.score.values import item_of

_RESAMPLES = 20
_BEYOND_HINDSIGHT = 0.001
"""A p-value that stays under `ALPHA` even if the constant was the luckiest of 50."""


@dataclass(frozen=True)
class BaselineTest:
    verdict: Literal["better", "worse", "undecided"] | None = None
    p_value: float | None = None


class _Test(NamedTuple):
    """The model's score less the constant's, with one-sided p-values."""

    difference: float
    p_greater: float
    p_less: float

    @property
    def p_value(self) -> float:
        return min(1.0, 2 * min(self.p_greater, self.p_less))


def against_baseline(
    scores: SampleScores, golds: pl.DataFrame, best: Baseline, constants: Constants
) -> BaselineTest:
    """Return the paired test of the primary metric against its baseline.

    The constant was chosen with the golds in view, which flatters it. So to be worse, the model
    must also be behind by more than that, on the requests that succeeded.
    """
    metric = scores.metrics[0]
    test = _test(_items(scores, golds), best, constants, metric)
    if test is None:
        return BaselineTest()
    if test.p_value > ALPHA:
        return BaselineTest("undecided", test.p_value)
    if test.difference * metric.sign > 0:
        return BaselineTest("better", test.p_value)
    items = _items(scores.without_errors(), golds)
    gain = 0.0 if test.p_value <= _BEYOND_HINDSIGHT else _hindsight(items, best, constants, metric)
    fair = _test(items, best, constants, metric, margin=-metric.sign * gain)
    behind = 1.0 if fair is None else fair.p_less if metric.higher_is_better else fair.p_greater
    p_value = max(test.p_value, behind)
    return BaselineTest("worse" if p_value <= ALPHA else "undecided", p_value)


def _hindsight(items: pl.DataFrame, best: Baseline, constants: Constants, metric: Metric) -> float:
    """Return the bootstrap's estimate of what a constant gains by being chosen on these items."""
    import numpy as np

    items = items.sort("item_id")
    usual, generator, total = _by_item(items, best.score, constants), np.random.default_rng(0), 0.0
    weights = items["rival_count"].to_numpy() if "samples" in items else np.ones(len(items))
    for _ in range(_RESAMPLES if len(items) else 0):
        drawn = generator.integers(len(items), size=len(items))
        if chosen := constants.best(items[drawn]).get(metric.name):
            # Taken relative to `best`, whose own luck in a resample would only add noise.
            leads = (_by_item(items, chosen.score, constants) - usual).fill_null(0).to_numpy()
            drawn_lead = np.average(leads[drawn], weights=weights[drawn])
            total += float(drawn_lead - np.average(leads, weights=weights))
    return max(0.0, metric.sign * total / _RESAMPLES)


def _items(scores: SampleScores, golds: pl.DataFrame) -> pl.DataFrame:
    """Return the model's totals, and the `rival_count` that a constant's score has on each item.

    An item that has no weight for the model's answer may have one for the constant.
    """
    totals = scores.by_item()
    if not scores.is_weighted:
        return totals.with_columns(rival_count="count").join(
            golds, "item_id", maintain_order="left"
        )
    samples = scores.weighted("item_id", "score").drop_nulls("score")
    items = samples.group_by("item_id", maintain_order=True).agg(rival_count=pl.sum("weight"))
    items = items.join(
        totals.drop("cluster", strict=False), "item_id", "left", maintain_order="left"
    )
    return scores.with_clusters(items).join(golds, "item_id", maintain_order="left")


def _by_item(
    items: pl.DataFrame, function: Callable[[Item], float | None] | None, constants: Constants
) -> pl.Series:
    keys = constants.keys(items)
    known = {key: function and function(item_of(*key)) for key in set(keys)}
    return pl.Series([known[key] for key in keys], dtype=pl.Float64, strict=False)


def _test(
    items: pl.DataFrame,
    constant: Baseline,
    constants: Constants,
    metric: Metric,
    margin: float = 0.0,
) -> _Test | None:
    """Return the test of the model against the constant, on the items that both score."""
    own = items.with_columns(rival=_by_item(items, constant.score, constants)).drop_nulls("rival")
    if not (margin or constant.weight) and _is_right_or_wrong(own, metric):
        leads = own["total"] - own["rival"]
        ahead, behind = int((leads > 0).sum()), int((leads < 0).sum())
        return _Test((ahead - behind) / len(own), *mcnemar(ahead, behind))
    from secgauge.stats.paired import paired

    count = own["rival_count"] * (
        _by_item(own, constant.weight, constants) if constant.weight else 1
    )
    rival = own.with_columns(total=pl.col("rival") * count, count=count).filter(count > 0)
    test = paired(own.drop_nulls("total"), rival, metric, margin=margin)
    return _Test(test.difference, test.p_greater, test.p_less) if test else None


def _is_right_or_wrong(items: pl.DataFrame, metric: Metric) -> bool:
    """Return whether `paired` would come to McNemar's test, after a slow import."""
    if items.is_empty() or "cluster" in items or (metric.low, metric.high) != (0, 1):
        return False
    if items["total"].has_nulls():
        return False
    is_binary = pl.all_horizontal(pl.col("total", "rival").is_in([0.0, 1.0]))
    return bool(items.select((is_binary & (pl.col("count") == 1)).all()).item())
